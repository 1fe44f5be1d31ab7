"""Workbooks and CSV folders, as people save them."""

import re
import zipfile
from datetime import time

import numpy as np
import openpyxl
import pytest

from rail_env import ScenarioError, limits, load_scenario, save_scenario
from rail_scenarios import MONDAY, flow, shuttle, terminals

SCENARIO = load_scenario(MONDAY)


@pytest.fixture
def folder(tmp_path):
    save_scenario(SCENARIO, tmp_path / "month")
    return tmp_path / "month"


@pytest.fixture
def workbook(tmp_path):
    """Saves a scenario, lets a function edit the workbook, and loads it again."""

    def edited(edit, scenario=SCENARIO):
        save_scenario(scenario, path := tmp_path / "month.xlsx")
        edit(book := openpyxl.load_workbook(path))
        book.save(path)
        return load_scenario(path)

    return edited


def rewrite(folder, edit, pattern="*.csv", encoding="utf-8"):
    for path in folder.glob(pattern):
        path.write_bytes(edit(path.read_text("utf-8-sig")).encode(encoding))


def brazilian(text):
    text = re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";"))
    text = re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3.\2.\1", text)
    return re.sub(r"(?<=\d)000\b", ".000", text)


@pytest.mark.parametrize(
    ("edit", "encoding"),
    [
        (brazilian, "cp1252"),
        (lambda text: text.replace(",", "\t"), "utf-16"),
        (lambda text: "Plan for March, draft\n\n" + text.replace("\n", "\n,,\n"), "utf-8"),
        (lambda text: "sep=;\n" + text.replace(",", " ; ").replace("\n", " ;;\r"), "utf-8-sig"),
        (lambda text: text.replace("demand_t", "Demand (t)").replace("t_per_h", "T/h"), "utf-8"),
        (lambda text: re.sub(r"(\d+)000\b", r'"\1,000"', text), "utf-8"),
        (lambda text: re.sub(r"2026-03-(\d\d)", r"\1 Mar 2026", text), "utf-8"),
        (lambda text: text.replace("0.15,0.15", "15%,15 %"), "utf-8"),
    ],
)
def test_a_folder_as_people_save_it_gives_the_same_scenario(folder, edit, encoding):
    rewrite(folder, edit, encoding=encoding)
    assert load_scenario(folder) == SCENARIO


def test_letter_case_does_not_matter_in_file_names_headings_or_references(folder):
    rewrite(folder, str.upper, "flows.csv")
    (folder / "flows.csv").rename(folder / "Flows.CSV")
    assert load_scenario(folder) == SCENARIO


@pytest.mark.parametrize(("order", "later"), [(r"\3/\2/\1", "13/03"), (r"\2/\3/\1", "3/13")])
def test_one_clear_date_settles_the_order_of_all(folder, order, later):
    rewrite(folder, lambda text: re.sub(r"(\d{4})-(\d\d)-(\d\d)", order, text))
    with pytest.raises(ScenarioError, match=r"state.csv, row 2, now: '0./0./2026 06:00' may be"):
        load_scenario(folder)
    last = f"18,Serra,,,{later}/2026 4:00 PM"
    rewrite(folder, lambda text: re.sub("(?m)^18,.*", last, text), "state_trains.csv")
    state = load_scenario(folder).state
    assert (state.now, state.trains[-1].arrival.hour) == (SCENARIO.state.now, 16)


def test_what_is_not_part_of_the_scenario_is_noted(folder):
    (folder / "plan.csv").write_text("trip\n")
    rewrite(folder, lambda text: text.replace("name", "name,owner"), "junctions.csv")
    with pytest.warns(UserWarning, match="ignored the") as notes:
        assert load_scenario(folder) == SCENARIO
    assert [str(note.message) for note in notes] == [
        "ignored the CSV file 'plan'.",
        "junctions.csv, row 1: ignored the column 'owner'.",
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("fleet", "capacity_t;count\n\n6.000;18", "fleet.csv, row 3, capacity_t: '6.000' may be"),
        ("fleet", "capacity_t,count\n6000 kg,18", "row 2, capacity_t: '6000 kg' can't be read"),
        ("fleet", "capacity_t,count\n6000,5,18", "row 2, column 3: '18' has no heading"),
        ("fleet", "Fleet\ncapacity_t,cuont", "row 2: unknown column 'cuont'. Did you mean 'count'"),
        ("fleet", "capacity_t,Capacity (t)", "the column 'capacity_t' is there twice"),
        ("fleet", "6000,18", "fleet.csv: no row names the columns"),
        ("maintenance", "", "maintenance.csv: is empty"),
        ("terminals", "kind\nmine", "terminals.csv, row 2, name: is missing"),
        ("fleet", "capacity_t,count", "fleet.csv: is empty"),
        ("fleet", "Fleet\n\ncapacity_t,count\n,18", "fleet.csv, row 4, capacity_t: is missing"),
        ("fleet", "capacity_t\n" + "1\n" * limits.SHEET_ROWS, "fleet.csv: over the limit"),
        ("stocks", "terminal,initial_t,capacity_t\nVereda,1,2", "Did you mean 'Veredas'"),
        ("stocks", "terminal,initial_t,capacity_t\n\nVeredas,3,2", "stocks.csv, row 3: initial_t"),
        ("scenario", "name,format_version\nx,3", "scenario.csv, row 2, format_version: this file"),
        ("scenario", "name\nx\ny", "scenario.csv, row 3: this table has one row only"),
        ("state_trains", "\ntrain,flow\n1,99", "state_trains.csv, row 3, flow: there is no flow"),
        ("state", "now,start", "state.csv, now: is missing"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_by_file_row_and_column(folder, name, text, message):
    (folder / f"{name}.csv").write_text(text)
    with pytest.raises(ScenarioError, match=message):
        load_scenario(folder)


def test_a_misspelt_table_is_not_passed_over(folder):
    (folder / "maintenance.csv").rename(folder / "maintenence.csv")
    with pytest.raises(ScenarioError, match="Did you mean 'maintenance'"):
        load_scenario(folder)


def test_a_workbook_as_people_keep_it_gives_the_same_scenario(workbook):
    def edit(book):
        book["flows"].merge_cells("A2:A4")
        book["links"]["C2"], book["links"]["D2"] = time(23, 30), " 19,1 "
        book["fleet"].insert_rows(1, 2)
        book["fleet"].insert_cols(1)
        book["fleet"]["A1"] = "Fleet in March"
        book["state_trains"].title = "State trains"

    assert workbook(edit) == SCENARIO


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("=1+1", "its formula has no saved result"),
        ("#REF!", "holds the error"),
        ("1,500", "may be"),
    ],
)
def test_a_cell_with_no_clear_value_is_refused(workbook, value, message):
    with pytest.raises(ScenarioError, match=f"sheet 'flows', row 3, priority: .*{message}"):
        workbook(lambda book: book["flows"].cell(3, 5, value))


def test_names_are_never_formulas(tmp_path):
    for name in ("odd.xlsx", "odd"):
        save_scenario(shuttle(name="=1+1"), tmp_path / name)
    cell = openpyxl.load_workbook(tmp_path / "odd.xlsx")["scenario"]["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert ",'=1+1," in (tmp_path / "odd/scenario.csv").read_text()


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(limits.WORKBOOK_BYTES + 1))
    with pytest.raises(ScenarioError, match="unpacks to over the limit"):
        load_scenario(tmp_path / "big.xlsx")


def test_a_workbook_cut_short_is_called_so(tmp_path):
    save_scenario(shuttle(), path := tmp_path / "half.xlsx")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ScenarioError, match="cut short"):
        load_scenario(path)


@pytest.mark.filterwarnings("ignore:.*ignored the")
def test_a_damaged_table_loads_or_is_refused_but_never_crashes(folder):
    generator, refused = np.random.default_rng(0), 0
    for path in sorted(folder.iterdir()) * 6:
        whole = path.read_bytes()
        place = generator.integers(len(whole))
        path.write_bytes(whole[:place] + generator.bytes(1) + whole[place + 3 :])
        try:
            load_scenario(folder)
        except ScenarioError:
            refused += 1
        path.write_bytes(whole)
    assert refused > 40


@pytest.mark.parametrize(
    "fleet",
    [
        "capacity_t,count\nt,-\n100,2\n50,1\n",
        "capacity_t;count\n100 t;2\n50,0 tonnes;1\n",
        "type,capacity_t,count\nlong,100,2\nshort,50,1\nTotal,150,3\n",
        "capacity_t,count\n100,2\n50,1\nTotal,3\n",
    ],
)
@pytest.mark.filterwarnings("ignore:.*ignored the column")
def test_units_and_totals_are_no_part_of_a_table(tmp_path, fleet):
    save_scenario(shuttle(), tmp_path)
    (tmp_path / "fleet.csv").write_text(fleet)
    assert [train.capacity_t for train in load_scenario(tmp_path).trains] == [100, 100, 50]


@pytest.mark.parametrize("fleet", ["capacity_t\nkt\n0.1\n", "capacity_t\n0.1 kt\n"])
def test_another_unit_is_refused(tmp_path, fleet):
    save_scenario(shuttle(), tmp_path)
    (tmp_path / "fleet.csv").write_text(fleet)
    with pytest.raises(ScenarioError, match="kt' can't be read"):
        load_scenario(tmp_path)


def test_a_port_or_a_ship_may_be_called_total_and_a_date_may_be_a_serial_number(tmp_path):
    scenario = shuttle(
        start="2026-03-23 06:00",
        terminals=terminals(port={"name": "Total"}),
        links=[{"from": "Pit", "to": "Total", "loaded_h": 5, "empty_h": 2}],
        flows=[flow(port="Total")],
        demand=[{"flow": 1, "tonnes": 100, "due_h": 20, "name": "Sum"}],
        maintenance=[{"terminal": "Total", "start_h": 1, "hours": 2}],
    )
    save_scenario(scenario, tmp_path)
    rewrite(tmp_path, lambda text: text.replace("2026-03-23 06:00", "46104.25"), "scenario.csv")
    assert load_scenario(tmp_path) == scenario
