import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from city_data import at_random
from citylearn_env import (
    Baselines,
    DatasetError,
    DistrictSettings,
    columns,
    import_meters,
    load_dataset,
    play,
)

BATTERIES = "building,capacity_kwh,power_kw,efficiency\nhome,10,5,81%\n"
HOURS = pd.date_range("2024-02-01", periods=72, freq="h")
LOAD = 1 + np.arange(72) % 5 / 4
SOLAR = 3.0 * (HOURS.hour == 12)
METER = pd.DataFrame({"timestamp": HOURS, "load_kwh": LOAD, "solar_kwh": SOLAR})


def imported(folder, meter=METER, batteries=BATTERIES, others=(), **options):
    """Tables among the options become files."""

    def write(name, table):
        table.to_csv(path := folder / f"{name}.csv", index=False)
        return path

    (folder / "batteries.csv").write_text(batteries)
    meters = [write(name, table) for name, table in {"home": meter, **dict(others)}.items()]
    for name in options.keys() & {"prices", "weather", "carbon"}:
        options[name] = write(name, options[name])
    notes = import_meters(meters, folder / "batteries.csv", folder / "out", **options)
    return load_dataset(folder / "out"), "\n".join(notes)


def idle_flows(dataset):
    return Baselines(dataset, DistrictSettings()).play("no-battery").flows


def stamped(style, shift="0h"):
    return METER.assign(timestamp=(HOURS + pd.Timedelta(shift)).strftime(style))


QUARTERS = METER.set_index("timestamp").reindex(
    pd.date_range(HOURS[0], periods=288, freq="15min", name="timestamp"), method="ffill"
)
SAME_READINGS = {
    "clean": METER,
    "day first": stamped("%d.%m.%Y %H:%M"),
    "month first": stamped("%m/%d/%y %I:%M %p"),
    "words": stamped("%a, %d %b %Y %H:%M:%S"),
    "offsets": stamped("%Y-%m-%dT%H:%M+05:30"),
    "bare midnight": stamped("%F %R").replace(" 00:00", "", regex=True),
    "serial numbers": METER.assign(timestamp=45323 + np.arange(72) / 24),
    "two columns": stamped("%R").rename(columns={"timestamp": "Time"}).assign(Date=HOURS.date),
    "hours 1 to 24": METER.assign(timestamp=[f"{each:%F} {each.hour + 1}:00" for each in HOURS]),
    "newest first": METER[::-1],
    "quarters in kWh": (QUARTERS / 4).reset_index(),
    "quarters in W": (QUARTERS * 1000).set_axis(["Load (W)", "PV [W]"], axis=1).reset_index(),
    "grid meter": METER.drop(columns="load_kwh").assign(
        import_kwh=(LOAD - SOLAR).clip(0), export_kwh=(SOLAR - LOAD).clip(0)
    ),
}


@pytest.mark.parametrize("style", SAME_READINGS)
def test_the_same_readings_give_the_same_dataset(tmp_path, style):
    dataset, _ = imported(tmp_path, SAME_READINGS[style])
    flows = idle_flows(dataset)[:, 0]
    np.testing.assert_allclose([flows["demand"], flows["solar"]], [LOAD, SOLAR], rtol=1e-6)
    assert list(flows["hour"]) == list(HOURS.hour + 1)
    assert list(dataset.local_times()[:-1]) == list(HOURS)
    assert dataset.buildings[0].series["day_type"][0] == 4  # a Thursday


@settings(max_examples=20)
@given(
    change=st.sampled_from(
        [
            ("Europe/Berlin", "2024-03-30"),
            ("Europe/Berlin", "2024-10-26"),
            ("America/New_York", "2023-11-04"),
            ("Australia/Adelaide", "2024-04-06"),
        ]
    ),
    per_hour=st.sampled_from([1, 2, 4]),
    with_offsets=st.booleans(),
    at_end=st.booleans(),
    order=st.sampled_from([1, -1]),
)
def test_a_clock_change_loses_no_energy(change, per_hour, with_offsets, at_end, order):
    zone, day = change
    times = pd.date_range(day, periods=72 * per_hour + 1, freq=f"{60 // per_hour}min", tz=zone)
    energy = np.random.default_rng(0).uniform(0, 1, 72 * per_hour)
    stamps = (times[1:] if at_end else times[:-1]).strftime("%F %R%z" if with_offsets else "%F %R")
    meter = pd.DataFrame({"time": stamps, "load_kwh": energy})[::order]
    with tempfile.TemporaryDirectory() as folder:
        timezone = None if with_offsets else zone
        dataset, _ = imported(Path(folder), meter, timezone=timezone, stamped_at_end=at_end)
    load = dataset.buildings[0].series[columns.LOAD][:-1]
    np.testing.assert_allclose(load, energy.reshape(72, -1).sum(1), rtol=1e-6)
    assert list(dataset.local_times()[:-1]) == list(times[:-1:per_hour].tz_localize(None))


def test_meters_are_cut_to_their_common_hours_and_joined_with_the_rest(tmp_path):
    dataset, notes = imported(
        tmp_path,
        others={"shed": METER[10:].assign(quality="good")},
        prices=pd.DataFrame({"time": HOURS, "Price (EUR/MWh)": 10 * np.arange(72)}),
        carbon=pd.DataFrame({"time": HOURS, "carbon_g_per_kwh": 250}),
        weather=pd.DataFrame({"time": HOURS, "Temperature (°C)": np.arange(72)}),
    )
    first = dataset.buildings[1].series.iloc[0]
    assert dataset.steps == 62
    assert [first[columns.PRICE], first[columns.CARBON]] == [0.1, 0.25]
    assert first["outdoor_dry_bulb_temperature_predicted_1"] == 16
    for note in ("left out 10 hours", "'shed' has no battery", "ignored the column 'quality'"):
        assert note in notes


def test_a_battery_is_as_the_table_says_on_both_engines(tmp_path):
    pytest.importorskip("citylearn")
    dataset, _ = imported(tmp_path, others={"shed": METER})
    fast, real = (
        play(dataset, DistrictSettings(engine=engine), at_random).flows
        for engine in ("fast", "citylearn")
    )
    assert fast["soc"][0, 0] == pytest.approx(fast["battery"][0, 0] * 0.9 / 10)
    assert fast["soc"][0, 0] > 0
    np.testing.assert_allclose(fast["net"], real["net"], atol=1e-5)


SPRING = pd.date_range("2024-03-30", periods=72, freq="h", tz="Europe/Berlin").tz_localize(None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"meter": METER.drop(index=30)}, "line 32: there is a gap: 2024-02-02 07:00 follows"),
        (
            {"meter": pd.concat([METER[:1].assign(load_kwh=2), METER])},
            "line 3: 2024-02-01 00:00 comes twice",
        ),
        ({"meter": METER.assign(timestamp=SPRING)}, "--timezone"),
        ({"meter": METER.head(30)}, "short, with 30 whole hours"),
        ({"meter": METER[::2]}, "120 minutes apart"),
        ({"meter": METER.assign(timestamp="noon")}, "line 2: 'noon' can't be read"),
        ({"meter": METER.drop(columns="load_kwh")}, "'load_kwh' is missing"),
        ({"meter": METER.assign(load_kwh=LOAD.cumsum())}, "running total"),
        ({"meter": METER.assign(solar_kwh=-SOLAR)}, "as positive numbers"),
        ({"meter": QUARTERS.set_axis(["load", "pv"], axis=1).reset_index()}, "energy or power"),
        ({"others": {"shed": stamped("%F %RZ")}}, "no UTC offset"),
        ({"batteries": BATTERIES.replace("home", "hone")}, "Did you mean 'home'"),
        ({"batteries": BATTERIES + "Home,1,1,\n"}, "second battery"),
        ({"batteries": BATTERIES.replace("81%", "810")}, "not an efficiency"),
        ({"batteries": "building,power_kw\nhome,1"}, "'capacity_kwh' is missing"),
        ({"carbon": pd.DataFrame({"time": HOURS, "carbon": 250})}, "in grams"),
        ({"prices": pd.DataFrame({"time": HOURS[5:], "price": 1})}, "short of 5"),
        ({"timezone": "Mars"}, "'Mars' is not known"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(tmp_path, options, message):
    with pytest.raises(DatasetError, match=message):
        imported(tmp_path, **options)
    assert not any(path.is_dir() for path in tmp_path.iterdir())


def test_an_existing_dataset_is_never_overwritten(tmp_path):
    dataset, _ = imported(tmp_path)
    with pytest.raises(DatasetError, match="already exists"):
        imported(tmp_path, METER[:60])
    assert load_dataset(tmp_path / "out").digest == dataset.digest
