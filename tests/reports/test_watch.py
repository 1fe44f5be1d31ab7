import json
import os
import shutil

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console
from typer.testing import CliRunner

from cluster_commands import CHECKOUT
from rl_platform import UserError, cli
from rl_platform.reports import watch
from rl_platform.reports.screen import room_for_members, screen
from rl_platform.reports.status import Watcher
from rl_platform.reports.text_charts import Series, line_chart, sparkline
from rl_platform.runs.rows import sampled_rows

SAMPLES = CHECKOUT / "tests/formats"
RECORD = {"format_version": 1, "started": "2026-01-05T09:30:00", "state": "running"}
PARAMS = {
    "actors": 2,
    "collect": {"envs": 16},
    "algorithm": {"epochs": 4},
    "schedule": {"name": "sync"},
    "stop": {"steps": 10_000, "minutes": 60},
}


def row(second):
    counts = {"training_iteration": second, "timesteps_total": 100 * second, "restarts": 3}
    times = {"time_total_s": second, "time_learning_s": 0.8 * second}
    return counts | times | {"episode_return_mean": second, "best_validation_return": 41.5}


def write_run(folder, seconds=40, params=PARAMS, **record):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run.json").write_text(json.dumps(RECORD | {"baseline": ["thrift", 30.0]} | record))
    (folder / "params.json").write_text(json.dumps(params))
    lines = (f"{json.dumps(row(second))}\n" for second in range(1, seconds + 1))
    (folder / "result.json").write_text("".join(lines))
    return folder


def watched(location):
    return CliRunner().invoke(cli.app, ["watch", str(location)], catch_exceptions=False).stdout


def test_a_running_run_shows_its_curve_baseline_speed_limit_restarts_and_time_left(tmp_path):
    with FileLock(write_run(tmp_path / "shop") / ".lock"):
        output = watched(tmp_path / "shop")
    assert output.splitlines()[:4] == [
        "shop",
        "running, 40% done, 1:00 left, 100 steps/s, 3 restarts",
        "limited by the learner (80%): lower algorithm.epochs",
        "best validated 41.5, best baseline 30 (thrift)",
    ]
    assert "╌ baseline   • training" in output
    assert "\x1b" not in output


def test_a_killed_run_has_no_time_left_and_its_half_written_row_is_passed_over(tmp_path):
    with (write_run(tmp_path) / "result.json").open("a") as results:
        results.write(json.dumps(row(90))[:-1])
    assert watched(tmp_path.as_uri()).splitlines()[1].startswith("killed, 40% done, 100 steps/s")


def test_a_folder_lists_running_runs_first_whatever_state_the_others_are_in(tmp_path):
    (write_run(tmp_path / "torn") / "run.json").write_text('{"sta')
    (write_run(tmp_path / "broken", state="failed") / "events.log").write_text("Failed: no room\n")
    with FileLock(write_run(tmp_path / "new", seconds=0, started="2000") / ".lock"):
        listed = [line.split()[:2] for line in watched(tmp_path).splitlines()[4:7]]
    assert listed == [["new", "starting"], ["broken", "failed"], ["torn", "unreadable"]]
    assert "Failed: no room" in watched(tmp_path / "broken")


def test_a_missing_folder_is_refused_and_an_empty_one_is_not(tmp_path):
    assert "No run has begun here." in watched(tmp_path)
    with pytest.raises(UserError, match="no such folder"):
        watched(tmp_path / "absent")


def test_a_strangers_run_calls_no_code_and_sends_the_terminal_no_commands(tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("raise SystemExit('it was imported')")
    monkeypatch.syspath_prepend(tmp_path)
    hostile = "\x1b]0;x\x07[bold]\x9b"
    params = PARAMS | {"env": {"id": "trap:Env", "baselines": ["trap:rule"]}}
    run = write_run(tmp_path / "all" / hostile, 5, params, state="failed", baseline=[hostile, 1.0])
    (run / "events.log").write_text(hostile)
    before = {path: path.read_bytes() for path in run.iterdir()}
    for output in (watched(run), watched(run.parent)):
        assert r"\x1b]0;x\x07[bold]\x9b" in output
        assert not set(output) & set("\x1b\x07\x9b")
    assert {path: path.read_bytes() for path in run.iterdir()} == before


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers(-(10**400), 10**400)
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("steps"), inner),
    max_leaves=3,
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([*RECORD, "baseline", "best_score", *PARAMS, *row(1), "timestamp"]), JSON)
def test_any_value_in_a_runs_files_gives_a_view(tmp_path, key, value):
    run = write_run(tmp_path / "odd", 2, PARAMS | {key: value}, **{key: value})
    with (run / "result.json").open("a") as results, FileLock(run / ".lock"):
        print(json.dumps(row(3) | {key: value}), file=results, flush=True)
        assert "odd" in screen("", Watcher(str(tmp_path)).snapshot(), 80, 40).plain


def test_a_sweep_of_an_earlier_release_shows_its_trials_with_the_pruned_ones():
    lines = watched(SAMPLES / "sweeps/optuna").splitlines()
    assert lines[1:3] == ["killed, 54% done", "3 of 6 trials have ended."]
    assert sorted(line.split()[1] for line in lines[6:10]) == [
        "finished",
        "finished",
        "killed",
        "pruned",
    ]


def test_a_running_sweeps_time_left_counts_the_trials_to_come(tmp_path):
    record = json.loads((SAMPLES / "sweeps/optuna/sweep.json").read_text())
    record |= {"state": "running", "outcomes": {}}
    (tmp_path / "sweep.json").write_text(json.dumps(record))
    with FileLock(tmp_path / ".lock"), FileLock(write_run(tmp_path / "point001-trial1") / ".lock"):
        assert watched(tmp_path).splitlines()[1] == "running, 7% done, 9:20 left, 100 steps/s"


@pytest.mark.parametrize(("width", "height"), [(80, 24), (200, 50)])
def test_a_view_fits_its_terminal(tmp_path, width, height):
    for number in range(50):
        write_run(tmp_path / f"mappo-citylearn_2026-01-05_09-30-00_{number:06}", 2)
    snapshot = Watcher(str(tmp_path)).snapshot(room_for_members(width, height))
    lines = screen("results", snapshot, width, height).plain.splitlines()
    assert len(lines) <= height
    assert max(map(cell_len, lines)) <= width
    assert f"and {snapshot.left_out} more" in lines


def test_a_terminal_follows_a_run_through_an_outage_until_it_has_finished(tmp_path, monkeypatch):
    run = write_run(tmp_path / "run", 10, state="stopped")
    events = [
        lambda: write_run(run, 50, state="stopped", steps=5000),
        lambda: shutil.rmtree(run),
        lambda: write_run(run, 100, state="finished"),
    ]
    monkeypatch.setattr(watch.time, "sleep", lambda seconds: events.pop(0)())
    monkeypatch.setitem(os.environ, "TERM", "xterm")
    console = Console(force_terminal=True, width=200, height=40)
    with console.capture() as shown:
        watch.follow(Watcher(str(run)), console)
    seen = [shown.get().index(each) for each in ("10% done", "50% done", "no such", "finished")]
    assert seen == sorted(seen)


def test_a_long_log_is_sampled_evenly_with_its_first_and_last_rows():
    content = "".join(f"{json.dumps(row(n))}\n" for n in range(10_000, 30_000)).encode()
    numbers = [each["training_iteration"] for each in sampled_rows(content)]
    assert (numbers[0], numbers[-1]) == (10_000, 29_999)
    assert numbers[:200] == pytest.approx(range(10_000, 30_000, 100), abs=150)


def test_curves_in_characters():
    rising, level = Series("a", "*", "", [0, 4], [0, 2]), Series("b", "-", "", [0, 4], [1, 1])
    assert line_chart([level, rising], "x", 10, 3).plain.splitlines() == [
        "2 │     **",
        "  │--***--",
        "0 │**     ",
        "  └─── 4 x",
        "   - b   * a",
    ]
    assert sparkline([0, 0, 3, 5, 7, 7], 3) == "▁▄▇"
