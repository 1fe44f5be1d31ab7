"""Bills against sums done by hand. The made-up district starts on a Monday, in two-day months.

The months in which it begins and ends count as the calendar's, of which it has only a part.
"""

import numpy as np
import pytest
from pydantic import ValidationError

from city_data import BATTERY, LOSSLESS, at_random, district, seen
from citylearn_env import (
    Baselines,
    DatasetError,
    Districts,
    DistrictSettings,
    Tariff,
    measure,
    play,
)
from citylearn_env.controllers import foresight
from citylearn_env.data import columns
from citylearn_env.tariffs.rates import rates_of
from citylearn_env.tariffs.tariff_file import read_tariff

FLAT_WEEK = district(hours=168, batteries=(LOSSLESS,), load=np.ones_like, solar_kw=0)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(foresight, "cache_folder", lambda: tmp_path)


def idle(dataset, **tariff):
    return measure(Baselines(dataset, DistrictSettings(tariff=tariff)).play("no-battery"))


@pytest.mark.parametrize(
    ("period", "hours"),
    [
        ({"days": "weekdays", "hours": "16-21"}, 25),
        ({"days": "Sat-Mon"}, 72),
        ({"days": ["tues", "Thursday"], "hours": ["7:00-9:00", "5pm to 6pm"]}, 6),
        ({"hours": "22:30–06:00"}, 7 * 7.5),
        ({"hours": "16:00-20:59"}, 35),
        ({"months": "Dec-Feb"}, 96),
        ({"months": [1, 4], "days": "weekend"}, 24),
        ({"months": 12}, 0),
    ],
)
def test_a_period_prices_the_hours_that_it_names(period, hours):
    figures = idle(FLAT_WEEK, import_price=0, periods=[period | {"import_price": 1}])
    assert figures["total_cost"] == pytest.approx(hours)


def test_a_later_period_wins_and_other_hours_keep_the_datasets_price():
    periods = [{"hours": "0-2", "import_price": 1}, {"hours": "1:30-2", "import_price": 3}]
    day = 1.5 * 1 + 0.5 * 3 + 5 * 0.5 + 17 * 0.2
    assert idle(FLAT_WEEK, periods=periods)["total_cost"] == pytest.approx(7 * day)


def test_price_forecasts_and_rates_follow_the_calendar_past_the_last_row():
    tariff = Tariff(import_price=1, periods=[{"days": "tue", "import_price": 2}])
    districts = Districts(FLAT_WEEK, 1, DistrictSettings(tariff=tariff, window_hours=None))
    districts.reset([0])
    for _ in range(18):
        assert seen(districts, f"{columns.PRICE}_predicted_1") == 1
        districts.step(np.zeros((1, 1, 1)))
    assert seen(districts, f"{columns.PRICE}_predicted_1") == 2
    assert list(districts.rates.buy[168:, 0]) == [1] * 24 + [2] * 24 + [1]


def spiky(clock):
    """1 kW, but 9 kW from 18:00 to 18:15 and 5 kW from 3:00 to 3:15."""
    first_quarter = np.arange(len(clock)) % 4 == 0
    return (1 + first_quarter * (8 * (clock == 18) + 4 * (clock == 3))) / 4


SPIKY = district(hours=96, batteries=(LOSSLESS,), load=spiky, solar_kw=3, per_hour=4)
SHARES = 2 / 31 + 1  # of January, and all of the second month
NIGHT_CHARGE = {"demand_charge": 10, "periods": [{"hours": "0-6", "demand_charge": 2}]}


def test_the_bill_is_energy_less_exports_plus_each_months_quarter_hour_peaks():
    figures = idle(SPIKY, import_price=0.25, export_price=0.1, **NIGHT_CHARGE)
    expected = {
        "import_kwh": 4 * 23,
        "export_kwh": 4 * 8,
        "import_cost": 23,
        "export_earnings": 3.2,
        "demand_charges": SHARES * (10 * 9 + 2 * 5),
        "total_cost": 23 - 3.2 + SHARES * 100,
        "saving": 0,
        "peak_kw": 9,
    }
    assert {key: figures[key] for key in expected} == pytest.approx(expected)


def test_the_plan_shaves_every_charged_peak_by_the_batterys_power():
    baselines = Baselines(SPIKY, DistrictSettings(tariff={"import_price": 0} | NIGHT_CHARGE))
    figures = measure(baselines.play("lp"))
    # In the first night the battery starts empty: 3 hours at p kW store the (5 - p) / 4 kWh.
    assert figures["demand_charges"] == pytest.approx(
        SHARES * 10 * 4 + 2 / 31 * 2 * 17 / 13, rel=1e-4
    )
    assert baselines.plan.total_cost == pytest.approx(figures["total_cost"], rel=1e-4)
    assert (figures["peak_kw"], figures["no_battery_peak_kw"]) == pytest.approx((4, 9), rel=1e-4)


def test_an_episode_pays_its_share_of_the_month_also_after_it_is_restored():
    settings = DistrictSettings(tariff={"import_price": 0, "demand_charge": 31}, window_hours=24)
    dataset = district(hours=47, batteries=(LOSSLESS,), load=lambda clock: 1 + clock, solar_kw=0)
    first, second = Districts(dataset, 1, settings), Districts(dataset, 1, settings)
    first.reset([1])
    assert first.rows[0] > 0
    second.load_state_dict(first.state_dict())
    for each in (first, second):
        paid = 0.0
        while not each.done[0]:
            each.step(np.zeros((1, 1, 1)))
            paid += each.flows["bill"].item()
        assert paid == pytest.approx(24)  # one day of 31, on a peak of 24 kW


@pytest.mark.parametrize("split", ["train", "test"])
def test_the_bound_of_a_split_is_what_its_plan_costs(split):
    settings = DistrictSettings(tariff=NIGHT_CHARGE, held_out_weeks=[2])
    baselines = Baselines(district(hours=400, batteries=(LOSSLESS,)), settings, split)
    assert baselines.plan.total_cost == pytest.approx(
        measure(baselines.play("lp"))["total_cost"], rel=1e-4
    )


def test_the_months_peaks_are_kept_until_it_ends():
    districts = Districts(SPIKY, 1, DistrictSettings(tariff=NIGHT_CHARGE, window_hours=None))
    districts.reset([0])
    for _ in range(48 * 4 - 1):
        districts.step(np.zeros((1, 1, 1)))
    assert districts.month_peak_kw().tolist() == [[[9, 5]]]
    districts.step(np.zeros((1, 1, 1)))
    assert not districts.month_peak_kw().any()


@pytest.mark.parametrize("per_hour", [2, 4])
def test_short_steps_match_citylearn(per_hour):
    pytest.importorskip("citylearn")
    dataset = district(
        hours=24, batteries=(BATTERY | {"loss_coefficient": 0.01},), per_hour=per_hour
    )
    fast, real = (
        play(dataset, DistrictSettings(engine=engine, delay=True), at_random)
        for engine in ("fast", "citylearn")
    )
    for name in ("net", "solar", "soc", "bill"):
        np.testing.assert_allclose(fast.flows[name], real.flows[name], atol=1e-5)
    np.testing.assert_allclose(fast.districts.metered(), real.districts.metered(), atol=1e-6)


def test_a_days_return_does_not_depend_on_the_step():
    settings = DistrictSettings(reward={"daily_peak": 1})
    returns = [
        Baselines(district(load=lambda clock, n=n: (1 + clock) / n, per_hour=n), settings)
        .play("no-battery")
        .rewards.sum()
        for n in (1, 4)
    ]
    assert returns[0] == pytest.approx(returns[1], rel=1e-5)


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ({"hours": [16, 21]}, "'16' is not a span"),
        ({"hours": "4-9pm"}, "not a span"),
        ({"hours": "16-25"}, "not a span"),
        ({"days": "1-5"}, "Write days like"),
        ({"months": "summer"}, "Write months like"),
        ({"import_price": None}, "give the period"),
    ],
)
def test_a_period_that_is_unclear_is_refused(period, message):
    with pytest.raises(ValidationError, match=message):
        Tariff(periods=[{"import_price": 1} | period])


def test_hours_with_no_price_at_all_are_refused():
    tariff = Tariff(periods=[{"hours": "7-23", "import_price": 1}])
    with pytest.raises(DatasetError, match="no import price"):
        rates_of(FLAT_WEEK.with_price_forecasts(lambda _: np.zeros((169, 1))), tariff)


FILES = {
    "tariff.yaml": "import_price: 0.2\nperiods:\n"
    "- {days: mon-fri, hours: 16:00-21:00, import_price: 0.5, demand_charge: 3}",
    "tariff.csv": "Days;Hours;Import price (ct/kWh);Demand charge (€/kW)\n;;20,0;\n"
    "mon-fri;16:00-21:00;50,0;3\n",
}


@pytest.mark.parametrize("name", FILES)
def test_a_tariff_file_is_read_and_a_fault_in_it_is_placed(tmp_path, name):
    (path := tmp_path / name).write_text(FILES[name], "cp1252")
    figures = idle(FLAT_WEEK, **read_tariff(path).model_dump())
    assert figures["total_cost"] == pytest.approx(168 * 0.2 + 25 * 0.3 + 3 * (2 / 31 + 2))
    path.write_text(FILES[name].replace("mon-", "mob-"))
    with pytest.raises(DatasetError, match=r"(period 1|line 3): 'mob-fri' can't be read"):
        read_tariff(path)
    path.write_text(FILES[name].replace("ours", "uors"))
    with pytest.raises(DatasetError, match="Did you mean 'hours'"):
        read_tariff(path)
