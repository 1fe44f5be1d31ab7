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
    import_meters,
    load_dataset,
    play,
)
from citylearn_env.data import columns
from citylearn_env.importer import ImportOptions
from citylearn_env.importer.latest import read_latest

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
    dataset, _ = imported(tmp_path, SAME_READINGS[style], step_minutes=60)
    flows = idle_flows(dataset)[:, 0]
    np.testing.assert_allclose([flows["demand"], flows["solar"]], [LOAD, SOLAR], rtol=1e-6)
    assert list(flows["hour"]) == list(HOURS.hour + 1)
    assert list(dataset.local_times()[:-1]) == list(HOURS)
    assert dataset.buildings[0].series["day_type"][0] == 4  # a Thursday


@settings(max_examples=8)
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
    np.testing.assert_allclose(load, energy, rtol=1e-6)
    assert list(dataset.local_times()[:-1]) == list(times[:-1].tz_localize(None))


def test_meters_are_cut_to_their_common_hours_and_joined_with_the_rest(tmp_path):
    dataset, notes = imported(
        tmp_path,
        others={"shed": METER[10:].assign(quality="good")},
        prices=pd.DataFrame({"time": HOURS, "Price (EUR/MWh)": 10 * np.arange(72)}),
        carbon=pd.DataFrame({"time": HOURS, "carbon_g_per_kwh": 250}),
        weather=pd.DataFrame({"time": HOURS, "Temperature (°C)": np.arange(72) / 2}),
    )
    first = dataset.buildings[1].series.iloc[0]
    assert dataset.steps == 62
    assert [first[columns.PRICE], first[columns.CARBON]] == [0.1, 0.25]
    assert first["outdoor_dry_bulb_temperature"] == 5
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
        ({"prices": pd.DataFrame({"time": HOURS, "price": 60})}, "price_per_mwh=price"),
        ({"weather": pd.DataFrame({"time": HOURS, "temperature": 70})}, "in °F"),
        ({"meter": METER.assign(load=800 * LOAD).drop(columns="load_kwh")}, "'load' has no unit"),
        (
            {"meter": METER.rename(columns={"load_kwh": "import_kwh"})},
            "import and PV but no export",
        ),
        ({"batteries": "building,capacity,power\nhome,13500,5000"}, "has no unit"),
        ({"batteries": BATTERIES.replace("efficiency", "efficency")}, "mean 'efficiency'"),
        ({"where": ["area=DK1"]}, "no file has the heading 'area'"),
        ({"timezone": "Mars"}, "'Mars' is not known"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(tmp_path, options, message):
    with pytest.raises(DatasetError, match=message):
        imported(tmp_path, **options)
    assert not any(path.is_dir() for path in tmp_path.iterdir())


@pytest.mark.parametrize(
    "table",
    [
        "Building,Capacity (Wh),Power (W)\nhome,10000,5000",
        "building,capacity,power,efficiency\n,[Wh],kW,%\nhome,10000,5,90\nTotal,10000,5,90",
        "building,capacity,power\nhome,10 kWh,5000 W",
    ],
)
def test_a_batterys_units_may_be_written_anywhere(tmp_path, table):
    battery = imported(tmp_path, batteries=table)[0].buildings[0].schema.electrical_storage
    assert [battery.attributes[key] for key in ("capacity", "nominal_power")] == [10, 5]


def test_a_dataset_is_replaced_only_by_force_and_other_files_are_kept(tmp_path):
    dataset, _ = imported(tmp_path, others={"shed": METER})
    (notes := tmp_path / "out" / "notes.txt").write_text("mine")
    with pytest.raises(DatasetError, match=r"already exists.*--force"):
        imported(tmp_path, METER[:60])
    with pytest.raises(DatasetError, match="is short"):
        imported(tmp_path, METER[:9], force=True)
    assert load_dataset(tmp_path / "out").digest == dataset.digest
    assert imported(tmp_path, METER[:60], force=True)[0].steps == 60
    assert notes.read_text() == "mine"
    assert not (tmp_path / "out" / "building_2.csv").exists()
    files = [tmp_path / "home.csv"], tmp_path / "batteries.csv", tmp_path
    with pytest.raises(DatasetError, match="would replace it"):
        import_meters(*files, weather=tmp_path / "weather.csv", force=True)


def test_a_finer_meter_keeps_its_peak_beside_an_hourly_one(tmp_path):
    fine = (QUARTERS / 4).reset_index()
    fine.loc[9, "load_kwh"] = 3
    dataset, _ = imported(tmp_path, others={"shed": fine})
    hourly, own = (each.series[columns.LOAD][:-1] for each in dataset.buildings)
    assert (own.max(), hourly.sum()) == pytest.approx((3, LOAD.sum()))


def test_forecasts_hold_only_published_prices_and_past_weather(tmp_path):
    rising = np.arange(72.0)
    dataset, _ = imported(
        tmp_path,
        prices=pd.DataFrame({"time": HOURS, "price": rising / 100}),
        weather=pd.DataFrame({"time": HOURS, "humidity": rising}),
    )
    series = dataset.buildings[0].series
    prices = 100 * series[list(columns.with_forecasts(columns.PRICE))]
    assert list(prices.iloc[24 + 15]) == pytest.approx([39, 45, 27, 39])  # tomorrow's are not out
    assert list(prices.iloc[24 + 16]) == pytest.approx([40, 46, 52, 64])
    humidity = series[list(columns.with_forecasts(columns.WEATHER[1]))]
    assert list(humidity.iloc[40]) == [40, 22, 28, 16]


def latest(folder, dataset, meter, prices=None, **options):
    meter.to_csv(folder / "home.csv", index=False)
    if prices is not None:
        prices.to_csv(folder / "coming.csv", index=False)
    coming = None if prices is None else folder / "coming.csv"
    return read_latest(dataset, [folder / "home.csv"], coming, ImportOptions(**options))


def test_readings_are_read_with_the_zone_and_options_of_the_import(tmp_path):
    meter = stamped("%FT%RZ").rename(columns={"load_kwh": "Køb"})
    prices = pd.DataFrame({"time": HOURS + pd.Timedelta("1h"), "spot": 60, "area": "A"})
    prices = pd.concat([prices, prices.assign(spot=90, area="B")]).rename(columns={"time": "start"})
    dataset, _ = imported(
        tmp_path,
        meter,
        prices=prices,
        timezone="Europe/Berlin",
        columns=["load_wh=Køb", "price_per_mwh=spot"],
        where=["area=B"],
    )
    assert str(latest(tmp_path, dataset, meter).times[0]) == "2024-02-01 01:00:00"
    # The prices end before the coming day does, so its last hours repeat those of the day before.
    readings = latest(tmp_path, dataset, meter[:60], prices)
    np.testing.assert_allclose(readings.load_kw["home"], LOAD[:60] / 1000)
    np.testing.assert_allclose(readings.prices[columns.PRICE], [0.09] * 24)


def test_times_that_were_seen_to_end_their_intervals_are_remembered(tmp_path):
    ends = (QUARTERS / 4).shift(freq="15min").reset_index()
    dataset, _ = imported(tmp_path, ends)
    assert dataset.local_times()[0] == latest(tmp_path, dataset, ends[:-7]).times[0] == HOURS[0]


def test_readings_of_import_and_export_are_a_net_load(tmp_path):
    grid = SAME_READINGS["grid meter"].drop(columns="solar_kwh")
    assert latest(tmp_path, imported(tmp_path)[0], grid).net_load_only == ("home",)


def test_readings_must_be_on_the_datasets_clock(tmp_path):
    local, _ = imported(tmp_path)
    with pytest.raises(DatasetError, match="records no time zone"):
        latest(tmp_path, local, stamped("%FT%RZ"))
    in_utc, _ = imported(tmp_path, stamped("%FT%RZ"), force=True)
    assert not in_utc.schema.metering.has_local_clock
    with pytest.raises(DatasetError, match="Import it again"):
        latest(tmp_path, in_utc, METER)
