"""What refuses a sweep before any cluster starts."""

import json

import pytest
import yaml

import rl_platform
from release_outputs import RAILWAY, copy_samples
from rl_platform import UserError
from rl_platform.core.user_code import working_in_a_run
from rl_platform.runs.directory import SweepDirectory
from rl_platform.runs.sweep_record import SweepRecord
from rl_platform.sweeps import checks, launch
from rl_platform.sweeps.definition import Definition

SMALL = {"network.hidden": [4], "collect.envs": 2, "evaluation.validation_episodes": 1}


def define(folder, preset="ppo-cartpole", changes=None, **sweep):
    sweep |= {"preset": preset, "settings": SMALL | (changes or {})}
    (folder / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    return Definition.read(folder / "sweep.yaml", {}, None, None)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("best_validation_retrun", "Did you mean 'best_validation_return'"),
        ("entropi", "Did you mean 'entropy'"),
    ],
)
def test_a_metric_that_no_trial_would_have_is_named(metric, message, tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "SHORTEST_PROBE_S", 0)
    with pytest.raises(UserError, match=rf"sweep\.yaml: metric: .*{message}"):
        launch.start(define(tmp_path, metric=metric), str(tmp_path / "out"), print)
    assert not (tmp_path / "out").exists()


def test_a_metric_of_only_one_of_its_algorithms_is_accepted(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "SHORTEST_PROBE_S", 0)
    definition = define(tmp_path, metric="replay_fill", space={"algorithm.name": ["ppo", "dqn"]})
    assert checks.require_runnable(definition, checks.InputDigests()) is None


def test_trials_from_before_and_after_an_edit_are_never_mixed(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_samples(tmp_path))
    definition = define(tmp_path, "ppo-rail", {"env.scenario": RAILWAY, "stop.steps": 20}, seeds=2)
    sweep = SweepDirectory.create("mine", "sweep")
    record = SweepRecord(sweep=definition.sweep, base=definition.base, points=[{}])
    sweep.begin_record(**record.model_dump(mode="json"))
    changes = SMALL | {"env.scenario": str(tmp_path / RAILWAY), "evaluation.episodes": 2}
    before = rl_platform.train("ppo-rail", changes, steps=20, out="mine/point001-trial1")
    checks.require_runnable(definition, checks.InputDigests(sweep))

    scenario = tmp_path / RAILWAY
    scenario.write_text(scenario.read_text("utf-8").replace("90000", "95000"), "utf-8")
    with pytest.raises(UserError, match="the scenario has changed since the sweep began"):
        launch.resume("mine", print)

    after = rl_platform.train("ppo-rail", changes, steps=20, seed=1, out="after")
    summary = rl_platform.load_results(before, after).summary
    assert summary["seeds"].tolist() == [1, 1]
    assert summary["setting"].str.startswith("inputs.scenario=").all()


@pytest.mark.parametrize(
    ("where", "message"),
    [("base", "names code"), ("space", "names code"), ("points", "not in the")],
)
def test_a_strangers_sweep_calls_no_code(where, message, tmp_path):
    folder = copy_samples(tmp_path) / "sweep"
    record = json.loads((folder / "sweep.json").read_text())
    planted = {"id": "os:makedirs", "args": {"name": str(tmp_path / "called")}}
    if where == "base":
        record["base"]["env"] = planted
    elif where == "space":
        record["sweep"]["space"]["env"] = [{"id": "CartPole-v1"}, planted]
        record["points"] = []
    else:
        record["points"][1]["env"] = planted
    (folder / "sweep.json").write_text(json.dumps(record))
    with pytest.raises(UserError, match=message):
        launch.resume(str(folder), print)
    assert not (tmp_path / "called").exists()


def test_modules_in_a_sweeps_folder_are_not_imported(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_samples(tmp_path) / "sweep")
    assert working_in_a_run()
    (tmp_path / "sweep/sweep.json").write_text('{"method": "of another program"}')
    assert not working_in_a_run()
