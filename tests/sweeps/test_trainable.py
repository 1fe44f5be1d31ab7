"""The trainable and the schedulers, driven by hand as Tune would, without a cluster."""

import json
from types import SimpleNamespace

import pytest
import ray
from ray.tune.trainable import trainable as tunes_module

import rl_platform
from cluster_commands import CHECKOUT, rows
from rl_platform.cluster.tune.schedulers import MILESTONE, SCORE, asha
from rl_platform.cluster.tune.tuner import search_space
from rl_platform.runs.directory import RunDirectory, SweepDirectory
from rl_platform.runs.sweep_record import Outcome, SweepRecord
from rl_platform.sweeps.definition import Definition
from rl_platform.sweeps.launch import points_to_try
from rl_platform.sweeps.recorder import Recorder
from tiny_runs import tiny

STORED = CHECKOUT / "tests/formats/sweeps"


@pytest.fixture
def new_trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ray.util, "get_node_ip_address", lambda: "127.0.0.1")
    monkeypatch.setattr(tunes_module, "DEFAULT_STORAGE_PATH", str(tmp_path / "tune"))

    def new_trial(name, config=None, env="CartPole-v1"):
        trainable = rl_platform.trainable("ppo", tiny(env, "ppo", {"actors": 0}), steps=1600)
        info = SimpleNamespace(trial_id=name, trial_name=name)
        return trainable({tunes_module.TRIAL_INFO: info, **(config or {})})

    return new_trial


def test_a_restored_trial_goes_on_to_an_evaluated_run_in_its_checkpoint(new_trial, tmp_path):
    first = new_trial("a")
    results = [first.train() for _ in range(3)]
    assert [int(20 * result["budget_spent"]) for result in results] == [1, 2, 3]
    assert all(each["should_checkpoint"] and each["best_validation_return"] > 0 for each in results)
    saved = first.save(str(tmp_path / "early"))
    first.stop()
    assert rl_platform.load_policy(tmp_path / "early").act([0, 0, 0, 0]) in (0, 1)

    again = new_trial("a")
    again.restore(saved)
    result = again.train()
    assert result["timesteps_total"] > results[-1]["timesteps_total"]
    assert result["best_validation_return"] >= results[-1]["best_validation_return"]
    while not result["done"]:
        result = again.train()
    again.save(str(last := tmp_path / "last"))
    assert rl_platform.evaluate(last)["return_mean"] == result["unseen_return"]
    assert RunDirectory(last).record()["state"] == "finished"


def test_copies_of_one_leader_get_different_seeds_and_keep_them(new_trial, tmp_path):
    def seed_after_restoring(name, source):
        (trial := new_trial(name)).restore(str(tmp_path / source))
        trial.train()
        trial.save(str(tmp_path / f"{name}-from-{source}"))
        return RunDirectory(tmp_path / f"{name}-from-{source}").settings().seed

    (leader := new_trial("a")).train()
    leader.save(str(tmp_path / "a"))
    seeds = [seed_after_restoring(name, "a") for name in "abc"]
    assert (seeds[0], len(set(seeds))) == (0, 3)
    assert seed_after_restoring("b", "b-from-a") == seeds[1]


def test_asha_remembers_the_scores_at_its_rungs_in_a_released_sweep():
    folder = SweepDirectory.open(STORED / "optuna")
    record = SweepRecord.read(folder)
    earlier = Recorder(Definition.stored(record, "optuna"), record, folder, print).milestones
    at_grace = next(
        r for r in rows(STORED / "optuna/point001-trial1") if r["timesteps_total"] >= 128
    )
    assert earlier["point001-trial1"][0][SCORE] == at_grace["episode_return_mean"]

    def verdict(score):
        scheduler, trial = asha(record.sweep.asha, "max", earlier), SimpleNamespace(trial_id="new")
        scheduler.on_trial_add(None, trial)
        return scheduler.on_trial_result(None, trial, {MILESTONE: 0.25, SCORE: score})

    assert (verdict(1), verdict(99)) == ("STOP", "CONTINUE")


def test_a_released_population_gets_the_rounds_that_it_had_left():
    folder = STORED / "pbt"
    data = json.loads((folder / "sweep.json").read_text())
    data["sweep"]["pbt"]["rounds"] = 3
    record = SweepRecord.model_validate(data)
    definition = Definition.stored(record, "pbt")
    lists = points_to_try(definition, record, search_space(record.sweep, lambda key: False))
    assert next(lists) == record.points
    record.outcomes["point004-trial1"] = Outcome(state="finished", score=1)
    (last,) = lists
    assert last[4:] == [record.points[n] | {"from point": n + 1} for n in (2, 3)]
    start = definition.trial_settings(last[5], "point006-trial1", folder).init_from
    assert start == str(folder / "point004-trial1")


def test_a_checkpoint_from_another_node_needs_no_trust_in_the_driver(
    new_trial, tmp_path, monkeypatch
):
    with monkeypatch.context() as other_node:
        other_node.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
        (trial := new_trial("a", {"env.max_steps": 5}, "Constant")).train()
        trial.save(str(tmp_path / "saved"))
    with pytest.raises(rl_platform.UserError, match="names code"):
        rl_platform.evaluate(tmp_path / "saved")
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 2})
    monkeypatch.setattr("rl_platform.cluster.tune.trainable.live_nodes", list)
    type(trial).default_resource_request(trial.config)
    assert rl_platform.evaluate(tmp_path / "saved")["episodes"] >= 1
