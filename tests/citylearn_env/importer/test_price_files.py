"""Markets' price files, each on its own clock. In all, 18:00 to 20:00 local time is expensive."""

import numpy as np
import pandas as pd
import pytest

from citylearn_env import DatasetError
from citylearn_env.importer import ImportOptions
from citylearn_env.importer.assembly import read_meters

HOUR = pd.Timedelta(hours=1)
SYDNEY, BERLIN, CHICAGO = "Australia/Sydney", "Europe/Berlin", "America/Chicago"


def per_mwh(local):
    return np.where(local.hour.isin([18, 19]), 300.5, 50.5)


def aemo(t, price):
    ends = (t + HOUR).tz_convert("Etc/GMT-10").strftime("%Y/%m/%d %X")
    return {"REGION": "NSW1", "SETTLEMENTDATE": ends, "TOTALDEMAND": 7000.5, "RRP": price}


def utc_beside_local(t, price):
    in_utc = t.tz_convert("UTC").strftime("%F %X")
    return {"HourUTC": in_utc, "HourDK": t.strftime("%F %X"), "Price (EUR/MWh)": price}


def entsoe(t, price):
    start, end = ((t + k * HOUR).tz_convert(BERLIN).strftime("%d/%m/%Y %X") for k in (0, 1))
    return {"MTU (CET/CEST)": start + " - " + end, "Day-ahead Price (EUR/MWh)": price}


def ercot(t, price):
    ends = [f"{hour + 1:02}:00" for hour in t.hour]
    flags = np.where(t.tz_localize(None).duplicated(), "Y", "N")
    day = t.strftime("%m/%d/%Y")
    return {"DeliveryDate": day, "HourEnding": ends, "SettlementPointPrice": price, "DST": flags}


def ercot_by_quarters(t, price):
    hourly = pd.DataFrame(
        {"DeliveryDate": t.strftime("%m/%d/%Y"), "DeliveryHour": t.hour + 1, "LMP": price}
    )
    return hourly.merge(pd.DataFrame({"DeliveryInterval": [1, 2, 3, 4]}), how="cross")


def numbered_hours(t, price):
    return {"Fecha": t.date, "Hora": (t - t.normalize()) // HOUR + 1, "Precio (EUR/MWh)": price}


def abbreviations(t, price):
    return {"time": t.strftime("%F %R %Z"), "price_per_mwh": price}


def zone_column(t, price):
    return {"Time Stamp": t.strftime("%F %R"), "Time Zone": t.strftime("%Z"), "LMP": price}


def standard_time(t, price):
    return {"Start (CST)": t.tz_convert("Etc/GMT+6").strftime("%F %R"), "price_per_mwh": price}


@pytest.fixture
def read(tmp_path):
    def read(layout, zone, day, **options):
        """The price at each hour of the meter's two days, and what it should be."""
        market = pd.date_range(
            pd.Timestamp(day) - 24 * HOUR, pd.Timestamp(day) + 72 * HOUR, freq="h", tz=zone
        )[:-1]
        metered = market[24:72]
        meter = pd.DataFrame({"time": metered.strftime("%F %R"), "load_kwh": 1.0})
        meter.to_csv(tmp_path / "home.csv", index=False)
        pd.DataFrame(layout(market, per_mwh(market))).to_csv(tmp_path / "prices.csv", index=False)
        files = {"paths": [tmp_path / "home.csv"], "prices": tmp_path / "prices.csv"}
        table = read_meters(options=ImportOptions(**options), **files).tables["home"]
        return table["price"], per_mwh(metered) / 1000

    return read


@pytest.mark.parametrize(
    ("layout", "zone", "day"),
    [
        (aemo, SYDNEY, "2025-01-10"),
        (aemo, SYDNEY, "2025-04-05"),
        (utc_beside_local, BERLIN, "2025-10-25"),
        (utc_beside_local, "Europe/Helsinki", "2025-06-02"),
        (entsoe, "Europe/Helsinki", "2025-06-02"),
        (entsoe, BERLIN, "2025-10-25"),
        (ercot, CHICAGO, "2025-03-08"),
        (ercot, CHICAGO, "2025-11-01"),
        (ercot_by_quarters, CHICAGO, "2025-11-01"),
        (numbered_hours, "Europe/Madrid", "2025-03-29"),
        (numbered_hours, "Europe/Madrid", "2025-10-25"),
        (abbreviations, CHICAGO, "2025-11-01"),
        (abbreviations, "Asia/Shanghai", "2025-11-01"),
        (zone_column, CHICAGO, "2025-11-01"),
        (standard_time, CHICAGO, "2025-07-01"),
        (standard_time, CHICAGO, "2025-03-08"),
    ],
)
def test_a_files_own_clock_is_used(read, layout, zone, day):
    np.testing.assert_allclose(*read(layout, zone, day, timezone=zone))


@pytest.mark.parametrize(
    ("layout", "zone"), [(aemo, SYDNEY), (utc_beside_local, BERLIN), (entsoe, BERLIN)]
)
def test_with_no_zone_the_files_local_time_is_the_meters(read, layout, zone):
    np.testing.assert_allclose(*read(layout, zone, "2025-01-10"))


def test_a_fixed_offset_needs_the_zone(read):
    with pytest.raises(DatasetError, match="--timezone"):
        read(standard_time, CHICAGO, "2025-07-01")


def test_of_several_areas_one_must_be_chosen(read):
    def two_areas(t, price):
        one = pd.DataFrame(utc_beside_local(t, price))
        other = one.assign(**{"Price (EUR/MWh)": 7.5, "Price area": "DK1"})
        return pd.concat([other, one.assign(**{"Price area": "DK2"})])

    with pytest.raises(DatasetError, match=r"DK1, DK2. .* --where 'Price area=DK1'"):
        read(two_areas, BERLIN, "2025-06-02")
    with pytest.raises(DatasetError, match="no row has 'SE3'"):
        read(two_areas, BERLIN, "2025-06-02", where=["Price area=SE3"])
    np.testing.assert_allclose(*read(two_areas, BERLIN, "2025-06-02", where=["price_area=dk2"]))
