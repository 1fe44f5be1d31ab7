"""A car that is plugged in from 18:00 to 06:00, arrives with 10 kWh and should leave with 40."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from city_data import LOSSLESS, edit_schema, write_district
from citylearn_env import (
    Baselines,
    DistrictSettings,
    load_dataset,
    measure,
    play,
)

pytest.importorskip("citylearn")

CONTROLLED = {"control_cars": True, "reward": {"type": "local", "unmet_charge": 2}}


def garage(folder, kw=10):
    write_district(folder, hours=32, batteries=(LOSSLESS,), load=np.ones_like, solar_kw=0)
    row = np.arange(33)
    plugged_in = (row >= 18) & (row < 30)
    schedule = {
        "charger_state": np.select([plugged_in, row == 17], [1, 2], 3),
        "id": np.where(plugged_in | (row == 17), "car", ""),
        "departure_time": np.where(plugged_in, 29 - row, np.nan),
        "required_soc_departure": np.where(plugged_in, 80, np.nan),
        "estimated_arrival_time": np.where(row == 17, 0, np.nan),
        "estimated_soc_arrival": np.where(row == 17, 20, np.nan),
    }
    pd.DataFrame(schedule).add_prefix("electric_vehicle_").to_csv(folder / "car.csv", index=False)
    powers = {
        f"{end}_{way}_power": kw * (end == "max")
        for end in ("min", "max")
        for way in ("charging", "discharging")
    }
    charger = {
        "type": "citylearn.electric_vehicle_charger.Charger",
        "charger_simulation": "car.csv",
        "attributes": {"efficiency": 1.0, **powers},
    }
    battery = {"attributes": LOSSLESS | {"capacity": 50, "nominal_power": 50, "initial_soc": 0.5}}
    edit_schema(folder, "buildings/B1/chargers", {"drive": charger})
    edit_schema(folder, "electric_vehicles_def", {"car": {"include": True, "battery": battery}})
    return load_dataset(edit_schema(folder, "actions/electric_vehicle_storage", {"active": True}))


def draining(districts):
    actions = -np.char.startswith(districts.action_names, "electric_vehicle").astype(float)
    return lambda observation: actions[None, None]


def test_cars_charge_on_arrival_whatever_the_policy_asks(tmp_path):
    rollout = play(garage(tmp_path), DistrictSettings(), draining)
    figures = measure(rollout)
    np.testing.assert_allclose(rollout.flows["net"][17:22, 0], [1, 11, 11, 11, 1], atol=1e-4)
    assert (figures["ev_unmet_kwh"], figures["cost_total"]) == (0, 1)


def test_a_policy_that_has_the_cars_answers_for_what_they_lack(tmp_path):
    dataset, settings = garage(tmp_path), DistrictSettings(**CONTROLLED)
    rollout = play(dataset, settings, draining)
    drained, idle = measure(rollout), measure(Baselines(dataset, settings).play("no-battery"))
    assert (drained["ev_unmet_kwh"], idle["ev_unmet_kwh"]) == pytest.approx((40, 0))
    assert rollout.rewards[29, 0] == pytest.approx(-0.2 - 2 * 40)
    assert drained["no_battery_cost"] == pytest.approx(idle["total_cost"])


def test_a_charger_that_is_too_weak_leaves_charge_unmet(tmp_path):
    figures = measure(Baselines(garage(tmp_path, kw=2), DistrictSettings()).play("no-battery"))
    assert figures["ev_unmet_kwh"] == pytest.approx(30 - 12 * 2, abs=1e-3)


def test_cars_are_not_handed_to_a_reward_that_ignores_them():
    with pytest.raises(ValidationError, match=r"reward\.unmet_charge"):
        DistrictSettings(control_cars=True)
