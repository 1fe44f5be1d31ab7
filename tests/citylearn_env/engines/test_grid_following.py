"""A grid-following inverter on a lossless battery of 10 kWh and 5 kW, worked by hand."""

import numpy as np
import pytest

from city_data import BATTERY, LOSSLESS, at_random, district, edit_schema, write_district
from citylearn_env import Baselines, DatasetError, Districts, DistrictSettings, load_dataset, play
from citylearn_env.controllers.user import by_name, play_users

FOLLOWING = DistrictSettings(inverter="grid-following", delay=True)
LOAD_KW = np.array([1, 0, 1, 1, 7, 12, 8, 0, *[4] * 16])


def house(per_hour=1):
    def load(hour):
        return LOAD_KW[hour] / per_hour

    return district(hours=24, batteries=(LOSSLESS,), load=load, solar_kw=0, per_hour=per_hour)


def controlled_by(function, dataset, settings=FOLLOWING):
    return play_users(by_name(function, "mine"), dataset, settings, "all")


@pytest.mark.parametrize("per_hour", [1, 4])
def test_it_holds_the_set_point_as_far_as_power_and_charge_allow(per_hour):
    flows = controlled_by(lambda seen: 4, house(per_hour)).flows[:, 0]
    by_hour = flows["net"].reshape(24, -1).sum(1)
    # It fills in three hours. Then it covers 3 kW, its full 5 kW, and the 2 kWh that are left.
    assert by_hour[:9] == pytest.approx([4, 4, 4, 1, 4, 7, 6, 4, 4], abs=1e-5)
    charge = flows["soc"][per_hour - 1 :: per_hour]
    assert charge[:9] == pytest.approx([0.3, 0.7, 1, 1, 0.7, 0.2, 0, 0.4, 0.4], abs=1e-6)


def test_with_no_set_point_the_battery_rests():
    flows = controlled_by(lambda seen: 99 if seen["hour"] == 1 else None, house()).flows
    assert flows["battery"][:, 0].tolist() == [5] + [0] * 23
    with pytest.raises(DatasetError, match="the import to hold in kW"):
        controlled_by(lambda seen: "4", house())


def test_the_grid_meets_the_set_point_unless_the_battery_is_at_a_limit():
    dataset = district(batteries=(LOSSLESS, None))
    rollout = play(dataset, FOLLOWING, at_random)
    flows, missed = rollout.flows[:, 0], rollout.actions[:, 0, 0] - rollout.flows["net"][:, 0]
    is_at_most = (flows["battery"] > 4.999) | (flows["soc"] > 0.9999)
    is_at_least = (flows["battery"] < -4.999) | (flows["soc"] < 0.0001)
    assert is_at_most[missed > 1e-4].all()
    assert is_at_least[missed < -1e-4].all()
    assert (abs(missed) < 1e-4).sum() > 10
    assert not rollout.flows["battery"][:, 1].any()


@pytest.mark.parametrize("name", ["no-battery", "self-consumption", "lp"])
def test_a_rule_with_late_readings_does_what_it_would_with_readings_at_once(name):
    dataset = district(batteries=(BATTERY, LOSSLESS, None))
    following = Baselines(dataset, FOLLOWING).play(name)
    at_once = Baselines(dataset, DistrictSettings(delay=False)).play(name)
    np.testing.assert_allclose(following.flows["net"], at_once.flows["net"], atol=1e-5)


def test_time_of_use_discharges_without_exporting():
    dataset = district(hours=24, batteries=(LOSSLESS,), load=np.ones_like, solar_kw=0)
    battery = Baselines(dataset, FOLLOWING).play("time-of-use").flows["battery"][:, 0]
    assert battery == pytest.approx([0] * 10 + [10 / 6] * 6 + [-1] * 5 + [0] * 3, abs=1e-5)


def test_citylearn_follows_the_grid_as_the_fast_engine_does(tmp_path):
    dataset = load_dataset(write_district(tmp_path, hours=24))
    fast, real = (
        play(dataset, FOLLOWING.model_copy(update={"engine": engine}), at_random).flows["net"]
        for engine in ("fast", "citylearn")
    )
    np.testing.assert_allclose(fast, real, atol=1e-4)
    edit_schema(tmp_path, "actions/dhw_storage", {"active": True})
    with pytest.raises(DatasetError, match=r"batteries alone.*dhw_storage"):
        Districts(load_dataset(tmp_path), 1, FOLLOWING)
