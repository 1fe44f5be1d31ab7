"""What a controller may know on a dataset imported from meters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from city_data import imported, seen
from citylearn_env import Baselines, Districts, DistrictSettings, play
from citylearn_env.controllers import rules
from citylearn_env.data import columns
from citylearn_env.data.known_ahead import PUBLICATION_MINUTE

SUN = columns.WEATHER[3]
MEASURED = [columns.LOAD, columns.SOLAR, SUN, columns.CARBON]
TAXED = {"carbon_tax": 1, "demand_charge": 2, "periods": [{"hours": "3-4", "import_price": 0.1}]}


def with_series(dataset, series, **schema):
    buildings = (replace(dataset.buildings[0], series=series),)
    return replace(dataset, buildings=buildings, schema=dataset.schema.model_copy(update=schema))


def as_released(dataset, changed_from=None):
    """Random data, stored as import format 2 stored it: its forecasts are what then happened."""
    series, names = dataset.buildings[0].series.copy(), [*MEASURED, columns.PRICE]
    series[names] = np.random.default_rng(0).uniform(0.1, 1, (len(series), len(names)))
    if changed_from is not None:
        days_out = 1 + (60 * (changed_from % 24) >= PUBLICATION_MINUTE)
        series.loc[changed_from:, MEASURED] *= 3
        series.loc[24 * (changed_from // 24 + days_out) :, columns.PRICE] *= 9
    for name in (SUN, columns.PRICE):
        for ending, hours in columns.FORECAST_HOURS.items():
            series[f"{name}_{ending}"] = series[name].shift(-hours).ffill()
    return with_series(dataset, series, import_format=2)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    times = pd.date_range("2025-06-02", periods=96, freq="h")
    pd.DataFrame({"time": times, "direct": times.hour}).to_csv(folder / "sun.csv", index=False)
    return imported(folder, times, 1.0 + times.hour, weather=folder / "sun.csv")


@pytest.mark.parametrize(("delay", "loads"), [(None, [0, 1]), (True, [0, 1]), (False, [1, 2])])
def test_readings_are_a_step_late_unless_the_user_says_otherwise(home, delay, loads):
    districts = Districts(home, 1, DistrictSettings(delay=delay), "all")
    districts.reset([0])
    first = seen(districts, columns.LOAD).item()
    districts.step(np.zeros((1, 1, 1)))
    assert [first, seen(districts, columns.LOAD).item()] == loads


@pytest.mark.parametrize("tariff", [{}, TAXED])
@pytest.mark.parametrize("now", [0, 34, 42])
def test_nothing_unknown_at_a_step_changes_what_is_observed_or_done_then(home, now, tariff):
    settings = DistrictSettings(tariff=tariff, also_observe=["forecast"])

    def history(dataset):
        shown = []

        def watch(districts):
            act = rules.time_of_use(districts)
            return lambda observation: shown.append(observation.copy()) or act(observation)

        actions = play(dataset, settings, watch).actions
        return np.column_stack([np.concatenate(shown)[:, 0], actions[:, 0]])

    ours, theirs = history(as_released(home)), history(as_released(home, now))
    np.testing.assert_array_equal(ours[: now + 1], theirs[: now + 1])
    assert (ours[now + 1] != theirs[now + 1]).any()


@pytest.mark.parametrize(("heading", "is_foreseen"), [("RRP", False), ("Price (AUD/MWh)", True)])
def test_a_spike_in_real_time_prices_is_not_foreseen(tmp_path, heading, is_foreseen):
    times, spike = pd.date_range("2025-06-02", periods=72, freq="h"), 58

    def history(top):
        (folder := tmp_path / str(top)).mkdir()
        prices = np.where(np.arange(72) == spike, top, 50.0)
        pd.DataFrame({"time": times, heading: prices}).to_csv(folder / "spot.csv", index=False)
        dataset = imported(folder, times, 1.0 + times.hour, prices=folder / "spot.csv")
        played = map(Baselines(dataset, DistrictSettings()).play, ("mpc", "time-of-use"))
        forecasts = dataset.buildings[0].series.filter(like=columns.PRICE)
        return [np.array(each[:spike]) for each in (*(p.actions for p in played), forecasts)]

    differs = [
        (calm != spiked).any() for calm, spiked in zip(history(50), history(900), strict=True)
    ]
    assert differs == [is_foreseen] * 3


def test_the_citylearn_engine_shows_the_same_late_readings(home):
    pytest.importorskip("citylearn")
    fast, real = (
        Districts(as_released(home), 1, DistrictSettings(engine=engine), "all")
        for engine in ("fast", "citylearn")
    )
    for act in (lambda each: each.reset([0]), lambda each: each.step(np.zeros((1, 1, 1)))):
        act(fast), act(real)
        for name in (*MEASURED, f"{SUN}_predicted_1"):
            assert seen(real, name) == pytest.approx(seen(fast, name), abs=1e-6)


def test_a_tariff_by_the_hour_needs_the_local_clock(home):
    metering = home.schema.metering.model_copy(update={"has_local_clock": False})
    in_utc = with_series(home, home.buildings[0].series, metering=metering)

    def bill(**tariff):
        return Baselines(in_utc, DistrictSettings(tariff=tariff)).play("no-battery").flows["bill"]

    assert bill(periods=[{"months": "jun", "import_price": 1}]).sum() == 4 * 300
    for tariff in (TAXED, {"import_price": [*range(24)]}):
        with pytest.raises(ValueError, match="--timezone"):
            bill(**tariff)
