"""Schedules and sizes for a house whose best day is known: 1 kW all day, dear from 16 to 21."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from city_data import LOSSLESS, write_district
from city_policies import train_briefly
from rl_platform.serving.source import Source
from served import ask


@pytest.fixture
def house(city):
    write_district(Path("house"), 24 * 8 + 16, (LOSSLESS,), lambda clock: 1 + 0 * clock, solar_kw=0)
    return city


def write_readings(end, kw=2.0, freq="30min"):
    times = pd.date_range(end=end, periods=200, freq=freq) - pd.Timedelta(freq)
    pd.DataFrame({"timestamp": times, "load_kw": kw}).to_csv("b1.csv", index=False)


def test_at_the_start_of_the_dear_hours_a_charged_battery_covers_the_load(house):
    schedule = json.loads(house("schedule house --soc 50% --json --out day.csv").out)
    day = pd.read_csv("day.csv")
    assert schedule["set_points_kw"] == {"B1": pytest.approx(-1, abs=0.01)}
    assert day["time"].tolist()[:2] == ["16:00", "17:00"]
    assert day["battery_kw"].tolist() == [step["battery_kw"] for step in schedule["steps"]]
    np.testing.assert_allclose(day["grid_kw"][:5], 0, atol=0.02)
    np.testing.assert_allclose(
        day["state_of_charge"], 0.5 + day["battery_kw"].cumsum() / 10, atol=1e-4
    )
    assert schedule["expected"]["no_battery_cost"] == pytest.approx(5 * 0.5 + 19 * 0.2)
    assert json.loads(house("schedule house --soc B1=0 --json").out)["set_points_kw"] == {"B1": 0}


def test_it_starts_from_the_latest_readings_and_the_coming_prices(house):
    write_readings("2026-03-10 03:00")
    times = pd.date_range("2026-03-10", periods=48, freq="h")
    price = np.where(times.hour == 3, 0.9, 0.1)
    pd.DataFrame({"timestamp": times, "price": price}).to_csv("prices.csv", index=False)
    schedule = json.loads(
        house("schedule house --soc 1 --readings b1.csv --prices prices.csv --json").out
    )
    assert schedule["start"] == "2026-03-10T03:00:00"
    assert schedule["set_points_kw"] == {"B1": pytest.approx(-2, abs=0.01)}
    assert [step["price"] for step in schedule["steps"][:2]] == [0.9, 0.1]
    write_readings("2026-03-12 03:00")
    assert (
        "must cover the day after"
        in house("schedule house --soc 1 --readings b1.csv --prices prices.csv").err
    )


def test_the_expected_day_follows_a_change_of_the_clocks(house):
    write_readings("2026-03-29 00:00")
    command = "schedule house --soc 1 --readings b1.csv --timezone Europe/Berlin --json"
    steps = json.loads(house(command).out)["steps"]
    assert [step["time"][-5:] for step in steps[:3]] == ["00:00", "01:00", "03:00"]
    assert next(step["time"][-5:] for step in steps if step["price"] == 0.5) == "16:00"


@pytest.mark.parametrize("inverter", ["fixed-power", "grid-following"])
def test_a_served_run_gives_the_commands_schedule(house, inverter):
    district = {"env.district.delay": True, "env.district.inverter": inverter}
    train_briefly(Path("house").absolute(), "run", district, actors=0)
    write_readings("2026-03-10 15:00", freq="60min")
    printed = house("schedule house --controller run --soc 0.3 --readings b1.csv --json").out
    service, readings = Source("run").load(), {"B1": {"load_kw": [2.0] * 200}}
    _, answer = ask(
        service, "schedule", state_of_charge=0.3, readings=readings, now="2026-03-10T15:00"
    )
    assert answer == json.loads(printed.splitlines()[-1]) | {"version": service.version}
    assert answer["inverter"] == inverter
    assert ask(service, "schedule", state_of_charge=0.3, readings=readings)[0] == 422


def test_a_grid_following_inverter_is_given_the_import_to_hold(house):
    command = "schedule house --soc 50% inverter=grid-following tariff.demand_charge=9"
    schedule = json.loads(house(f"{command} --month-peak-kw 3 --json --out day.csv").out)
    day = pd.read_csv("day.csv")
    assert (schedule["inverter"], schedule["set_points_kw"]) == ("grid-following", {"B1": 0})
    np.testing.assert_allclose(day[["grid_kw", "battery_kw"]][:5], [[0, -1]] * 5, atol=0.02)
    assert day["set_point_kw"].max() == 3  # it recharges within the peak that is paid for
    assert "the import for each inverter to hold" in house(command).out
    resting = json.loads(house(f"{command} --controller no-battery --json").out)
    assert resting["set_points_kw"] == {"B1": None}


def test_size_shows_both_inverters_for_a_rule_and_its_own_for_a_function(city):
    command = "size town --capacity-kwh 5 --controller self-consumption"
    (size,) = json.loads(city(f"{command} --json").out)["sizes"]
    for inverter, figures in size["inverters"].items():
        (alone,) = json.loads(city(f"{command} inverter={inverter} --json").out)["sizes"]
        assert figures.items() <= alone.items()
    fixed, following = (each["saving"] for each in size["inverters"].values())
    assert size["saving"] == fixed < following
    assert re.search("fixed-power: saving.*grid-following: saving", city(command).out)
    Path("holder.py").write_text("def act(seen): return 0")
    own = "size town --capacity-kwh 5 --controller holder:act inverter=grid-following --json"
    (size,) = json.loads(city(own).out)["sizes"]
    assert {name: each["saving"] for name, each in size["inverters"].items()} == {
        "grid-following": following
    }


def test_saving_grows_with_the_battery_until_it_covers_the_dear_hours(house):
    command = "size house --capacity-kwh 2,5,20 --power-kw 5 --cost-per-kwh 100 --json --out s.html"
    sizes = json.loads(house(command).out)["sizes"]
    days = 365 * 8 / (8 + 16 / 24)  # that have an evening
    for size, kwh in zip(sizes, (2, 5, 5), strict=True):
        assert size["yearly_saving_bound"] == pytest.approx(days * kwh * 0.3)
        assert 0.85 < size["yearly_saving"] / size["yearly_saving_bound"] < 1.0001
        assert (size["investment"], size["payback_years"]) == (100 * size["capacity_kwh"], None)
    assert "Battery sizes for house" in Path("s.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("schedule house --soc 40", "such as 0.4 for 40%"),
        ("schedule house --soc nan", "not a number"),
        ("schedule town --soc B1=0.4", "none is given for B2"),
        ("schedule house --soc B7=0.4", "no readings are of 'B7'"),
        ("schedule house --soc 0.4 --controller lp", "needs to know the future"),
        ("size house --capacity-kwh 5,-1", "above 0"),
        ("size house --building B9", "has no 'B9'"),
    ],
)
def test_a_mistake_is_named(house, arguments, message):
    outcome = house(arguments)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
