"""The batch: what it shows a router, how it rewards it, and how it is saved."""

import numpy as np
import pytest
import safetensors.numpy

from rail_env import FEATURES, Railways, load_scenario
from rail_scenarios import shuttle

HARVEST = load_scenario("harvest")


def step_to_least_idle(railways, where=None):
    railways.step(np.where(railways.mask, railways.feature("idle"), np.inf).argmin(axis=1), where)


def finish(railways):
    """Returns the sum of the rewards, in tonnes."""
    total = np.zeros(railways.count)
    while not railways.done.all():
        step_to_least_idle(railways)
        total += railways.reward
    return total * railways.reward_unit_t


def test_the_spaces_follow_the_scenario():
    railways = Railways(HARVEST, 3)
    assert railways.action_space.n == 9
    assert railways.observation_space.shape == railways.observation.shape[1:] == (9, len(FEATURES))


def test_features_of_a_train_that_would_get_ahead_of_another():
    fleet = [{"capacity_t": 100}, {"capacity_t": 100, "start": "Pit", "available_h": 1.5}]
    railway = Railways(shuttle(fleet=fleet), 1)
    railway.reset([0])
    railway.step([0])
    # It would load from 1.5 to 2.5 and unload from 7.5 to 9.5. The other is due at 2 and at 8.
    expected = {
        "empty_run": 0,
        "mine_wait": 0,
        "port_wait": 0,
        "delay_caused": 0.5 + 1.5,
        "idle": 2,
        "trip": 8,
        "slack": 14.5,
        "time_left": 22.5,
        "uncommitted": 900,
        "planned": 1,
        "lag": (railway.bound_t * 1.5 / 24 - 100) / 100,
        "priority": 1,
        "load": 100,
        "gain": 100,
    }
    assert {name: railway.feature(name).item() for name in FEATURES} == pytest.approx(expected)


def test_waits_are_forecast_from_earlier_trains_and_maintenance():
    scenario = shuttle(
        fleet=[{"capacity_t": 100, "count": 2}],
        maintenance=[{"terminal": "Quay", "start_h": 0, "hours": 20}],
    )
    railway = Railways(scenario, 1)
    railway.reset([0])
    railway.step([0])
    assert railway.feature("mine_wait").item() == pytest.approx(1)
    assert railway.feature("port_wait").item() == pytest.approx(22 - 9)


def test_plain_rewards_sum_to_the_value():
    railways = Railways(HARVEST, 4, shaping=False)
    railways.reset(np.arange(4))
    assert finish(railways) == pytest.approx(railways.results()["value_t"], rel=1e-5)


def test_shaped_rewards_sum_to_the_value_less_the_bound():
    railways = Railways(HARVEST, 4)
    railways.reset(np.arange(4))
    shortfall_t = finish(railways)
    assert shortfall_t + railways.bound_t == pytest.approx(railways.results()["value_t"], rel=1e-5)


def test_a_month_does_not_depend_on_its_batch_or_on_earlier_months():
    batch, alone = Railways(HARVEST, 3), Railways(HARVEST, 1)
    for seeds in ([1, 2, 3], [4, 5, 6]):
        batch.reset(seeds)
        finish(batch)
    alone.reset([5])
    finish(alone)
    assert batch.results()["value_t"][1] == alone.results()["value_t"][0]


def test_only_the_selected_railways_move():
    railways = Railways(HARVEST, 3)
    railways.reset([0, 0, 0], where=[True, True, False])
    step_to_least_idle(railways, where=[False, True, False])
    assert railways.done.tolist() == [False, False, True]
    assert railways.train[:2].tolist() == [0, 1]


def test_saved_railways_go_on_as_if_never_stopped():
    original, restored = Railways(HARVEST, 2), Railways(HARVEST, 2)
    original.reset([7, 8])
    for _ in range(50):
        step_to_least_idle(original)
    saved = safetensors.numpy.save(original.state_dict())
    restored.load_state_dict(safetensors.numpy.load(saved))
    np.testing.assert_equal(finish(restored), finish(original))
    np.testing.assert_equal(restored.state_dict(), original.state_dict())


def test_the_state_of_other_railways_is_refused():
    with pytest.raises(ValueError, match="not from railways like these"):
        Railways(HARVEST, 2).load_state_dict(Railways(shuttle(), 2).state_dict())


def test_the_wrong_number_of_actions_is_refused():
    with pytest.raises(ValueError, match=r"actions must have shape \(2,\)"):
        Railways(HARVEST, 2).step([0])
