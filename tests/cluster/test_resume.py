"""Stopping and resuming changes nothing, and no run harms another's folder."""

import itertools
import json
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest

import rl_platform
from city_data import write_district
from cluster_commands import assert_metrics_are_continuous, record, rows, steps
from cluster_fixtures import cluster  # noqa: F401
from rl_platform import UserError
from rl_platform.config import presets
from rl_platform.runs.checkpoints import load_checkpoint
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.training import launch
from rl_platform.training.display import Display
from rl_platform.workers.host import LocalHost

SMALL = {
    "actors": 0,
    "schedule.name": "sync",
    "network.hidden": [8],
    "collect": {"envs": 4, "fragment": 50},
    "algorithm.batch": 32,
    "evaluation": {"episodes": 2, "validation_episodes": 2},
    "output.metrics_every_s": 0.001,
}


def train_here(settings, out, rounds=10**6):
    """In this process, with Ctrl-C pressed after so many rounds."""
    asked = itertools.count()

    @contextmanager
    def host(*_):
        yield LocalHost(), lambda: next(asked) >= rounds
        if next(asked) > rounds:
            raise KeyboardInterrupt

    with patch.object(launch, "default_host", host):
        launch.start(settings, "run", out, Display())


def learned(run) -> dict:
    return load_checkpoint(run / "checkpoints", warn=pytest.fail)["schedule"]


def assert_same_run(broken, whole) -> None:
    np.testing.assert_equal(learned(broken), learned(whole))
    for name in ("policy.safetensors", "episodes.log", "evaluation.json"):
        assert (broken / name).read_bytes() == (whole / name).read_bytes()
    assert_metrics_are_continuous(broken)


def whole_and_stopped(settings, folder):
    """The same run twice, both in this process. The second is stopped near its middle."""
    whole, broken = folder / "whole", folder / "broken"
    train_here(settings, whole)
    with pytest.raises(KeyboardInterrupt):
        train_here(settings, broken, rounds=14)
    assert 1000 < steps(broken) < 3000
    return whole, broken


def test_a_sync_run_with_replay_resumes_bit_for_bit_on_ray(cluster, tmp_path):  # noqa: F811
    own = {"actors": 1, "algorithm.warm_up": 300, "algorithm.replay.capacity": 1500}
    settings = presets.resolve("apex-rail", SMALL | own, steps=4000)
    whole, broken = whole_and_stopped(settings, tmp_path)
    with cluster.run("rlp", "resume", broken, folder=tmp_path) as resuming:
        assert "Attached to the Ray cluster" in resuming.finish()
    assert_same_run(broken, whole)


@pytest.mark.parametrize("preset", ["ppo-rail", "mappo-citylearn"])
def test_a_sync_run_resumes_bit_for_bit(preset, tmp_path):
    own = {
        "ppo-rail": {},
        "mappo-citylearn": {"env.dataset": str(write_district(tmp_path / "city", hours=24 * 40))},
    }[preset]
    settings = presets.resolve(preset, SMALL | own, steps=4000)
    whole, broken = whole_and_stopped(settings, tmp_path)
    launch.resume(broken, None, None, Display())
    assert_same_run(broken, whole)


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


@pytest.mark.parametrize("fault", ["damaged", "missing"])
@pytest.mark.parametrize("name", ["policy.safetensors", "latest.safetensors"])
def test_a_finished_run_gets_a_lost_policy_back_from_its_checkpoint(name, fault, tmp_path):
    run, changes = tmp_path / "run", {"actors": 0, "evaluation": SMALL["evaluation"]}
    settings = presets.resolve("ppo-cartpole", changes, steps=2000)
    train_here(settings, run)
    last, history = SavedPolicy.load(run / "latest.safetensors"), rows(run)
    if fault == "missing":
        (run / name).unlink()
    else:
        (run / name).write_bytes((run / name).read_bytes()[:100])

    rl_platform.resume(run)

    np.testing.assert_equal(SavedPolicy.load(run / name).networks, last.networks)
    assert rows(run) == history
    is_told = f"policy.safetensors is {fault}" in (run / "events.log").read_text()
    assert is_told == (name == "policy.safetensors")
