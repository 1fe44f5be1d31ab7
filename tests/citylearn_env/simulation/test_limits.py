"""Violations, the daily peak's reward, and what buildings may also observe."""

import numpy as np
import pytest

from city_data import BATTERY, at_random, district, seen
from citylearn_env import Districts, DistrictSettings, measure, play
from citylearn_env.controllers import rules
from citylearn_env.data import columns

# Two buildings that each draw 3 kW from 18:00 to 20:00, and otherwise 1.
EVENINGS = district(load=lambda clock: np.where((clock >= 18) & (clock < 20), 3.0, 1.0), solar_kw=0)


def idle(dataset, split="all", **settings):
    return measure(play(dataset, DistrictSettings(**settings), rules.no_battery, split))


def test_only_the_limits_that_are_set_are_reported():
    figures = idle(EVENINGS, limits={"import_kw": 5})
    assert (figures["import_violations"], figures["import_excess_kwh"]) == (6, 6)
    assert set(figures) - set(idle(EVENINGS)) == {"import_violations", "import_excess_kwh"}
    assert idle(EVENINGS, limits={"import_kw": 6})["import_violations"] == 0


def test_held_out_buildings_have_their_share_of_the_connection():
    figures = idle(EVENINGS, "test", limits={"import_kw": 5}, held_out_buildings=["B1"])
    assert (figures["import_violations"], figures["import_excess_kwh"]) == (6, 3)


def test_a_reserve_costs_only_the_building_whose_battery_is_under_it():
    settings = DistrictSettings(limits={"reserve": 0.3})
    districts = Districts(district(batteries=(BATTERY, BATTERY, None)), 1, settings)
    districts.reset(0)
    districts.step([[[0.5], [0.1], [0]]])
    assert districts.cost.tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("relative", [False, True])
def test_a_days_rewards_add_up_to_its_peak(relative):
    others = {"total_cost": 0, "peak": 0, "carbon": 0}
    reward = {"type": "global", "daily_peak": 2, "relative": relative, **others}
    rollout = play(district(), DistrictSettings(reward=reward), at_random)
    peak, idle_peak = (
        rollout.flows[key].mean(1).reshape(3, 24).max(1) for key in ("net", "idle_net")
    )
    earned = rollout.rewards[:, 0].reshape(3, 24).sum(1)
    assert earned == pytest.approx(-2 * (peak - relative * idle_peak), abs=1e-5)


def test_buildings_see_their_last_action_and_todays_peak_until_the_day_or_the_episode_ends():
    settings = DistrictSettings(also_observe=["last_action", "district_peak"], window_hours=None)
    districts, last = Districts(EVENINGS, 1, settings), columns.last_action(columns.BATTERY)
    districts.reset(0)
    peaks = []
    for _ in range(24):
        districts.step([[[-0.25], [-9]]])
        peaks.append(seen(districts, columns.DISTRICT_PEAK)[0, 0])
    assert peaks == [1] * 18 + [3] * 5 + [0]
    assert seen(districts, last).tolist() == [[-0.25, -0.78125]]
    districts.reset(0)
    assert not seen(districts, last).any()
