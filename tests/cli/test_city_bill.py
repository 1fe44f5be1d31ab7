"""A bill worked by hand, for the week around 1 May 2025, which is a Thursday and a holiday."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from browser import open_page  # noqa: F401
from city_data import imported

WEEK = pd.date_range("2025-04-28", periods=7 * 24, freq="h")
TARIFF = """
import_price: 0.2
export_price: 0.05
demand_charge: 30
standing_charge: 50 ct/day
holidays: DE
periods: [{days: weekdays, hours: 16-21, import_price: 0.5}]
"""
# Each day imports 23 kWh and exports 2. The 29th has a peak of 5 kW, and the 2nd one of 3 kW.
APRIL = {"energy": 19 * 0.5 + 54 * 0.2, "export": -0.3, "demand": 5 * 30 * 3 / 30, "standing": 1.5}
MAY = {"energy": 7 * 0.5 + 87 * 0.2, "export": -0.4, "demand": 3 * 30 * 4 / 31, "standing": 2}
TOTAL = sum(APRIL.values()) + sum(MAY.values())


@pytest.fixture
def home(city):
    load = 1 + 4 * (WEEK == "2025-04-29 18:00") + 2 * (WEEK == "2025-05-02 18:00")
    imported(Path(), WEEK, load, solar=3.0 * (WEEK.hour == 12))
    Path("tariff.yaml").write_text(TARIFF)

    def figures(command, more=""):
        outcome = city(f"{command} mine --tariff tariff.yaml {more} --json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return figures


def test_each_charge_is_as_worked_by_hand_in_json_csv_and_the_terminal(city, home):
    months = home("bill", "--out bill.csv")["months"]
    sheet = pd.read_csv("bill.csv")
    for line, row, worked in zip(months, sheet.to_dict("records"), (APRIL, MAY), strict=True):
        worked = worked | {"total": sum(worked.values())}
        assert {key: line[key] for key in worked} == pytest.approx(worked)
        assert {key: row[key] for key in worked} == pytest.approx(worked, abs=0.001)
    assert sheet[["month", "days", "import_kwh", "peak_kw"]].to_numpy().tolist() == [
        ["2025-04", 3, 73, 5],
        ["2025-05", 4, 94, 3],
    ]
    printed = city("bill mine --tariff tariff.yaml --out bill.csv").out
    total = "home all 7 167 14 5.00 41.20 -0.70 26.61 3.50 70.61"
    assert total in [" ".join(line.split()) for line in printed.splitlines()]


def test_simulate_has_the_same_bill_and_a_standing_charge_changes_no_saving(home):
    idle, planned = (home("simulate", f"--controller {name}") for name in ("no-battery", "lp"))
    assert (idle["total_cost"], idle["standing_charges"]) == pytest.approx((TOTAL, 3.5))
    assert idle["demand_charges"] == pytest.approx(APRIL["demand"] + MAY["demand"])
    months = pd.DataFrame(home("bill", "--controller lp")["months"])
    assert months[["total", "no_battery_total"]].sum().tolist() == pytest.approx(
        [planned["total_cost"], TOTAL]
    )
    sizing = "--capacity-kwh 10 --controller time-of-use"
    (size,), (without,) = (
        home("size", f"{sizing} {more}")["sizes"] for more in ("", "tariff.standing_charge=0")
    )
    for key in ("yearly_saving", "yearly_saving_bound"):
        assert size[key] == pytest.approx(without[key])


@pytest.mark.parametrize(
    ("setting", "key", "may"),
    [
        ("'tariff.standing_charge=31 per month'", "standing", 4),
        ("'tariff.standing_charge=372 per year'", "standing", 4),
        ("tariff.holidays=[]", "energy", MAY["energy"] + 5 * 0.3),
        ("tariff.holidays=US-CA", "energy", MAY["energy"] + 5 * 0.3),
        ("tariff.holidays=[2025-05-01,2025-05-02]", "energy", 94 * 0.2),
        ("'tariff.periods=[{days: holidays, import_price: 0}]'", "energy", 71 * 0.2),
        ("'tariff.periods=[{days: sat-sun, import_price: 0}]'", "energy", 25 * 0.2),
    ],
)
def test_standing_charges_and_holidays(home, setting, key, may):
    assert home("bill", setting)["months"][1][key] == pytest.approx(may)


def test_a_day_on_which_the_clocks_change_pays_one_days_standing_charge(city):
    times = pd.date_range("2025-10-25", "2025-10-27 23:00", freq="h", tz="Europe/Berlin")
    imported(Path(), times, 1.0, timezone="Europe/Berlin")
    (month,) = json.loads(city("bill mine 'tariff.standing_charge=1 per day' --json").out)["months"]
    assert (month["import_kwh"], month["standing"], month["days"]) == pytest.approx((73, 3, 3))


def test_each_demand_charge_shows_its_own_peak(home):
    home("bill", "'tariff.periods=[{name: night, hours: 0-6, demand_charge: 10}]' --out bill.csv")
    april = pd.read_csv("bill.csv").iloc[0]
    parts = ["peak_kw: all hours", "charge: all hours", "peak_kw: night", "charge: night", "demand"]
    assert april[parts].tolist() == [5, 15, 1, 1, 16]


def test_a_schedule_knows_that_tomorrow_is_a_holiday(home):
    def dearest(setting):
        return max(step["price"] for step in home("schedule", f"--soc 0 {setting}")["steps"])

    assert np.allclose([dearest(""), dearest("tariff.holidays=2025-05-05")], [0.5, 0.2])


def test_holidays_need_dates_and_another_file_is_not_replaced(city):
    assert "town has no dates" in city("bill town tariff.holidays=DE").err
    Path("mine.csv").write_text("my own notes")
    assert "already exists" in city("bill town --out mine.csv").err


def test_the_page_has_the_table_and_a_bar_for_each_charge(home, open_page):  # noqa: F811
    home("bill", "--out bill.html")
    page = open_page(Path("bill.html"))
    assert page.locator("tr").last.inner_text().split()[-5:] == [
        *("41.20", "-0.70", "26.61", "3.50", "70.61")
    ]
    assert page.locator(".barlayer .trace").count() == 4


def test_training_takes_the_tariff_file_and_keeps_it_in_the_run(city, home):
    sizes = "collect.envs=4 evaluation.validation_episodes=1 env.district.delay=false --steps 50"
    outcome = city(
        f"mappo-citylearn env.dataset=mine --tariff tariff.yaml {sizes} --out run", "train"
    )
    assert outcome.status == 0, outcome.err
    Path("tariff.yaml").unlink()
    assert json.loads(city("run --json", "evaluate").out)["no_battery_cost"] == pytest.approx(TOTAL)
