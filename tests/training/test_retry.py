"""`--resume` starts a run, continues it or finds it finished, and `--actors` resizes one."""

import json
import os
import shutil
import signal
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest

import rail_env
import rl_platform
from cluster_commands import assert_metrics_are_continuous, record, steps
from rl_platform import UserError
from rl_platform.config import sizing
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.training import hosting, launch
from rl_platform.training.run import Run

SMALL = {
    "network.hidden": [8],
    "evaluation": {"episodes": 2, "validation_episodes": 2},
    "output": {"metrics_every_s": 0.001},
}
PPO = SMALL | {"collect": {"envs": 4, "fragment": 25}, "algorithm.batch": 50}


class Killed(BaseException):
    """Like SIGKILL, it leaves the record saying that the run is running."""


@pytest.fixture(autouse=True)
def actors_in_this_process(monkeypatch):
    @contextmanager
    def local(settings, *_):
        yield hosting.local_host(settings)

    monkeypatch.setattr(hosting, "_host", local)
    monkeypatch.setattr(rl_platform, "_cluster_cores", lambda settings: None)


def train(out, preset="ppo-cartpole", changes=PPO, **options):
    return rl_platform.train(preset, changes, **{"steps": 500, "resume": True} | options, out=out)


@contextmanager
def killed_at(owner, method, out):
    def die(*_, **__):
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(owner, method, die)
        patch.setattr(RunDirectory, "running", lambda self: nullcontext())
        yield
    assert record(out).get("state", "running") == "running"


def weights(run):
    return SavedPolicy.load(run / "latest.safetensors").networks


def files(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("owner", "method"),
    [(RunDirectory, "begin_record"), (Run, "_start"), (Run, "_advance"), (Run, "finish")],
)
def test_a_retry_ends_as_an_unbroken_run_does(owner, method, tmp_path):
    whole, broken = train(tmp_path / "whole"), tmp_path / "broken"
    with killed_at(owner, method, broken):
        train(broken)
    train(broken)
    assert (record(broken)["state"], steps(broken)) == ("finished", steps(whole.path))
    assert_metrics_are_continuous(broken)
    if method != "_advance":  # CartPole can't be saved, so it starts new episodes
        np.testing.assert_equal(weights(broken), weights(whole.path))


def test_a_finished_run_is_returned_untouched_and_other_settings_are_refused(tmp_path):
    first = train(run := tmp_path / "run")
    before = files(run)
    assert train(run, changes=PPO | {"seed": 0}) == first  # a default may be spelt out
    with pytest.raises(UserError, match="holds a run with seed=0, not 1"):
        train(run, seed=1)
    with pytest.raises(UserError, match=r"stop\.steps=500, not 600"):
        train(run, steps=600)
    with pytest.raises(UserError, match="add --out"):
        train(None)
    assert files(run) == before


def test_settings_are_compared_before_auto_is_resolved(tmp_path, monkeypatch):
    changes = SMALL | {"actors": "auto", "collect": {"envs": "auto", "fragment": 4}}
    monkeypatch.setattr(sizing, "usable_cores", lambda: 3)
    with killed_at(Run, "_start", run := tmp_path / "run"):
        train(run, changes=changes)
    monkeypatch.setattr(sizing, "usable_cores", lambda: 1)
    with pytest.raises(UserError, match='actors="auto", not 3'):
        train(run, changes=changes, actors=3)
    train(run, changes=changes)
    assert RunDirectory.open(run).settings().collect.envs == 3 * 64


def test_a_retried_job_finds_its_files_in_another_upload_and_notices_an_edit(tmp_path):
    jobs = [tmp_path / f"{n}/runtime_resources/working_dir_files/_ray_pkg_{n}" for n in range(2)]
    jobs[0].mkdir(parents=True)
    shutil.copy(Path(rail_env.__file__).parent / "scenarios/five-lines.yaml", jobs[0] / "own.yaml")
    changes, run = PPO | {"env.scenario": "own.yaml", "env.warm_start": "none"}, tmp_path / "run"
    with chdir(jobs[0]), killed_at(Run, "_start", run):
        train(run, "ppo-rail", changes)
    shutil.move(jobs[0], jobs[1])
    scenario = (own := jobs[1] / "own.yaml").read_text()
    with chdir(jobs[1]):
        own.write_text(scenario.replace("name: five-lines", "name: edited"))
        with pytest.raises(UserError, match="whose scenario has changed"):
            train(run, "ppo-rail", changes)
        own.write_text(scenario)
        with killed_at(Run, "_start", run):
            train(run, "ppo-rail", changes)


def test_a_retry_trusts_only_the_code_that_its_command_names(tmp_path, monkeypatch):
    changes, run = PPO | {"env.id": "gymnasium.envs.classic_control:CartPoleEnv"}, tmp_path / "run"
    changes |= {"env.max_steps": 50}
    with killed_at(Run, "_start", run):
        train(run, changes=changes)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-host"))
    settings = (path := run / "settings.yaml").read_text()
    path.write_text(settings.replace("CartPoleEnv", "AcrobotEnv"))
    with pytest.raises(UserError, match="--trust"):
        train(run, changes=changes)
    path.write_text(settings)
    train(run, changes=changes)
    assert record(run)["state"] == "finished"


def test_a_run_that_recorded_no_given_settings_is_compared_with_its_own(tmp_path):
    first = train(run := tmp_path / "run")
    (run / "run.json").write_text(json.dumps(record(run) | {"given": None}))
    assert train(run) == first
    with pytest.raises(UserError, match="seed=0, not 1"):
        train(run, seed=1)


@pytest.mark.parametrize(
    ("owner", "method"), [(launch, "note_as_trusted"), (launch, "default_host"), (Run, "_start")]
)
def test_sigterm_during_start_up_stops_the_run_at_once(owner, method, tmp_path, monkeypatch):
    def terminate(*_):
        os.kill(os.getpid(), signal.SIGTERM)
        pytest.fail("The signal was deferred.")

    monkeypatch.setattr(owner, method, terminate)
    with pytest.raises(SystemExit, match="143"):
        train(run := tmp_path / "run")
    assert record(run)["state"] == "stopped"


@pytest.mark.parametrize(("before", "after"), [(3, 2), (0, 4)])
@pytest.mark.parametrize("schedule", ["sync", "apex", "merge"])
def test_a_run_goes_on_with_another_number_of_actors(schedule, before, after, tmp_path):
    changes = SMALL | {"schedule": {"name": schedule}, "collect": {"envs": 4, "fragment": 25}}
    changes |= {"algorithm": {"warm_up": 100, "batch": 256}}
    train(run := tmp_path / "run", "dqn-cartpole", changes, actors=before, steps=200)
    with pytest.raises(UserError, match="at most 4"):
        rl_platform.resume(run, actors=5)
    rl_platform.resume(run, actors=after, steps=steps(run) + 200)
    assert RunDirectory.open(run).settings().actors == after
    assert_metrics_are_continuous(run)


def test_a_resized_rail_run_starts_new_episodes(tmp_path):
    changes = PPO | {"env.warm_start": "none"}
    train(run := tmp_path / "run", "ppo-rail", changes, actors=2, steps=200)
    rl_platform.resume(run, actors=1, steps=400)
    assert steps(run) >= 400
    assert_metrics_are_continuous(run)
