"""Bills, metrics and baselines, on days simple enough to work out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from city_data import BATTERY, LOSSLESS, at_random, district
from citylearn_env import BASELINES, Baselines, DistrictSettings, measure, play
from citylearn_env.controllers import foresight

# 1 kW all day, with 4 kW of PV for four hours: 15 kWh at 0.2 and 5 at 0.5, and 12 exported.
DAY = district(hours=24, batteries=(LOSSLESS,), load=np.ones_like)
NOISY = district(batteries=(BATTERY | {"depth_of_discharge": 0.8, "loss_coefficient": 0.01}, None))
IDLE_BILL = 15 * 0.2 + 5 * 0.5


@pytest.fixture(autouse=True, scope="module")
def _own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(foresight, "cache_folder", lambda: folder)
        yield


def figures(name, dataset=DAY, **options):
    return measure(Baselines(dataset, DistrictSettings(**options)).play(name))


def test_the_plain_metrics():
    idle = figures("no-battery")
    assert idle["total_cost"] == pytest.approx(IDLE_BILL)
    assert idle["consumption_over_generation"] == pytest.approx(24 / 16)
    assert idle["load_factor"] == pytest.approx(20 / 24)
    assert idle["comfort_score"] is None


@pytest.mark.parametrize(
    ("tariff", "bill"),
    [
        ({"import_price": 0.3}, 20 * 0.3),
        ({"import_price": [1] + [0] * 23}, 1),
        ({"export_price": 0.1}, IDLE_BILL - 12 * 0.1),
        ({"demand_charge": 7}, IDLE_BILL + 7 / 31),
        ({"carbon_tax": 2}, IDLE_BILL + 2 * (20 * 0.1 + (276 - 46) / 100)),
    ],
)
def test_the_bill_and_the_reward_follow_the_tariff(tariff, bill):
    idle = figures("no-battery", tariff=tariff, reward={"type": "local"})
    assert idle["total_cost"] == pytest.approx(bill)
    assert idle["return"] == pytest.approx(-bill)


def test_a_demand_charge_is_paid_on_each_months_peak():
    tariff = {"import_price": 0, "demand_charge": 2}
    flows = play(NOISY, DistrictSettings(tariff=tariff), at_random).flows
    peaks = 2 / 31 * flows["net"][:48].max(0) + 1 / 28 * flows["net"][48:].max(0)
    np.testing.assert_allclose(flows["bill"].sum(0), 2 * peaks)


def test_self_consumption_covers_the_evening_from_the_noon_surplus():
    assert figures("self-consumption")["total_cost"] == pytest.approx(10 * 0.2, abs=1e-5)
    assert figures("self-consumption", delay=True)["total_cost"] > 10 * 0.2 + 0.1


@pytest.mark.parametrize(
    ("prices", "charging", "discharging"),
    [
        (None, range(10, 16), range(16, 21)),
        (0.3, range(10, 16), range(16, 21)),
        ([0.1] * 7 + [0.4] * 17, range(1, 7), range(7, 24)),
    ],
)
def test_time_of_use_follows_the_prices(prices, charging, discharging):
    baselines = Baselines(DAY, DistrictSettings(tariff={"import_price": prices}))
    actions = baselines.play("time-of-use").actions.ravel()
    assert list(np.flatnonzero(actions > 0)) == list(charging)
    assert list(np.flatnonzero(actions < 0)) == list(discharging)


def test_the_plan_flattens_a_peak_when_peaks_cost():
    spike = district(hours=24, batteries=(LOSSLESS,), load=lambda hour: 6 * (hour == 5), solar_kw=0)
    baselines = Baselines(spike, DistrictSettings(tariff={"demand_charge": 10}))
    assert baselines.plan.total_cost == pytest.approx(6 * 0.2 + 10 / 31)
    assert measure(baselines.play("lp"))["total_cost"] == pytest.approx(baselines.plan.total_cost)


@settings(max_examples=15)
@given(*(st.sampled_from([0, 0.05, 0.3, 4]) for _ in range(3)))
def test_no_controller_beats_the_bound(export_price, demand_charge, carbon_tax):
    tariff = {
        "export_price": export_price,
        "demand_charge": demand_charge,
        "carbon_tax": carbon_tax,
    }
    baselines = Baselines(NOISY, options := DistrictSettings(tariff=tariff))
    for rollout in [*map(baselines.play, BASELINES), play(NOISY, options, at_random)]:
        assert rollout.flows["bill"].sum() >= baselines.plan.total_cost - 1e-4


def test_a_plan_is_solved_once_and_a_damaged_copy_again(monkeypatch):
    cost = Baselines(DAY, DistrictSettings()).plan.total_cost
    with monkeypatch.context() as patch:
        patch.setattr(foresight, "linprog", lambda *_, **__: pytest.fail("solved twice"))
        assert Baselines(DAY, DistrictSettings()).plan.total_cost == cost
    for path in foresight.cache_folder().rglob("*.npy"):
        path.write_bytes(b"torn")
    assert Baselines(DAY, DistrictSettings()).plan.total_cost == cost


def test_time_of_use_follows_each_days_own_prices_under_a_tariff_with_periods():
    peak = {"days": "weekdays", "hours": "7-9", "import_price": 0.6}
    tariff = {"import_price": 0.2, "periods": [peak]}
    week = district(hours=168, batteries=(LOSSLESS,))
    actions = Baselines(week, DistrictSettings(tariff=tariff)).play("time-of-use").actions
    by_day = actions.reshape(7, 24)
    assert [list(np.flatnonzero(day < 0)) for day in by_day] == [[7, 8]] * 5 + [[]] * 2
    assert not by_day[5:].any()
