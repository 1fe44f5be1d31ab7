"""Every command tells the same story about a dataset imported from meters."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from city_data import edit_schema, imported
from city_policies import train_briefly
from rl_platform.config import Settings
from rl_platform.core.errors import UserError
from rl_platform.runs.directory import RunDirectory
from rl_platform.serving.source import Source
from rl_platform.tasks.catalogue import require_plausible_prices
from served import ask

JUNE = pd.date_range("2025-06-01", "2025-07-01", freq="h", inclusive="left")
WEEK = JUNE[:168]
NOISE = np.random.default_rng(0).uniform(1, 5, len(JUNE)).round(2)


def figures(city, command):
    outcome = city(f"{command} --json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out.splitlines()[-1])


def test_simulate_and_size_give_the_same_saving(city):
    imported(Path(), WEEK, NOISE[:168])
    tariff = "tariff.demand_charge=12"
    late = figures(city, f"simulate mine --controller mpc {tariff}")
    at_once = figures(city, f"simulate mine --controller mpc {tariff} delay=false")
    (size,) = figures(city, f"size mine --capacity-kwh 10 {tariff}")["sizes"]
    assert size["saving"] == pytest.approx(late["saving"])
    assert at_once["saving"] > late["saving"] + 1
    assert (late["delay"], at_once["delay"]) == (True, False)
    assert not figures(city, "simulate town --controller no-battery")["delay"]


def test_a_typed_price_of_implausible_size_needs_its_unit(city):
    def cost(settings):
        return figures(city, f"simulate town --controller no-battery {settings}")["total_cost"]

    for command in ("simulate town --controller lp", "size town", "schedule town --soc 0.5"):
        refused = city(f"{command} tariff.import_price=28")
        assert (refused.status, "28 has no unit" in refused.err) == (2, True)
    usual = cost("tariff.import_price=0.28")
    assert cost("'tariff.import_price=28 ct/kWh'") == pytest.approx(usual)
    Path("yen.yaml").write_text("import_price: 28 per kWh")
    assert cost("--tariff yen.yaml 'tariff={export_price: 0}'") == pytest.approx(100 * usual)


def test_a_new_runs_prices_are_checked_and_a_stored_runs_are_not():
    def settings(price):
        env = {"name": "citylearn", "district": {"tariff": {"import_price": price}}}
        return Settings.model_validate({"env": env, "algorithm": {"name": "ppo"}})

    require_plausible_prices(settings("28 per kWh"))
    require_plausible_prices(settings(28), stored=settings(28))
    with pytest.raises(UserError, match="28 has no unit"):
        require_plausible_prices(settings(28), stored=settings(0.3))


def test_a_new_run_is_late_and_a_run_stored_with_no_delay_is_not(city):
    imported(Path(), WEEK, NOISE[:168])
    train_briefly("mine", "run", {})
    stored = yaml.safe_load((path := Path("run/settings.yaml")).read_text())
    assert (stored["env"]["district"].pop("delay"), stored["env"]["corrects"]) == (True, "mpc")
    assert figures(city, "simulate mine --controller run")["delay"]
    assert stored["env"]["district"].pop("guard_peaks")
    path.write_text(yaml.safe_dump(stored))  # as the releases wrote it
    assert not figures(city, "simulate mine --controller run")["delay"]
    assert RunDirectory.open("run").settings().env.district["guard_peaks"] is False
    assert not figures(city, "size mine --capacity-kwh 5 --controller run")["delay"]

    def post(**request):
        readings = {"home": {"net_load_kw": [-1.0] * 48}}
        return ask(
            Source("run").load(), "schedule", state_of_charge=0, readings=readings, **request
        )

    assert post(now="2025-06-10T16:00Z")[0] == 422
    edit_schema(Path("mine"), "metering", {"timezone": "Europe/Berlin"})
    step = post(now="2025-06-10T16:00Z")[1]["steps"][0]
    assert (step["time"], step["net_load_kw"], "solar_kw" in step) == (
        "2025-06-10 18:00",
        -1,
        False,
    )


def test_training_and_held_out_weeks_share_the_months_demand_charge(city):
    imported(Path(), JUNE, NOISE + 4 * (JUNE.day == 3))
    command = "simulate mine tariff.demand_charge=12 held_out_weeks=[2] --controller"
    idle = figures(city, f"{command} no-battery")
    charge = 12 * (NOISE[48:72].max() + 4)
    parts = [each["demand_charges"] for each in (idle, idle["train"], idle["test"])]
    assert parts == pytest.approx([charge, charge * 23 / 30, charge * 7 / 30])


@pytest.mark.parametrize(
    ("start", "days", "has_payback"),
    [("2025-02-01", 7, False), ("2025-01-25", 14, False), ("2025-01-01", 365 + 59, True)],
)
def test_a_year_has_twelve_demand_charges_and_a_payback_needs_every_season(
    city, start, days, has_payback
):
    times = pd.date_range(start, periods=24 * days, freq="h")
    imported(Path(), times, 1 + 4 * (times.hour == 18) * np.where(times.month <= 2, 1, 0.5))
    Path("shaver.py").write_text(
        "def act(seen): return {2: 0.1, 19: -0.1 if seen['month'] <= 2 else 0}.get(seen['hour'], 0)"
    )
    tariff = "tariff.import_price=0 tariff.demand_charge=10"
    command = f"size mine --capacity-kwh 10 --cost-per-kwh 9 --controller shaver:act {tariff}"
    (size,) = figures(city, command)["sizes"]
    # It takes 1 kW off the peaks of January and February, and off no others.
    assert size["yearly_saving"] == pytest.approx(10 * (2 if has_payback else 12))
    assert size["payback_years"] == (pytest.approx(4.5) if has_payback else None)
    assert size["yearly_saving_bound"] > size["yearly_saving"]


def test_the_coming_days_prices_replace_the_tariffs(city):
    imported(Path(), WEEK, 1.0)
    prices = pd.DataFrame({"time": JUNE, "price_per_kwh": np.where(JUNE.hour == 18, 2, 0.1)})
    areas = [prices.assign(area="DK1"), prices.assign(area="DK2", price_per_kwh=0.5)]
    pd.concat(areas).to_csv("prices.csv", index=False)
    Path("t.yaml").write_text("export_price: 0.07\nperiods: [{hours: 0-24, import_price: 0.28}]")
    command = "schedule mine --soc 0 --readings home.csv --prices prices.csv --tariff t.yaml"
    step = figures(city, f"{command} --where area=DK1")["steps"][18]
    assert (step["price"], step["export_price"]) == (2, 0.07)
    assert step["battery_kw"] == pytest.approx(-1, abs=0.01)


def test_the_day_after_the_dataset_follows_its_zones_change_of_clock(city):
    imported(Path(), pd.date_range(end="2025-03-29 23:00", periods=72, freq="h"), 1.0)
    edit_schema(Path("mine"), "metering", {"timezone": "Europe/Berlin"})
    steps = figures(city, "schedule mine --soc 0")["steps"]
    assert [step["time"][-5:] for step in steps[:3]] == ["00:00", "01:00", "03:00"]


def test_a_net_load_is_not_called_load_or_pv(city):
    imported(Path(), WEEK, 1.0, solar=2.0 * (WEEK.hour == 12))
    edit_schema(Path("mine"), "metering", {"net_load_only": ["home"]})
    scores = figures(city, "simulate mine --controller no-battery --hourly steps.csv")
    assert scores["consumption_over_generation"] is scores["carbon_emissions_total"] is None
    assert "solar_kwh" not in pd.read_csv("steps.csv")
    noon = figures(city, "schedule mine --soc 0 --out steps.csv")["steps"][12]
    assert noon["net_load_kw"] == pytest.approx(-1)
    assert not {"load_kw", "solar_kw"} & {*noon, *pd.read_csv("steps.csv")}
    assert "give no PV" in city("simulate mine --controller mpc reward.own_generation=1").err


def test_with_no_prices_every_command_refuses(city):
    imported(Path(), WEEK, 1.0, price=None)
    outcomes = [
        *map(city, ["simulate mine --controller mpc", "schedule mine --soc 0", "size mine"]),
        city("mappo-citylearn env.dataset=mine --actors 0 --steps 1 --out run", command="train"),
    ]
    assert [(each.status, "has no prices" in each.err) for each in outcomes] == [(2, True)] * 4


@pytest.mark.parametrize(
    ("command", "name"),
    [("schedule town --soc 0", "mine.csv"), ("size town --capacity-kwh 5", "mine.html")],
)
def test_only_a_commands_own_kind_of_file_is_replaced_without_force(city, command, name):
    Path(name).write_text("step,my notes\n")
    assert "--force" in city(f"{command} --out {name}").err
    assert Path(name).read_text() == "step,my notes\n"
    assert city(f"{command} --out {name} --force").status == 0
    assert city(f"{command} --out {name}").status == 0
