"""Cooperating policies are trained, saved, exported and moved like any other."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from city_data import BATTERY, COMFORT, write_district
from city_policies import situations, small_loop, task_and_policy, train_briefly
from citylearn_env import load_dataset
from citylearn_env.controllers import foresight
from rl_platform import UserError, load_policy
from rl_platform.apps.city.pages.steps import write_hourly
from rl_platform.apps.city.simulation import simulate
from rl_platform.policies.weights import named_weights
from rl_platform.runs.onnx_export import export_onnx
from rl_platform.training.evaluation import evaluate

LIMITS = {"env.district.limits": {"import_kw": 4, "reserve": 0.2}}
SET_UPS = [
    {"channel": "full", "protocol": "consensus"},
    {"channel": "broadcast", "protocol": "leader-follower", "shield": True},
    {"channel": "neighborhood", "protocol": "market", "shield": True},
    {"channel": "centralized"},
]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(foresight, "cache_folder", lambda: tmp_path)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return write_district(tmp_path_factory.mktemp("town"), batteries=(BATTERY,) * 3)


@pytest.mark.parametrize("preset", ["mappo-citylearn", "maddpg-citylearn"])
@pytest.mark.parametrize("cooperation", SET_UPS, ids=lambda each: each["channel"])
def test_learning_moves_every_weight_the_channels_too(town, preset, cooperation):
    loop = small_loop(town, preset, {"env.cooperation": cooperation, **LIMITS})
    before = named_weights(loop.policy)
    after = named_weights(loop.run(100).policy)
    assert [name for name in before if np.array_equal(before[name], after[name])] == []
    assert all("constraint_cost" in episode for episode in loop.episodes)


@pytest.mark.parametrize("preset", ["mappo-citylearn", "maddpg-citylearn"])
def test_a_short_run_on_the_citylearn_engine(preset):
    pytest.importorskip("citylearn")
    limits = {"env.district.limits": {"import_kw": 8, "comfort": 2}}
    loop = small_loop(COMFORT, preset, {"env.cooperation": SET_UPS[1], "collect.envs": 1, **limits})
    assert loop.run(16).algorithm.updates > 0
    assert {"comfort_score", "constraint_cost"} <= set(loop.episodes[0])


def test_the_exported_model_has_the_channel_the_protocol_and_the_shield(town, tmp_path):
    task, policy = task_and_policy(town, LIMITS, **SET_UPS[1])
    export_onnx(policy, tmp_path / "policy.onnx")
    seen, model = situations(task), onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    (action,) = model.run(None, {"observation": seen})
    assert action == pytest.approx(policy.joint_action(seen), abs=1e-4)


def test_a_saved_market_runs_a_larger_district_and_is_fine_tuned_there(town, tmp_path):
    changes = {"env.cooperation": SET_UPS[2], **LIMITS}
    run = train_briefly(town, tmp_path / "run", changes)
    assert load_policy(run).spec.cooperation.import_kwh == 4
    larger = write_district(tmp_path / "larger", batteries=(BATTERY,) * 6)
    _, figures, rollout = simulate(load_dataset(larger), str(run.path), ["limits.import_kw=9"])
    write_hourly(rollout, tmp_path / "hourly.csv")
    steps = pd.read_csv(tmp_path / "hourly.csv").groupby("step")
    totals, scarce = steps.sum(numeric_only=True), steps["market_price"].max() > 0
    assert scarce.any()
    assert (totals["net_kwh"] > 9.001).sum() == figures["import_violations"]
    assert totals["net_kwh"][scarce].min() == pytest.approx(9, abs=1e-3)
    assert totals[["bought_kwh", "market_payment"]].abs().max(axis=None) < 1e-4

    start = {"init_from": str(run.path), "algorithm.learning_rate": 1e-6}
    tuned = load_policy(train_briefly(larger, tmp_path / "tuned", changes | start, seed=5))
    assert len(tuned.action_space) == 6
    for ours, theirs in zip(tuned.parameters(), load_policy(run).parameters(), strict=True):
        assert ours.numpy() == pytest.approx(theirs.numpy(), abs=1e-3)


def test_a_shield_can_be_put_on_a_trained_policy_but_a_channel_cannot(town, tmp_path):
    run = train_briefly(town, tmp_path / "run", {"env.district.limits.reserve": 0.3})
    shielded = evaluate(str(run.path), None, 0, {"env.cooperation.shield": True})
    assert shielded.figures["reserve_violations"] == 0 < run.evaluation["reserve_violations"]
    assert "reserve violations" in shielded.table.columns
    with pytest.raises(UserError, match="learned with channel=none"):
        evaluate(str(run.path), None, 0, {"env.cooperation.channel": "full"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env.cooperation.protocol": "market"}, "env.district.limits.import_kw"),
        ({"env.cooperation.ratchet": True}, "Set env.cooperation.protocol"),
        ({"env.cooperation.shield": True}, "no limit to keep"),
        ({"env.cooperation.leader": "B33"}, "leader: .* no 'B33'. Did you mean 'B3'"),
        ({"env.cooperation.neighbours": {"B1": [7]}}, "neighbours: .* no '7'"),
        ({"env.cooperation.channel": "full", "network.agents": "central"}, "agents=shared"),
        ({"env.cooperation.channel": "full", "algorithm.name": "rllib"}, "built-in algorithm"),
        ({"env.district.limits.comfort": 1}, "limits.comfort: .* no indoor temperature"),
        ({"env.district.limits.reserve": 20}, "env.district.limits.reserve"),
        ({"algorithm.cost_limit": 0.1}, "cost_limit: .* env.district.limits"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused_with_the_remedy(town, changes, message):
    with pytest.raises(UserError, match=message):
        task_and_policy(town, changes)
