"""The shield against the simulator itself."""

import numpy as np
import pytest
import torch

from city_data import BATTERY, COMFORT, PHASE_1, write_district
from city_policies import situations, task_and_policy
from citylearn_env import Districts, measure, play
from citylearn_env.data import columns
from rl_platform.config.cooperation import CooperationSettings
from rl_platform.tasks.city.controller import controller, moved_to

LIMIT = 6.0
LEAKY = BATTERY | {"capacity": 12, "loss_coefficient": 0.01, "depth_of_discharge": 0.9}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return write_district(tmp_path_factory.mktemp("town"), 300, (BATTERY, LEAKY, None, BATTERY))


def limited(dataset, limits, **cooperation):
    changes = {"env.district.limits": limits, "env.district.score_hours": 200, "env.correction": 1}
    return task_and_policy(dataset, changes, **cooperation)


def rollout(task, policy):
    return play(task.dataset, task.settings, controller(policy))


def avoidable_violations(task, policy):
    """Steps over the limit that emptying every battery would have kept under it."""
    settings = task.settings.model_copy(update={"window_hours": 48})
    districts, twin = (Districts(task.dataset, 32, settings) for _ in range(2))
    districts.reset(np.arange(32))
    count = 0
    while not districts.done.any():
        twin.load_state_dict(districts.state_dict())
        twin.step(np.broadcast_to(twin.action_low, (32, *twin.action_low.shape)))
        districts.step(policy.joint_action(districts.observation))
        count += np.count_nonzero(districts.cost[:, 0] > twin.cost[:, 0])
    return count


@pytest.mark.parametrize("protocol", ["none", "consensus", "leader-follower", "market"])
def test_the_import_limit_holds_whenever_it_physically_can(town, protocol):
    task, policy = limited(town, {"import_kw": LIMIT}, shield=True, protocol=protocol)
    assert avoidable_violations(task, policy) == 0


def test_it_holds_on_the_public_data_where_it_would_not_without_the_shield():
    assert avoidable_violations(*limited(PHASE_1, {"import_kw": LIMIT}, shield=True)) == 0
    assert avoidable_violations(*limited(PHASE_1, {"import_kw": LIMIT})) > 20


def test_a_limit_that_is_never_near_changes_no_action(town):
    task, shielded = limited(town, {"import_kw": 1000}, shield=True, protocol="market")
    _, free = limited(town, {"import_kw": 1000})
    seen = situations(task)
    assert shielded.joint_action(seen) == pytest.approx(free.joint_action(seen), abs=1e-6)


def test_a_ratchet_cuts_only_to_the_days_peak_so_far(town):
    task, policy = limited(town, {"import_kw": 2}, protocol="market", ratchet=True)
    names, seen = task.districts.observation_names, situations(task, 1)
    for name, value in ((columns.LOAD, 2), (columns.SOLAR, 0), (columns.SOC, 0.5)):
        seen[..., names.index(name)] = value
    for peak_each, expected in ((0.25, 2), (1.5, 6)):
        seen[..., names.index(columns.DISTRICT_PEAK)] = peak_each
        action = policy.finish(torch.ones(1, 4, 1), torch.from_numpy(seen))[0, :, 0].numpy()
        assert 8 + action @ task.districts.capacity_kwh == pytest.approx(expected, abs=1e-4)


def test_the_reserve_is_filled_at_once_and_then_kept(town):
    assert measure(rollout(*limited(town, {"reserve": 0.4})))["reserve_violations"] > 20
    kept = rollout(*limited(town, {"reserve": 0.4}, shield=True))
    assert measure(kept)["reserve_violations"] == 0
    assert kept.flows["soc"][:, 0].min() < 0.42  # the rest of the battery is still used


def test_the_reserve_is_not_spent_on_the_import_limit(town):
    flows = rollout(*limited(town, {"reserve": 0.4, "import_kw": 3}, shield=True)).flows
    assert (flows["net"].sum(1) > 3.1).any()
    assert flows["soc"][flows["battery"] < -1e-6].min() >= 0.4 - 1e-4


@pytest.mark.parametrize(
    ("limits", "figures"),
    [
        ({"comfort": 2, "reserve": 0.4}, ["comfort_violations", "reserve_violations"]),
        ({"import_kw": 4}, ["import_excess_kwh"]),  # alone, as it gives way to the other two
    ],
)
def test_on_the_citylearn_engine_the_shield_lessens_every_kind_of_violation(limits, figures):
    pytest.importorskip("citylearn")
    changes = {"env.district": {"limits": limits, "score_hours": 48}}
    task, free = task_and_policy(COMFORT, changes)
    shield = CooperationSettings(shield=True)
    before = measure(rollout(task, free))
    after = measure(rollout(task, moved_to(task.districts, free, shield)))
    for name in figures:
        assert after[name] < before[name]
