"""What format 2 adds to files, and what it leaves as it was."""

import hashlib
import re

import openpyxl
import pytest

from rail_env import Scenario, ScenarioError, load_scenario, save_scenario
from rail_scenarios import flow, shuttle, shuttle_data

LINE = load_scenario("single-track")


def edited(path, scenario, edit):
    save_scenario(scenario, path)
    edit(book := openpyxl.load_workbook(path))
    book.save(path)
    return load_scenario(path)


@pytest.fixture(scope="module")
def line_book(tmp_path_factory):
    save_scenario(LINE, path := tmp_path_factory.mktemp("line") / "line.xlsx")
    return path, openpyxl.load_workbook(path)


def put(book, title, row, **cells):
    headings = [cell.value for cell in book[title][1]]
    for name, value in cells.items():
        book[title].cell(row, 1 + headings.index(name)).value = value


def test_a_scenario_that_uses_nothing_new_is_written_and_hashed_as_in_format_1(tmp_path):
    harvest = Scenario.model_validate(load_scenario("harvest").as_data() | {"format_version": 2})
    save_scenario(harvest, tmp_path / "saved.yaml")
    written = harvest.model_dump_json().encode(), (tmp_path / "saved.yaml").read_bytes()
    assert [hashlib.sha256(each).hexdigest()[:12] for each in written] == [
        "621898a2bb64",
        "9798f7919f69",
    ]


def test_anything_new_makes_it_format_2(tmp_path):
    links = [shuttle_data()["links"][0] | {"loops": 0}]
    save_scenario(shuttle(links=links, format_version=1), tmp_path / "saved.yaml")
    assert (tmp_path / "saved.yaml").read_text().startswith("format_version: 2\n")


def test_every_sheet_has_notes_and_a_row_to_copy(tmp_path):
    save_scenario(shuttle(), tmp_path / "template.xlsx")
    for sheet in openpyxl.load_workbook(tmp_path / "template.xlsx"):
        assert all(heading.comment.text for heading in sheet[1])
        assert any(cell.value is not None for cell in sheet[2])


def test_the_examples_make_a_valid_scenario_once_typed_in(tmp_path):
    def type_over(book):
        for cell in (cell for sheet in book for cell in sheet[2]):
            if str(cell.value).startswith("e.g. "):
                cell.value = cell.value.removeprefix("e.g. ")

    fleet = [{"capacity_t": 6000, "count": 3}]
    plain = shuttle(flows=[flow(product="coal")], fleet=fleet, horizon_days=30)
    typed = edited(tmp_path / "template.xlsx", plain, type_over)
    assert (typed.demand[0].name, typed.orders[0].train, typed.now_h) == ("MV Aurora", 3, 198)


def test_an_example_that_is_partly_typed_over_adds_nothing_of_its_own(tmp_path):
    def edit(book):
        put(book, "demand", 2, flow=1.0, tonnes=50, due_h=12)

    (row,) = edited(tmp_path / "month.xlsx", shuttle(), edit).demand
    assert (row.flow, row.from_h, row.late_share, row.name) == ("1", 0, 0, None)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: re.sub(r"2026-(\d\d)-(\d\d)", r"\2/\1/2026", text),
        lambda text: re.sub(r"(?m)^(\d),", r"\1.0,", text) if "due_h" in text else text,
        lambda text: text.replace(",0.3,", ",30%,"),
        lambda text: text.replace(", ", "; "),
    ],
    ids=["day first", "flow 1.0", "per cent", "semicolons in a list"],
)
def test_new_columns_are_read_as_people_write_them(edit, tmp_path):
    save_scenario(LINE, tmp_path / "line")
    for path in (tmp_path / "line").iterdir():
        path.write_text(edit(path.read_text("utf-8-sig")), "utf-8")
    assert load_scenario(tmp_path / "line") == LINE


def test_notes_in_an_older_folder_are_not_taken_for_misspelt_new_columns(tmp_path):
    save_scenario(shuttle(), tmp_path / "old")
    (tmp_path / "old" / "fleet.csv").write_text("Name,capacity_t\nthe big one,100\n")
    with pytest.warns(UserWarning, match="ignored the column 'Name'"):
        assert load_scenario(tmp_path / "old") == shuttle()
    save_scenario(shuttle(), tmp_path / "old")
    (tmp_path / "old" / "links.csv").write_text("from,to,loaded_h,empty_h,loop\nPit,Quay,5,2,1\n")
    with pytest.raises(ScenarioError, match="Did you mean 'loops'"):
        load_scenario(tmp_path / "old")


@pytest.mark.parametrize(
    ("sheet", "row", "cells", "message"),
    [
        ("orders", 3, {"train": "L1", "flow": 1}, "flow: train L1 may serve only canola, 7, 8"),
        ("orders", 2, {"train": "G99", "flow": 1}, "train: unknown 'G99'. Did you mean 'G9'"),
        ("orders", 2, {"train": 31, "flow": 1}, "train: the fleet has 30"),
        ("orders", 2, {"train": 1, "flow": 1.5}, "flow: unknown '1.5'"),
        ("demand", 4, {"due_h": "2026-03-16"}, "due_h: is before from_h"),
        ("demand", 4, {"due_h": 100}, "due_h: shows 1900-04-09. For hours, format the cell"),
        ("demand", 4, {"due_h": "46108"}, "due_h: 46108 looks like a date"),
        ("demand", 4, {"due_h": "31/02/2026"}, "due_h: '31/02/2026' can't be read. .* 2026-03-09"),
        ("demand", 4, {"due_h": "-1"}, "due_h: should be at least 0"),
        ("demand", 4, {"late_share": 30}, "late_share: should be at most 1"),
        ("demand", 4, {"flow": 9}, "flow: there is no flow 9"),
        ("flows", 9, {"demand_t": None}, "demand_t: is missing or blank"),
        ("links", 2, {"loops": 1.5}, "loops: should be a valid integer"),
        ("fleet", 3, {"count": 7}, "names: lists 6, but count is 7"),
        ("fleet", 3, {"count": 2, "names": "G1, X"}, "names: 'G1' is used twice"),
        ("fleet", 3, {"count": 2, "names": "3, X"}, "names: '3' is the number of another train"),
        ("fleet", 3, {"flows": "canolla"}, "flows: .* Did you mean 'canola'"),
        ("maintenance", 2, {"terminal": "Belah"}, "link: goes in place of a terminal"),
        ("maintenance", 2, {"link": None}, "terminal: is missing or blank"),
        ("maintenance", 2, {"link": "Wandoo to Belah"}, "link: no link is called"),
        ("maintenance", 3, {"every_h": 8}, "every_h: is no more than hours"),
        ("maintenance", 3, {"hours": 0, "every_h": 0.001}, "every_h: .* pass the limit"),
        ("state", 2, {"now": "2026-03-09", "start": "2026-03-02"}, "start: differs"),
    ],
)
def test_impossible_input_is_named_by_sheet_row_and_column(sheet, row, cells, message, line_book):
    path, book = line_book
    before = {cell.coordinate: cell.value for cell in book[sheet][row]}
    put(book, sheet, row, **cells)
    book.save(path)
    for coordinate, value in before.items():
        book[sheet][coordinate] = value
    with pytest.raises(ScenarioError, match=f"sheet '{sheet}', row {row}, {message}"):
        load_scenario(path)


def test_a_date_needs_a_start():
    with pytest.raises(ValueError, match="fleet, row 1, available_h: a date needs the scenario's"):
        shuttle(fleet=[{"capacity_t": 100, "available_h": "2026-03-02"}])
