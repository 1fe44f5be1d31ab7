import numpy as np
import onnxruntime
import pytest
import torch

from city_data import BATTERY, COMFORT, edit_schema, write_district
from city_policies import situations, task_and_policy
from citylearn_env import play
from citylearn_env.controllers import rules
from citylearn_env.data import columns
from rl_platform import UserError
from rl_platform.config import presets
from rl_platform.runs.onnx_export import export_onnx
from rl_platform.tasks.catalogue import open_task
from rl_platform.tasks.city.controller import controller
from tiny_runs import factory_for, tiny

LARGE = BATTERY | {"capacity": 20.0}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return write_district(tmp_path_factory.mktemp("town"), batteries=(BATTERY, LARGE, None))


def silenced(policy):
    for weights in policy.network.parameters():
        weights.zero_()
    return policy


def assert_acts_as_self_consumption(task, policy):
    ours = play(task.dataset, task.settings, controller(policy))
    rule = play(task.dataset, task.settings, rules.self_consumption)
    assert abs(rule.actions).max() > 0.3
    assert ours.actions == pytest.approx(rule.actions, abs=1e-6)


def test_features_have_the_calendar_as_angles_and_the_net_load(town):
    task, policy = task_and_policy(town)
    policy.features.normaliser = None
    given = {"month": 3, "day_type": 7, "hour": 12, columns.LOAD: 5, columns.SOLAR: 1.5}
    seen = [given.get(name, 0.25) for name in task.districts.observation_names]
    features = policy.features(torch.tensor([[seen] * 3]))[0, 0].tolist()
    assert features[:7] == [0.25, 0.25, 5, 1.5, 0.25, 0.25, 3.5]
    assert features[7:] == pytest.approx([0, 0, 1, -1, 1, 0], abs=1e-6)  # hour, day and month


def test_with_no_correction_the_policy_is_self_consumption(town):
    task, policy = task_and_policy(town)
    assert_acts_as_self_consumption(task, silenced(policy))


def test_a_full_correction_is_its_share_of_each_batterys_power(town):
    task, policy = task_and_policy(town, {"env.correction": 0.4})
    nothing_to_cover = torch.zeros(situations(task, 1).shape)
    action = policy.finish(torch.ones(1, 3, 1), nothing_to_cover)[0, :, 0].numpy()
    assert action * task.districts.capacity_kwh == pytest.approx([2, 2, 0])


def test_a_moved_policy_keeps_its_weights_and_takes_on_the_new_batteries(town, tmp_path):
    _, policy = task_and_policy(town)
    other, _ = task_and_policy(write_district(tmp_path, batteries=(BATTERY, LARGE, LARGE, BATTERY)))
    seen = situations(other)
    moved = other.adopt(policy).joint_action(seen)
    assert moved[:, :2] == pytest.approx(policy.joint_action(seen[:, :3])[:, :2], abs=1e-6)
    assert_acts_as_self_consumption(other, silenced(policy))


def test_an_exported_policy_takes_the_districts_raw_observations(town, tmp_path):
    task, policy = task_and_policy(town, {"network.agents": "central"}, "ppo-citylearn")
    export_onnx(policy, tmp_path / "policy.onnx")
    seen = situations(task)
    (action,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(
        None, {"observation": seen}
    )
    assert action == pytest.approx(policy.joint_action(seen), abs=1e-5)


def test_a_policy_that_does_not_fit_is_refused_with_the_reason(town, tmp_path):
    pair, _ = task_and_policy(write_district(tmp_path))
    with pytest.raises(UserError, match="for 3 buildings, and here there are 2"):
        pair.adopt(task_and_policy(town, {"network.agents": "separate"})[1])
    others, _ = task_and_policy(town, {"env.district.held_out_buildings": ["B1"]})
    with pytest.raises(UserError, match="B2, B3 in place of B1, B2"):
        others.adopt(task_and_policy(tmp_path, {"network.agents": "separate"})[1])
    with pytest.raises(UserError, match=r"learned with 'forecast'.*env.corrects=mpc"):
        pair.adopt(task_and_policy(town, {"env.corrects": "mpc"})[1])
    with pytest.raises(UserError, match="not a district's"):
        pair.adopt(factory_for(tiny("Constant", "ppo")).policy())
    blind, _ = task_and_policy(edit_schema(tmp_path, "observations/month/active", False))
    with pytest.raises(UserError, match=f"those of {tmp_path.name}, such as 'month'"):
        blind.adopt(task_and_policy(town)[1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env.dataset": "citylearn_challenge_2022_phase1"}, "Did you mean '.*2022_phase_1'"),
        ({"env.district.reward.peek": 1}, "'env.district.reward.peek'. Did you mean 'peak'"),
        ({"env.district.held_out_buildings": ["B1"], "network.agents": "tagged"}, "agents=shared"),
    ],
)
def test_wrong_settings_are_named(town, changes, message):
    with pytest.raises(UserError, match=message):
        task_and_policy(town, changes)


def test_a_correction_needs_the_observations_of_its_rule(tmp_path):
    edit_schema(write_district(tmp_path), "observations/solar_generation/active", False)
    with pytest.raises(UserError, match="correction=null"):
        task_and_policy(tmp_path)
    task, policy = task_and_policy(tmp_path, {"env.correction": None})
    assert np.ptp(policy.joint_action(situations(task))) > 0


def test_only_the_slow_engine_cuts_a_presets_sizes():
    pytest.importorskip("citylearn")
    fast = presets.resolve("mappo-citylearn", {})
    assert open_task(fast).reduced_settings(fast) == {}
    slow = open_task(presets.changed(fast, {"env.dataset": COMFORT}))
    assert slow.reduced_settings(fast)["collect.envs"] == 4
    assert slow.reduced_settings(presets.changed(fast, slow.reduced_settings(fast))) == {}
    assert slow.reduced_settings(presets.resolve("mappo-citylearn-comfort", {})) == {}


def test_with_late_readings_a_policy_corrects_mpc_wherever_it_is_moved(town, tmp_path):
    late = {"env.district.delay": True}
    task, policy = task_and_policy(town, late)
    export_onnx(policy, tmp_path / "policy.onnx")
    seen = situations(task)
    model = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert model.run(None, {"observation": seen})[0] == pytest.approx(
        policy.joint_action(seen), abs=1e-5
    )
    other, _ = task_and_policy(write_district(tmp_path, batteries=(LARGE, BATTERY)), late)
    ours = play(other.dataset, other.settings, controller(silenced(policy)))
    mpc = play(other.dataset, other.settings, rules.model_predictive)
    assert ours.actions == pytest.approx(mpc.actions, abs=1e-6)


def test_a_run_keeps_the_controller_that_it_was_trained_to_correct():
    for delay, corrects in ((True, "mpc"), (False, "self-consumption")):
        settings = presets.resolve("mappo-citylearn", {"env.district.delay": delay})
        assert presets.changed(settings, {"env.district.delay": not delay}).env.corrects == corrects
