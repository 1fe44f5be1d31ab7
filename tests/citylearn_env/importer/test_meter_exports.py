"""Exports as they are downloaded, and with the faults that they come with."""

import re

import numpy as np
import pandas as pd
import pytest

import meter_exports as exports
from citylearn_env import Baselines, DatasetError, DistrictSettings, load_dataset, measure
from citylearn_env.importer import ImportOptions
from citylearn_env.importer.assembly import read_meters
from citylearn_env.importer.batteries import plain_battery
from citylearn_env.importer.summary import figures_of, lines_of
from citylearn_env.importer.writing import write_dataset
from meter_exports import home

HOURLY = home(60)
PLAIN = HOURLY[["load", "solar"]].add_suffix("_kwh").rename_axis("time")


@pytest.fixture
def read(tmp_path):
    def write(name, content):
        text = content if isinstance(content, str) else content.to_csv()
        (path := tmp_path / f"{name}.csv").write_text(text)
        return path

    def read(content, prices=None, wanted=(), **options):
        shared = {} if prices is None else {"prices": write("prices", prices)}
        return read_meters([write("home", content)], ImportOptions(**options), wanted, **shared)

    return read


def table_of(metered):
    (table,) = metered.tables.values()
    return table


def said(metered):
    return "\n".join(lines_of(figures_of(metered, ())))


def changed(table, row, column, value):
    table = table.astype(object)
    table.iloc[row, table.columns.get_loc(column)] = value
    return table


LOAD, BOTH, GRID = ("load", None), ("load", "solar"), ("imp", "exp")


@pytest.mark.parametrize(
    ("export", "options", "minutes", "holds"),
    [
        (exports.pge, {}, 15, LOAD),
        (exports.sdge, {}, 15, GRID),
        (exports.nem12, {}, 30, GRID),
        (exports.enedis, {"stamped_at_end": True}, 30, LOAD),
        (exports.octopus, {}, 30, LOAD),
        (exports.esb, {}, 30, GRID),
        (exports.fluvius, {}, 15, GRID),
        (exports.low_carbon_london, {}, 30, LOAD),
        (exports.ausgrid, {}, 30, BOTH),
        (exports.day_per_row, {}, 60, LOAD),
        (exports.uci, {}, 15, LOAD),
        (exports.open_power_system_data, {"cumulative": True}, 15, BOTH),
        (exports.solaredge, {}, 15, BOTH),
        (exports.enphase, {}, 15, BOTH),
        (exports.fronius, {}, 15, BOTH),
        (exports.sma, {}, 15, BOTH),
        (exports.home_assistant, {"cumulative": True}, 15, BOTH),
        (exports.datadis, {}, 60, GRID),
        (exports.signed_net, {}, 15, BOTH),
        (exports.shelly, {}, 30, GRID),
        (exports.green_button, {}, 15, GRID),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_an_export_gives_the_homes_power_at_its_local_times(read, export, options, minutes, holds):
    table, truth = table_of(read(export(), **options)), home(minutes)
    assert list(table.index + table["offset"]) == list(truth.index)
    for name, column in zip(("load", "solar"), holds, strict=True):
        np.testing.assert_allclose(table[name], truth[column] if column else 0, atol=2e-3)


@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize(
    ("export", "zone"), [(exports.esb, "Europe/Dublin"), (exports.fluvius, "Europe/Brussels")]
)
def test_a_clock_change_needs_the_zone_and_then_loses_nothing(read, export, zone, start):
    with pytest.raises(DatasetError, match="--timezone"):
        read(export(start))
    table = table_of(read(export(start), timezone=zone, step_minutes=60))
    np.testing.assert_allclose(table["load"], HOURLY["imp"], atol=1e-9)


def test_nem12s_market_time_is_turned_into_the_local_clock(read):
    table = table_of(read(exports.nem12(), timezone="Australia/Adelaide"))
    assert str((table.index + table["offset"]).iloc[0]) == "2024-06-02 23:30:00"


@pytest.mark.parametrize(
    ("export", "names"),
    [(exports.ausgrid, "123"), (exports.low_carbon_london, "ABC"), (exports.nem12, "XYZ")],
)
def test_of_a_file_with_several_meters_those_with_a_row_of_batteries_are_taken(read, export, names):
    with pytest.raises(DatasetError, match=f"holds 3 meters: {', '.join(names)}"):
        read(export(names))
    metered = read(export(names), wanted=names[1:])
    assert list(metered.tables) == [*names[1:]]
    pd.testing.assert_frame_equal(metered.tables[names[2]], table_of(read(export())))


def test_the_summary_gives_roles_units_totals_and_what_was_left_out(read):
    metered = read(exports.solaredge())
    building = figures_of(metered, ())["buildings"]["home"]
    totals = [building[key] for key in ("load_kwh", "solar_kwh", "peak_kw", "export_kwh")]
    assert totals == pytest.approx([HOURLY.load.sum(), 45, 2.28, HOURLY.exp.sum()])
    assert building["left_out"] == ["Export (W)", "Import (W)", "Self Consumption (W)"]
    assert "solar: 'System Production (W)' in W, every 15 minutes" in said(metered)
    assert "72 hours in steps of 15 minutes, from 2024-06-03 00:00 to 2024-06-06" in said(metered)


@pytest.mark.parametrize("export", [exports.esb, exports.sdge, exports.datadis])
def test_import_and_export_alone_are_a_net_load(read, export):
    metered = read(export())
    building = figures_of(metered, ())["buildings"]["home"]
    assert (building["load_kwh"], building["solar_kwh"]) == (None, None)
    assert building["net_load_kwh"] == pytest.approx((HOURLY.load - HOURLY.solar).sum())
    assert {each["role"] for each in building["columns"].values()} == {"import", "export"}
    assert metered.metering.net_load_only == ("home",)
    assert "PV" not in said(metered)


@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
def test_green_buttons_own_rules_give_the_local_clock(read, start):
    table = table_of(read(exports.green_button(start)))
    truth = home(15, start, "America/Los_Angeles").index.tz_localize(None)
    assert list(table.index + table["offset"]) == list(truth)


UNKNOWN = pd.DataFrame({"Køb": HOURLY.imp * 1000, "Salg": HOURLY.exp, "solar_kwh": HOURLY.solar})


def test_columns_are_named_with_their_units_and_an_unnamed_export_is_never_dropped(read):
    with pytest.raises(DatasetError, match=r"--column load_kwh=HEADING.*'Køb', 'Salg'"):
        read(UNKNOWN)
    with pytest.raises(DatasetError, match="--column 'export=Salg'"):
        read(UNKNOWN, columns=["import_wh=køb"])
    with pytest.raises(DatasetError, match="Did you mean 'Salg'"):
        read(UNKNOWN, columns=["load_wh=Køb", "export=Slag"])
    table = table_of(read(UNKNOWN, columns=["import_wh=køb", "export=Salg"]))
    np.testing.assert_allclose(table["load"], HOURLY.load)


def test_a_part_of_the_load_is_not_taken_for_all_of_it(read):
    table = pd.DataFrame({"Import (kWh)": HOURLY.load, "Heat pump consumption (kWh)": 0.1})
    np.testing.assert_allclose(table_of(read(table))["load"], HOURLY.load)


@pytest.mark.parametrize("delimiter", ["\t", ";", ","])
def test_grouped_digits_among_hundreds_are_thousands(read, delimiter):
    rows = (f"{t}{delimiter}{kw * 1000:,.0f}" for t, kw in HOURLY.load.items())
    rows = (row[:20] + row[20:].replace(",", ".") for row in rows)
    table = table_of(read("\n".join([f"time{delimiter}Load (Wh)", *rows])))
    np.testing.assert_allclose(table["load"], HOURLY.load)


REGISTER = pd.DataFrame(
    {"import_kwh": 7000 + np.arange(73) / 2}, pd.date_range("2024-06-03", periods=73, freq="h")
)


@pytest.mark.parametrize(
    ("rows", "values"),
    [([30], [7014.4]), ([30, 31], [0, 0]), ([30], [99999]), (range(30, 73), np.arange(1, 44) / 2)],
    ids=["dip", "dropout", "spike", "reset"],
)
def test_a_running_total_with_a_glitch_is_known_and_gives_its_energy(read, rows, values):
    register = REGISTER.copy()
    register.iloc[list(rows), 0] = values
    with pytest.raises(DatasetError, match=r"running total.*--cumulative"):
        read(register)
    np.testing.assert_allclose(table_of(read(register, cumulative=True))["load"], [0.5] * 72)


def test_a_gap_in_a_running_total_keeps_its_energy(read):
    register = REGISTER.drop(REGISTER.index[20:23])
    with pytest.raises(DatasetError, match=r"line 22: there is a gap.*--fill-gaps 3"):
        read(register, cumulative=True)
    metered = read(register, cumulative=True, fill_gaps=3)
    assert (table_of(metered)["load"].sum(), metered.filled_hours["home"]) == (36, 3)


def test_gaps_are_filled_only_when_asked_and_counted(read):
    holed = changed(PLAIN, 5, "load_kwh", "?").drop(PLAIN.index[34:39])
    with pytest.raises(DatasetError, match="line 7: there is a gap: 'load_kwh' is unread for 1 h"):
        read(holed)
    with pytest.raises(DatasetError, match=r"line 36: .*--fill-gaps 5"):
        read(holed, fill_gaps=4)
    metered = read(holed, fill_gaps=5)
    load = table_of(metered)["load"].to_numpy()
    assert load[5] == pytest.approx(load[[4, 6]].mean())
    np.testing.assert_allclose(load[34:39], load[10:15])
    assert "home: filled 6 hours" in said(metered)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed(PLAIN, 9, "solar_kwh", -999), "line 11: 'solar_kwh' is -999"),
        (changed(PLAIN, 9, "solar_kwh", -1), "line 11: 'solar_kwh' is -1"),
        (changed(PLAIN, 9, "load_kwh", 99.99), "line 11: 'load_kwh' is 99.99"),
        (changed(PLAIN, slice(9, 15), "load_kwh", 4321), "line 11: 'load_kwh' is 4321"),
        (changed(PLAIN, 9, "load_kwh", "1.2.3"), "line 11: '1.2.3' under 'load_kwh'"),
        (changed(PLAIN.assign(price=0.3), 9, "price", -999), "line 11: 'price': -999"),
        (pd.concat([PLAIN, PLAIN[3:4] + 1]), "line 74: 2024-06-03 03:00 comes twice"),
        (PLAIN[["solar_kwh"]].set_axis(["Energy (kWh)"], axis=1), "0 every night"),
        (changed(PLAIN.astype(str) + " kWh", 9, "load_kwh", "500 Wh"), "comes in kwh and wh"),
        (PLAIN.T, "across the columns"),
        (PLAIN.assign(usage_kwh=1), "several columns could be the load"),
        (PLAIN.to_csv(header=False), "no line names the columns"),
        (exports.enedis().replace("Consommation", "Production"), "--column load_kwh=HEADING"),
        (exports.nem12().replace(",A,", ",1,A,", 1), "line 3: is not a whole day of NEM12"),
        (exports.ausgrid().replace("0:30,1:00", "1:00,0:30", 1), "in order of time"),
        (exports.nem12().replace("0604,", "0609,", 1), "there is a gap"),
        ("<feed>\n<entry/>\n</feed>", "holds no readings"),
        (exports.green_button()[:5000], "not a whole Green Button file"),
        ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><a/>', "declares XML entities"),
        (PLAIN.rename(columns={"solar_kwh": "export_kwh"}), "neither PV nor import"),
        (PLAIN.rename(columns={"solar_kwh": "Salg (kWh)"}), "like PV or an export"),
        (PLAIN[["load_kwh"]].assign(import_kwh=HOURLY.imp), "but no export"),
        (PLAIN[["solar_kwh"]].assign(import_kwh=0.1, export_kwh=5), "more than its PV makes"),
        (PLAIN.shift(freq="h"), "to 'start' or 'end'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_cannot_be_right_is_refused(read, content, message):
    with pytest.raises(DatasetError, match=message):
        read(content)


def prices(heading, values, start="2024-06-03", freq="h", periods=72):
    return pd.DataFrame({heading: values}, pd.date_range(start, periods=periods, freq=freq))


SPANS = pd.date_range("2024-06-03", periods=73, freq="h").strftime("%d.%m.%Y %R")


@pytest.mark.parametrize(
    "content",
    [
        prices("Price (ct/kWh)", 25),
        prices("Unit rate (¢/kWh)", 25),
        prices("value_inc_vat", 25).assign(value_exc_vat=20),
        prices("Value", "$0.25"),
        prices("price", "25 ct/kWh"),
        prices("price", ["($0.25)", "0.75"] * 144, freq="15min", periods=288),
        prices("price_per_mwh", [0, 500] * 144, "2024-06-03 00:15", "15min", 288),
        prices("price", [0.2, 0.3] * 144, freq="15min", periods=288),
        prices("price", 0.25, "2024-06-01", "D", 9),
        prices("price", [0.1, 0.2, 0.25], "2024-04-01", "MS", 3),
        prices("price", 0.25, "2024-06-01", periods=200).iloc[[*range(9), *range(20, 200)]],
        pd.DataFrame({"Day-ahead (EUR/MWh)": 250}, SPANS[:-1] + " - " + SPANS[1:]),
    ],
    ids=range(12),
)
def test_prices_in_any_unit_and_interval_come_per_kwh(read, content):
    np.testing.assert_allclose(table_of(read(PLAIN, content))["price"], 0.25)


def test_a_quarter_hours_peak_and_imported_export_prices_reach_the_bill(read, tmp_path):
    meter = pd.DataFrame({"load_kw": 1.0, "pv_kw": home(15).solar})
    meter.iloc[5, 0] = 13
    both = prices("Import price (p/kWh)", 20).assign(**{"Export price (p/kWh)": 8})
    metered = read(meter, both)
    write_dataset(
        tmp_path / "home",
        metered.tables,
        {"home": plain_battery(10, 5)},
        metered.step,
        metered.metering,
    )
    dataset = load_dataset(tmp_path / "home")

    def figures(**tariff):
        settings = DistrictSettings(engine="fast", tariff=tariff)
        copied = DistrictSettings(**settings.model_dump())
        return measure(Baselines(dataset, copied).play("no-battery"))

    exported = (HOURLY.solar - 1).clip(0).sum()
    assert figures()["export_earnings"] == pytest.approx(0.08 * exported)
    assert figures(export_price=0)["export_earnings"] == 0
    assert figures(demand_charge=10)["demand_charges"] == pytest.approx(130 * 3 / 30)
    assert dataset.local_times()[5] == meter.index[5]


def test_a_row_of_units_may_have_blanks_and_symbols(read):
    header, rest = PLAIN.set_axis(["Load", "PV"], axis=1).assign(Price=30).to_csv().split("\n", 1)
    table = table_of(read(f"{header}\n,kW,Wh,ct/kWh\n{rest}"))
    expected = [HOURLY.load.sum(), 0.045, 72 * 0.3]
    assert list(table[["load", "solar", "price"]].sum()) == pytest.approx(expected)


def mutated(text, random):
    lines = text.split("\n")[:160]
    for _ in range(random.integers(1, 4)):
        at = int(random.integers(len(lines) if random.random() < 0.5 else min(8, len(lines))))
        cells = re.split("([,;])", lines[at])
        cells[random.integers(len(cells))] = random.choice(JUNK)
        lines[at : at + 1] = [["".join(cells)], [], [lines[at]] * 2][random.choice([0, 0, 1, 2])]
    return "\n".join(lines[: random.integers(1, 6) if random.random() < 0.1 else None])


JUNK = [
    "",
    "?",
    '"',
    "-1",
    "0",
    "1e400",
    "99:99",
    "24:00",
    "2099-01-01 00:00",
    "kWh",
    "export",
    "300",
]


@pytest.mark.parametrize("export", [exports.nem12, exports.ausgrid, exports.esb, exports.datadis])
def test_a_mangled_export_gives_finite_power_or_a_clear_error(read, export):
    text, random = export(), np.random.default_rng(0)
    for _ in range(6):
        try:
            table = table_of(read(mutated(text, random), fill_gaps=3))
        except DatasetError as error:
            assert "home.csv" in str(error)  # noqa: PT017
        else:
            assert table[["load", "solar"]].stack().between(0, 1000).all()
