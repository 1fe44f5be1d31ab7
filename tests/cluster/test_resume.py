"""Stopping and resuming changes nothing, and no run harms another's folder."""

import json
from contextlib import contextmanager

import numpy as np
import pytest

import rl_platform
from city_data import write_district
from cluster_commands import assert_metrics_are_continuous, record, rows, steps
from rl_platform import UserError, presets
from rl_platform.hosting import LocalHost
from rl_platform.runs.checkpoints import load_checkpoint
from rl_platform.runs.directory import RunDirectory
from rl_platform.training import launch
from rl_platform.training.display import Display

SMALL = {
    "actors": 0,
    "schedule.name": "sync",
    "network.hidden": [8],
    "collect": {"envs": 4, "fragment": 50},
    "algorithm.batch": 32,
    "evaluation": {"episodes": 2, "validation_episodes": 2},
    "output.metrics_every_s": 0.001,
}


def stopped_early(settings, run, rounds: int) -> None:
    asked = iter(range(rounds))

    @contextmanager
    def venue(*_):
        yield LocalHost(), lambda: next(asked, None) is None
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        launch.start_or_resume(launch.prepare(settings), run, Display(), venue)


def learned(run) -> dict:
    return load_checkpoint(run / "checkpoints", warn=pytest.fail)["schedule"]


@pytest.mark.parametrize("preset", ["apex-rail", "ppo-rail", "mappo-citylearn"])
def test_a_sync_run_resumes_bit_for_bit(preset, tmp_path):
    own = {
        "apex-rail": {"algorithm.warm_up": 300, "algorithm.replay.capacity": 1500},
        "ppo-rail": {},
        "mappo-citylearn": {"env.dataset": str(write_district(tmp_path / "city", hours=24 * 40))},
    }[preset]
    settings = presets.resolve(preset, SMALL | own, steps=4000)
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    launch.start(settings, preset, whole, Display())
    stopped_early(settings, broken, rounds=9)
    assert 1000 < steps(broken) < 3000
    launch.resume(broken, None, None, Display())

    np.testing.assert_equal(learned(broken), learned(whole))
    for name in ("policy.safetensors", "episodes.log", "evaluation.json"):
        assert (broken / name).read_bytes() == (whole / name).read_bytes()
    assert_metrics_are_continuous(broken)


@pytest.fixture
def finished(tmp_path):
    changes = SMALL | {"output.checkpoint_every_s": 0.001}
    return rl_platform.train("ppo-cartpole", changes, steps=1000, out=tmp_path / "run").path


def test_resuming_a_finished_run_adds_only_what_a_new_budget_allows(finished):
    before = rows(finished)
    launch.resume(finished, None, None, Display())
    assert rows(finished) == before
    launch.resume(finished, None, 2000, Display())
    assert rows(finished)[: len(before)] == before
    assert 2000 <= steps(finished) < 2200
    assert_metrics_are_continuous(finished)


def test_only_the_last_checkpoints_are_kept_and_a_damaged_one_is_passed_over(finished):
    older, newest = sorted((finished / "checkpoints").iterdir())
    assert int(older.stem) > 0
    newest.write_bytes(newest.read_bytes()[:100])
    launch.resume(finished, None, None, Display())
    assert "Using the one before it." in (finished / "events.log").read_text()
    assert record(finished)["state"] == "finished"
    assert_metrics_are_continuous(finished)


def test_a_new_run_never_overwrites_an_old_one(finished):
    before = {path: path.read_bytes() for path in finished.rglob("*") if path.is_file()}
    with pytest.raises(UserError, match="already holds something"):
        rl_platform.train("ppo-cartpole", SMALL, steps=100, out=finished)
    assert {path: path.read_bytes() for path in before} == before


def test_a_record_of_a_later_format_is_refused(finished):
    (finished / "run.json").write_text(json.dumps(record(finished) | {"format_version": 2}))
    with pytest.raises(UserError, match="Upgrade rl-platform"):
        RunDirectory.open(finished)
