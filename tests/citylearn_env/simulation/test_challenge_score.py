import numpy as np
import pytest

from city_data import LOSSLESS, at_random, district, edit_schema, write_district
from citylearn_env import DistrictSettings, load_dataset, measure, play
from citylearn_env.controllers import rules

HOUSES = {"hours": 4, "batteries": (LOSSLESS,) * 2, "load": lambda hour: 1.0 + 2 * (hour % 2)}


def first_house_levels_its_load(districts):
    """The houses use 1, 3, 1 and 3 kWh. The first stores 1 kWh for each high hour."""
    return lambda seen: np.array([[[0.1 if districts.rows[0] % 2 == 0 else -0.1], [0.0]]])


def test_the_score_of_a_case_worked_by_hand():
    figures = measure(play(district(**HOUSES), DistrictSettings(), first_house_levels_its_load))
    # The district takes 3, 5, 3 and 5 kWh in place of 2, 6, 2 and 6, at one price.
    carbon = np.dot([3, 5, 3, 5], [10, 11, 12, 13]) / np.dot([2, 6, 2, 6], [10, 11, 12, 13])
    grid = (6 / 12 + (1 - 4 / 5) / (1 - 4 / 6)) / 2
    assert figures["challenge_score"] == pytest.approx((1 + carbon + grid) / 3)


def test_without_carbon_the_score_is_half_cost_and_half_grid(tmp_path):
    folder = write_district(tmp_path, **HOUSES)
    for name in ("B1", "B2"):
        edit_schema(folder, f"buildings/{name}/carbon_intensity", None)
    figures = measure(play(load_dataset(folder), DistrictSettings(), first_house_levels_its_load))
    assert figures["challenge_score"] == pytest.approx((1 + 0.55) / 2)


def test_no_battery_scores_1():
    figures = measure(play(district(), DistrictSettings(), rules.no_battery))
    assert figures["challenge_score"] == pytest.approx(1)


def test_the_jump_over_a_held_out_week_is_no_ramp():
    rollout = play(district(hours=400), DistrictSettings(held_out_weeks=[2]), at_random, "train")
    rises = [
        sum(np.diff(load).clip(0).sum() for load in np.split(rollout.flows[key].sum(1), [168]))
        for key in ("net", "idle_net")
    ]
    assert measure(rollout)["ramping_average"] == pytest.approx(rises[0] / rises[1])
