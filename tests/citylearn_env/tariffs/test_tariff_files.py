"""Tariffs as people type them."""

import pytest

from citylearn_env import DatasetError, Tariff
from citylearn_env.tariffs.tariff_file import read_tariff

HEADER = "name,hours,import_price,demand_charge\n"


def read(folder, text):
    path = folder / ("tariff.yaml" if ": " in text else "tariff.csv")
    path.write_text(text, "utf-8")
    return read_tariff(path)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "day,6-22,$0.22,$9/kW\nnight,22-6,$0.12,-",
        HEADER + "day,6-22,22c,9\nnight,22-6,120 EUR/MWh,",
        HEADER + ",,ct/kWh,€/kW/month\nday,6-22,22,9\nnight,22-6,12,",
        HEADER + "day,6-22,0.22,9\nnight,22-6,0.12,\nTotal,,0.34,9\n* with tax",
        "From;To;Rate (¢/kWh);Demand charge\n6;22;22,0;9\n22;6;12,0;",
        "periods:\n- {hours: 6-22, import_price: $0.22, demand_charge: 9}\n"
        "- {hours: 22-6, import_price: 12 ct/kWh}",
    ],
)
def test_units_and_totals_are_understood(tmp_path, text):
    day, night = read(tmp_path, text).periods
    assert (day.hours, night.hours, night.demand_charge) == ("6-22", "22-6", None)
    assert (day.import_price, night.import_price, day.demand_charge) == pytest.approx(
        (0.22, 0.12, 9)
    )


@pytest.mark.parametrize(
    ("text", "charge"),
    [
        ("standing_charge: 45 p/day", "0.45 per day"),
        ("standing_charge: £0.45 a day", "0.45 per day"),
        ("standing_charge: 12,50 €/month", "12.5 per month"),
        ("standing_charge: $1,200.00 per year", "1200 per year"),
        ("standing_charge: 120 €/a", "120 per year"),
        ("standing_charge: 0", None),
        ("price,Standing charge (p/day)\n0.2,45", "0.45 per day"),
        ("price,Daily supply charge\n0.2,$1.10", "1.1 per day"),
        ("name,price,standing_charge\nenergy,0.2,\nmeter,,€25/month", "25 per month"),
    ],
)
def test_a_standing_charge_is_read_with_its_period(tmp_path, text, charge):
    tariff = read(tmp_path, text)
    assert tariff.standing_charge == charge
    assert Tariff.model_validate(tariff.model_dump()) == tariff


@pytest.mark.parametrize(
    "text",
    [
        "holidays: [DE-BE, 2025-12-24]",
        "holidays: de-berlin, 24.12.2025",
        "holidays: DE BE; December 24, 2025",
        "price,Public holidays\n0.2,DE-BE\n,24/12/2025",
    ],
)
def test_holidays_are_places_and_dates(tmp_path, text):
    assert read(tmp_path, text).holidays == ("DE-BE", "2025-12-24")


def test_the_total_of_a_prices_parts_is_the_price(tmp_path):
    (period,) = read(tmp_path, "name,price\nenergy,0.12\nnetwork,0.08\nTotal,0.2").periods
    assert period.import_price == 0.2


def test_a_high_price_is_read_once_its_unit_is_given(tmp_path):
    assert read(tmp_path, "import_price: 31 per kWh").import_price == 31
    assert read(tmp_path, "import_price: 31 per kWh\nexport_price: 8").export_price == 8
    assert read(tmp_path, "carbon_tax: €50/t").carbon_tax == 0.05


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import_price: 28", "28 has no unit"),
        ("import_price: 22 ct/kWh\nexport_price: 4", "export_price: 4 has no unit"),
        ("carbon_tax: 50", "implausible per kg"),
        (HEADER + "day,6-22,22,9", "22 has no unit"),
        (HEADER + "day,6-22,0.22,110 €/kW/year", "per kW and month"),
        ("name,price\nenergy,0.12\nnetwork,0.08", "line 3: an earlier row"),
        ("standing_charge: 0.45", "standing_charge: say how often it is paid: '0.45 per day'"),
        ("standing_charge: 9 per kW per month", "say how often"),
        ("standing_charge: 1,200 per year", "may be 1200 or 1.2"),
        ("standing_charge: -5 per month", "not an amount"),
        ("price,standing charge\n0.2,25", "say how often"),
        ("hours,price,standing charge per day\n0-6,0.1,1\n6-24,0.2,2", "line 3: an earlier row"),
        ("name,price\nstanding charge,45 p/day", "give a fixed amount as standing_charge"),
        ("holidays: Germany", "neither a country's code nor a date"),
        ("holidays: DE-XX", "DE has no region 'XX'"),
        ("holidays: NO", "For Norway"),
        ("holidays: [01/05/2025]", "may be 2025-01-05 or 2025-05-01"),
        (HEADER + "day,6-22,ask,\nnight,22-6,0.12,", "line 2: 'ask'"),
    ],
)
def test_a_rate_that_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(DatasetError, match=message):
        read(tmp_path, text)
