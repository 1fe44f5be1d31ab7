"""`rlp city`, as a user calls it."""

import json
from pathlib import Path

import pandas as pd
import pytest

from city_data import BATTERY, write_district
from city_policies import train_briefly
from citylearn_env import BASELINES, DistrictSettings, load_dataset, measure, play
from citylearn_env.data import download
from rl_platform import load_policy
from rl_platform.tasks.city.controller import controller


@pytest.mark.parametrize("name", BASELINES)
def test_the_hourly_bills_add_up_to_the_reported_cost(city, name):
    command = f"simulate town --controller {name} --json --hourly out.csv tariff.demand_charge=2"
    figures, hourly = json.loads(city(command).out), pd.read_csv("out.csv")
    bills = hourly.groupby("building")[["bill", "no_battery_bill"]].sum()
    assert len(hourly) == 2 * figures["hours"] == 400
    assert bills["bill"].sum() == pytest.approx(figures["total_cost"])
    assert (bills["bill"] / bills["no_battery_bill"]).mean() == pytest.approx(figures["cost_total"])
    assert hourly["state_of_charge"].any() == (name != "no-battery")


def test_held_out_scores_stand_beside_the_training_ones(city):
    command = "simulate town --controller self-consumption held_out_weeks=[2]"
    figures, text = json.loads(city(f"{command} --json").out), city(command).out
    costs = [f"{each['cost_total']:.3f}" for each in (figures, figures["train"], figures["test"])]
    assert ["cost_total", *costs] in [line.split() for line in text.splitlines()]
    assert "training data  held out" in text


def test_a_run_is_scored_under_its_own_settings_and_on_other_buildings(city):
    district = "env.district={delay: true, held_out_weeks: [2]}"
    training = f"mappo-citylearn --actors 0 --steps 100 --out run env.dataset=town '{district}'"
    assert city(training, command="train").status == 0
    figures = json.loads(city("simulate town --controller run --json").out)
    settings = DistrictSettings(also_observe=["forecast"], delay=True, held_out_weeks=[2])
    expected = measure(play(load_dataset("town"), settings, controller(load_policy("run")), "test"))
    assert figures["test"]["total_cost"] == pytest.approx(expected["total_cost"])

    write_district(Path("village"), batteries=(BATTERY,) * 3)
    elsewhere = json.loads(city("simulate village --controller run --json").out)
    assert (elsewhere["label"], len(elsewhere["buildings"])) == ("whole dataset", 3)


def test_imported_meters_can_be_simulated_and_names_stay_text(city):
    times = pd.date_range("2024-06-01", periods=48, freq="h")
    pd.DataFrame({"time": times, "load": 1, "price": 0.25}).to_csv("=1+1.csv", index=False)
    Path("batteries.csv").write_text("Building;Capacity (kWh);Power (kW)\n=1+1;13,5;5\n")
    assert "48 hours" in city("import =1+1.csv --batteries batteries.csv --out mine").out
    result = city("simulate mine --controller no-battery --json --hourly out.csv")
    assert json.loads(result.out)["total_cost"] == pytest.approx(12)
    hourly = pd.read_csv("out.csv", parse_dates=["time"])
    assert set(hourly["building"]) == {"'=1+1"}
    assert list(hourly["time"]) == list(times)


def test_fetch_says_where_the_datasets_are(city):
    assert str(download.cache_folder()) in city("fetch").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("simulate twon --controller lp", "neither a folder nor a public dataset"),
        ("simulate town --controller selfconsumption", "Did you mean 'self-consumption'"),
        ("simulate town --controller town", "not a run's folder"),
        ("simulate town --controller lp dealy=true", "Did you mean 'delay'"),
        ("simulate town --controller lp tariff.import_price=[1,2]", "24 for the hours"),
        ("simulate town --controller lp held_out_weeks=[9]", "weeks 1 to 2"),
        ("simulate town --controller lp --hourly out.xlsx", "ending .csv"),
        ("simulate town --controller lp --hourly absent/out.csv", "no folder"),
        ("simulate town --controller lp --hourly town/B1.csv", "--force"),
        ("import a.csv --batteries b.csv --out new", "b.csv: can't be read"),
        ("import a.csv --batteries b.csv --out town", "already exists"),
    ],
)
def test_a_mistake_exits_2_with_one_line(city, arguments, message):
    result = city(arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_the_pareto_front_of_two_runs_is_printed_and_plotted(city):
    for peak in (0, 1):
        train_briefly("town", f"run{peak}", {"env.district.reward.peak": peak})
    lines = city("pareto run0 run1 --out front.html").out.splitlines()
    assert {"peak=0", "peak=1", *BASELINES} <= {line.partition(" ")[0] for line in lines}
    assert "peak=1" in Path("front.html").read_text()
    assert city("pareto run0 --out front.png").status == 2
