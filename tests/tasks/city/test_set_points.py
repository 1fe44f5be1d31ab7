"""Policies for a grid-following inverter, whose actions are set points in kW."""

import numpy as np
import pytest
import torch

from city_data import BATTERY, write_district
from city_policies import situations, task_and_policy
from citylearn_env import Baselines, play
from citylearn_env.data import columns
from rl_platform import UserError
from rl_platform.tasks.city.controller import controller

FOLLOWING = {"env.district.inverter": "grid-following", "env.district.delay": True}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    batteries = BATTERY, BATTERY | {"nominal_power": 2.0}, None
    return write_district(tmp_path_factory.mktemp("town"), batteries=batteries, per_hour=2)


def net_load_kw(task, seen):
    at = task.districts.observation_names.index
    return 2 * (seen[..., at(columns.LOAD)] - seen[..., at(columns.SOLAR)])


@pytest.mark.parametrize("rule", ["mpc", "self-consumption"])
def test_with_no_correction_the_policy_is_its_rule(town, rule):
    task, policy = task_and_policy(town, FOLLOWING | {"env.corrects": rule})
    for weights in policy.network.parameters():
        weights.zero_()
    ours = play(task.dataset, task.settings, controller(policy)).flows
    theirs = Baselines(task.dataset, task.settings).play(rule).flows
    assert abs(theirs["battery"]).max() > 0.5
    np.testing.assert_allclose(ours["net"], theirs["net"], atol=1e-4)


def test_with_no_rule_it_moves_the_latest_net_load_by_up_to_the_batterys_power(town):
    task, policy = task_and_policy(town, FOLLOWING | {"env.correction": None})
    seen = situations(task, 4)
    for each in (policy, task.adopt(policy)):
        action = each.finish(torch.ones(4, 3, 1), torch.from_numpy(seen))[..., 0].numpy()
        moved = (action - net_load_kw(task, seen))[:, :2]
        np.testing.assert_allclose(moved, [[5, 2]] * 4, atol=1e-5)


def test_the_shield_lowers_set_points_to_the_import_limit(town):
    changes = {"env.correction": None, "env.district.limits.import_kw": 12}
    task, policy = task_and_policy(town, FOLLOWING | changes, shield=True)
    names = task.districts.observation_names
    seen = torch.tensor([[[{columns.LOAD: 2, columns.SOC: 0.5}.get(n, 0.0) for n in names]] * 3])
    # Each draws 4 kW and asks for full power, but the third has no battery and 8 kW are left.
    action = policy.finish(torch.ones(1, 3, 1), seen)[0, :2, 0]
    assert float(action.sum()) == pytest.approx(8, abs=1e-4)
    with pytest.raises(UserError, match="no set point can keep a reserve"):
        task_and_policy(town, FOLLOWING | {"env.district.limits.reserve": 0.2}, shield=True)


def test_a_policy_is_refused_for_the_other_inverter(town):
    following = task_and_policy(town, FOLLOWING)
    fixed = task_and_policy(town, {"env.district.delay": True})
    with pytest.raises(UserError, match="are for inverter=grid-following"):
        fixed[0].adopt(following[1])
    with pytest.raises(UserError, match="are for inverter=fixed-power"):
        following[0].adopt(fixed[1])
