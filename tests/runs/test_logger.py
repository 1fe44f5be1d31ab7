"""The logs go back to a checkpoint, and outlast damage, without losing or doubling a row."""

import json
import struct
import tracemalloc

import pytest
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.plugin_hparams_pb2 import HParamsPluginData

from rl_platform.runs import logger
from rl_platform.runs.logger import Logger, LogPosition
from rl_platform.runs.rows import read_rows


def row(number, **more):
    counts = {"training_iteration": number, "timesteps_total": 10 * number, "timestamp": number}
    return counts | {"loss": -number / 7, "done": False, "trial_id": "007"} | more


def log(folder, rows, position=None):
    """Returns the position after each row."""
    writer, positions = Logger(folder, {}), [position or LogPosition()]
    for each in rows:
        positions.append(writer.write(positions[-1], each, [{"return": each["loss"]}]))
    writer.close()
    return positions[1:]


def events(path):
    content = path.read_bytes()
    while content:
        (size,) = struct.unpack("Q", content[:8])
        yield Event.FromString(content[12 : 12 + size])
        content = content[16 + size :]


def test_tensorboard_gets_the_settings_as_hyperparameters(tmp_path):
    writer = Logger(tmp_path, {"seed": 3, "network": {"hidden": [8, 8], "custom": None}})
    writer.write(LogPosition(), row(1), [])
    writer.close()
    _, start, _ = events(*tmp_path.glob("events.out.tfevents.*"))
    (value,) = start.summary.value
    given = HParamsPluginData.FromString(value.metadata.plugin_data.content).session_start_info
    assert (value.tag, value.metadata.plugin_data.plugin_name) == (
        "_hparams_/session_start_info",
        "hparams",
    )
    assert set(given.hparams) == {"seed", "network.hidden"}
    assert given.hparams["seed"].number_value == 3
    assert given.hparams["network.hidden"].string_value == "[8, 8]"


def test_going_back_sets_rows_aside_and_starts_a_later_event_file(tmp_path):
    positions = log(tmp_path, map(row, (1, 2, 3)))
    (first,) = tmp_path.glob("events.out.tfevents.*")
    before = first.read_bytes()
    log(tmp_path, [row(2, loss=5)], positions[0])

    assert read_rows(tmp_path) == [row(1), row(2, loss=5)]
    undone = (tmp_path / "undone.log").read_text().splitlines()
    assert [line.split()[0] for line in undone[:2]] == ["episode=2", "episode=3"]
    assert list(map(json.loads, undone[2:])) == [row(2), row(3)]

    # TensorBoard reads on from where it was, file after file in the order of their names.
    older, newer = sorted(tmp_path.glob("events.out.tfevents.*"))
    assert (older, older.read_bytes()) == (first, before)
    _, *starts, last = events(newer)
    assert {(each.session_log.status, each.step) for each in starts} == {(SessionLog.START, 11)}
    assert (last.step, last.summary.value[0].simple_value) == (20, 5)


@pytest.mark.parametrize("name", ["result.json", "progress.csv", "episodes.log"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[:40] + bytes(len(content) // 2) + content[40 + len(content) // 2 :],
        lambda content: b"",
    ],
    ids=["cut", "zeroed", "emptied"],
)
def test_no_row_is_lost_to_one_damaged_file(name, damage, tmp_path):
    rows = [row(1), row(2), row(3, later=1e-9), row(4, later=2), row(5, done=True)]
    positions = log(tmp_path, rows[:4])
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    assert read_rows(tmp_path) == rows[:4]

    log(tmp_path, rows[4:], positions[-1])
    assert list(map(json.loads, (tmp_path / "result.json").read_text().splitlines())) == rows
    assert len((tmp_path / "progress.csv").read_text().splitlines()) == 1 + len(rows)
    assert (tmp_path / "episodes.log").read_text().splitlines()[-1].startswith("episode=5 ")


def test_a_large_log_goes_on_with_an_even_sample_that_thins_as_it_grows(tmp_path, monkeypatch):
    monkeypatch.setattr(logger, "WHOLE_BYTES", 1900)
    monkeypatch.setattr(logger, "BYTES_PER_THINNING", 500)
    writer, position = Logger(tmp_path, {}), LogPosition()
    for number in range(1, 11):
        position = writer.write(position, row(number), [{"return": 1}] * 100)
    writer.close()
    lines = (tmp_path / "episodes.log").read_text().splitlines()
    numbers = [int(line.split()[0].removeprefix("episode=")) for line in lines]
    assert numbers == [*range(1, 101), *range(105, 301, 7), *range(343, 1001, 49)]
    assert position.episodes == 1000


def test_going_back_does_not_read_a_large_log_into_memory(tmp_path):
    log(tmp_path, [row(1)])
    with (tmp_path / "episodes.log").open("r+b") as file:
        file.seek(50_000_000)
        file.write(b"\nepisode=2 return=0\n")
    tracemalloc.start()
    log(tmp_path, [row(2)], LogPosition(1, 50_000_001))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    assert (tmp_path / "undone.log").read_text() == "episode=2 return=0\n"
