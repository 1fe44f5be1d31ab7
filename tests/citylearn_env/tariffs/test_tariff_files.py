"""Tariffs as people type them."""

import pytest

from citylearn_env import DatasetError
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
        (HEADER + "day,6-22,ask,\nnight,22-6,0.12,", "line 2: 'ask'"),
    ],
)
def test_a_rate_that_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(DatasetError, match=message):
        read(tmp_path, text)
