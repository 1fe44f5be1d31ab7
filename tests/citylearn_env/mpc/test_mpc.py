"""Model-predictive control: what it may know, and days simple enough to work out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from city_data import BATTERY, LOSSLESS, PHASE_1, district, edit_schema, public, write_district
from citylearn_env import (
    Baselines,
    DatasetError,
    Districts,
    DistrictSettings,
    load_dataset,
    measure,
    play,
)
from citylearn_env.controllers import rules
from citylearn_env.data import columns
from citylearn_env.mpc.forecast import net_load_quantiles, scenarios
from citylearn_env.mpc.planner import MPC_ACTION, OBSERVATIONS

NOISY = district(hours=400, batteries=(BATTERY | {"depth_of_discharge": 0.8}, BATTERY, None))
EVERY_CHARGE = {"export_price": 0.05, "demand_charge": 3, "carbon_tax": 0.5}


def mpc(dataset, split="all", **settings):
    return Baselines(dataset, DistrictSettings(**settings), split).play("mpc")


def scrambled(dataset, rows, names=(columns.LOAD, columns.SOLAR)):
    def changed(building):
        series = building.series.astype(dict.fromkeys(names, float))
        shape = series.loc[rows, list(names)].shape
        series.loc[rows, list(names)] = np.random.default_rng(1).uniform(0, 9, shape)
        return replace(building, series=series)

    return replace(dataset, buildings=tuple(map(changed, dataset.buildings)))


@pytest.mark.parametrize(
    ("delay", "inverter"), [(False, "fixed-power"), (True, "fixed-power"), (True, "grid-following")]
)
@pytest.mark.parametrize("now", [1, 30, 250])
def test_it_acts_on_no_reading_that_observations_have_not_shown(now, delay, inverter):
    settings = {"delay": delay, "tariff": EVERY_CHARGE, "also_observe": ["forecast"]}
    settings["inverter"] = inverter
    unseen = scrambled(NOISY, slice(now + 1 - delay, None))
    unseen = scrambled(unseen, slice(now + 1, None), [columns.CARBON])
    ours, theirs = mpc(NOISY, **settings), mpc(unseen, **settings)
    np.testing.assert_array_equal(ours.actions[: now + 1], theirs.actions[: now + 1])
    assert (ours.actions[now + 1 : now + 25] != theirs.actions[now + 1 : now + 25]).any()


@pytest.mark.parametrize("delay", [False, True])
def test_each_action_follows_from_the_observations_so_far(delay):
    """The readings are copied out of the observations, into a dataset that has no others."""
    settings, shown = DistrictSettings(delay=delay), []

    def watched(districts):
        act, at = rules.model_predictive(districts), districts.observation_names.index
        meters = [at(columns.LOAD), at(columns.SOLAR)]
        return lambda seen: shown.append(seen[0][:, meters]) or act(seen)

    actions = play(NOISY, settings, watched).actions
    copy = scrambled(NOISY, slice(None))
    for building, readings in zip(copy.buildings, np.stack(shown[delay:200], 1), strict=True):
        in_files_units = readings.astype(float) * [1, 1000 / 4]
        building.series.loc[: len(readings) - 1, [columns.LOAD, columns.SOLAR]] = in_files_units
    np.testing.assert_array_equal(mpc(copy, delay=delay).actions[:200], actions[:200])


def test_a_policy_observes_the_very_action_that_it_takes():
    def obey(districts):
        assert districts.observation_names[-len(OBSERVATIONS) :] == list(OBSERVATIONS)
        return lambda seen: seen[..., [districts.observation_names.index(MPC_ACTION)]]

    options = {"delay": True, "tariff": EVERY_CHARGE}
    settings = DistrictSettings(also_observe=["forecast", "district_peak"], **options)
    np.testing.assert_array_equal(
        play(NOISY, settings, obey).actions, mpc(NOISY, **options).actions
    )


def test_training_recalls_no_held_out_week_but_a_test_recalls_what_came_before():
    other = scrambled(NOISY, slice(168, 335))
    same = [mpc(each, "train", held_out_weeks=[2], delay=True).actions for each in (NOISY, other)]
    np.testing.assert_array_equal(*same)
    after = [mpc(each, "test", held_out_weeks=[3], delay=True).actions for each in (NOISY, other)]
    assert (after[0] != after[1]).any()


def test_districts_that_observe_the_forecast_continue_exactly():
    settings = DistrictSettings(also_observe=["forecast"], tariff=EVERY_CHARGE)
    first, second = Districts(NOISY, 2, settings), Districts(NOISY, 2, settings)
    first.reset([1, 2])
    first.step(np.full((2, 3, 1), 0.7))
    second.load_state_dict(first.state_dict())
    for each in (first, second):
        each.step(np.full((2, 3, 1), -0.1))
    np.testing.assert_array_equal(first.observation, second.observation)


def test_a_repeating_day_is_forecast_exactly_with_its_short_peaks():
    load = np.tile(np.where(np.arange(96) == 41, 4.0, 1.0), 9)
    leads, spans = np.array([1, 9, 10]), np.array([1, 4, 1])
    drawn = scenarios(load, 0 * load + 0.5, load < 0, 8 * 96 + 31, leads, spans, 96)
    quantiles = net_load_quantiles(*drawn, np.array([0.1, 0.5, 0.95]))
    np.testing.assert_allclose(quantiles, [[0.5] * 3, [0.5, 0.5, 3.5], [3.5] * 3])


@pytest.mark.parametrize("delay", [False, True])
@pytest.mark.parametrize(
    ("tariff", "bill"),
    [
        ({}, 24 * 0.2),  # the dear hours are bought early
        ({"import_price": [-0.1] * 2 + [0.3] * 22}, -12 * 0.1 + 12 * 0.3),
        ({"import_price": 0.2, "export_price": [0] * 18 + [0.9] + [0] * 5}, 28 * 0.2 - 4 * 0.9),
    ],
)
def test_it_finds_the_cheapest_day_when_days_repeat(tariff, bill, delay):
    dataset = district(hours=96, batteries=(LOSSLESS,), load=np.ones_like, solar_kw=0)
    flows = mpc(dataset, tariff=tariff, delay=delay).flows
    assert flows["bill"][48:72].sum() == pytest.approx(bill, abs=0.1)


def test_it_leaves_alone_a_battery_that_can_only_lose():
    dataset = district(batteries=(BATTERY,), solar_kw=0)
    assert not mpc(dataset, tariff={"import_price": 0.3}, delay=True).actions.any()


def test_it_shaves_a_daily_spike_under_a_demand_charge():
    spiky = district(hours=96, batteries=(LOSSLESS,), load=lambda h: 1 + 4 * (h == 18), solar_kw=0)
    net = mpc(spiky, tariff={"import_price": 0.2, "demand_charge": 10}, delay=True).flows["net"]
    assert net[48:].max() < 1.6  # the second month; 28 kWh a day can't go under 1.17


def test_only_a_grid_following_inverter_shaves_a_spike_that_no_forecast_expects():
    """A spike at noon empties the battery, which must recharge gently for the daily one."""

    def load(hour):
        return 1 + 4 * (hour == 18) + 4 * (np.arange(len(hour)) == 4 * 24 + 12)

    spiky = district(hours=144, batteries=(LOSSLESS,), load=load, solar_kw=0)
    settings = {"tariff": {"import_price": 0.2, "demand_charge": 10}, "delay": True}
    assert mpc(spiky, **settings).flows["net"][96:].max() >= 5
    assert mpc(spiky, inverter="grid-following", **settings).flows["net"][96:].max() < 2


def test_it_makes_do_with_the_net_meter_but_not_with_less(tmp_path):
    folder = edit_schema(write_district(tmp_path), f"observations/{columns.SOLAR}/active", False)
    dataset = load_dataset(folder)
    ours, theirs = mpc(dataset), mpc(scrambled(dataset, slice(40, None)))
    np.testing.assert_array_equal(ours.actions[:41], theirs.actions[:41])
    assert measure(ours)["cost_total"] < 0.9
    edit_schema(folder, "buildings/B2/inactive_observations", [columns.NET])
    with pytest.raises(DatasetError, match=r"mpc needs the observations .* for B2"):
        mpc(load_dataset(folder))


def test_its_known_score_with_late_readings():
    held_out = mpc(public(PHASE_1), "test", delay=True, held_out_weeks=range(4, 53, 4))
    assert measure(held_out)["cost_total"] == pytest.approx(0.7036, abs=1e-3)
