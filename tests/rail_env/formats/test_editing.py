"""A changed scenario is saved with the planner's own sheets, columns and comments."""

import csv
import re
import zipfile

import openpyxl
import pytest
from openpyxl.comments import Comment

from rail_env import Railways, load_scenario, save_scenario
from rail_env.resizing import with_trains
from rail_scenarios import MONDAY, random_real_scenario, shuttle

pytestmark = pytest.mark.filterwarnings("ignore:.*ignored the")


def later(scenario, hours=30):
    railway = Railways(scenario, 1, calm=True, until_h=scenario.now_h + hours)
    railway.reset([0])
    while not railway.done[0]:
        railway.step(railway.mask.argmax(axis=1))
    return railway.as_scenario()


def content(scenario):
    """The order of the state's rows has no meaning."""
    data = scenario.as_data()
    for table in ("trains", "stocks", "delivered") * bool(data["state"]):
        data["state"][table].sort(key=str)
    return data


def test_a_workbook_keeps_its_sheets_columns_comments_and_formulas(tmp_path):
    old, source, target = load_scenario(MONDAY), tmp_path / "old.xlsx", tmp_path / "new.xlsx"
    save_scenario(old, source)
    book = openpyxl.load_workbook(source)
    book.create_sheet("Crews")["A1"] = "=flows!C2"
    book["flows"]["C2"] = "=1+1"
    trains = book["state_trains"]
    trains.move_range("A2:I2", rows=20)  # train 1 now comes last
    trains["J1"], trains["J22"], trains["A22"].comment = "Driver", "Ana", Comment("Slow", "")
    book.save(tmp_path / "typed.xlsx")
    with zipfile.ZipFile(tmp_path / "typed.xlsx") as typed, zipfile.ZipFile(source, "w") as saved:
        for name in typed.namelist():  # as Excel saves it, with the formula's result
            result = f"1+1</f><v>{old.flows[0].demand_t}</v>".encode()
            saved.writestr(name, re.sub(rb"1\+1</f><v ?(/>|></v>)", result, typed.read(name)))

    save_scenario(new := later(old), target, like=source)
    assert content(load_scenario(target)) == content(new)
    book = openpyxl.load_workbook(target)
    assert (book["Crews"]["A1"].value, book["flows"]["C2"].value) == ("=flows!C2", "=1+1")
    trains = book["state_trains"]
    assert (trains["A22"].value, trains["J22"].value) == (1, "Ana")
    assert trains["A22"].comment.text == "Slow"


def test_a_folder_keeps_its_files_and_columns(tmp_path):
    save_scenario(shuttle(start="2026-03-01"), tmp_path / "old")
    (tmp_path / "old/notes.txt").write_text("Ring the port")
    (tmp_path / "old/fleet.csv").write_text("March\nowner;capacity_t\nAcme, Inc.;100,0\n")
    new = with_trains(later(load_scenario(tmp_path / "old"), 5), 2)
    save_scenario(new, tmp_path / "new", like=tmp_path / "old")
    assert load_scenario(tmp_path / "new") == new
    assert (tmp_path / "new/notes.txt").read_text() == "Ring the port"
    rows = csv.reader((tmp_path / "new/fleet.csv").read_text("utf-8-sig").splitlines())
    assert [*rows] == [
        ["March", "", ""],
        ["owner", "capacity_t", "count"],
        ["Acme, Inc.", "100", "2"],
    ]


def test_yaml_keeps_its_comments(tmp_path):
    text = MONDAY.read_text("utf-8").replace("links:", "links:  # surveyed in May")
    text = text.replace("place: Ilha Rasa}", "place: Ilha Rasa}  # brakes due")
    (tmp_path / "old.yaml").write_text(text, "utf-8")
    save_scenario(new := later(load_scenario(MONDAY)), tmp_path / "new.yaml", tmp_path / "old.yaml")
    assert load_scenario(tmp_path / "new.yaml") == new
    saved = (tmp_path / "new.yaml").read_text("utf-8")
    assert "links:  # surveyed in May" in saved
    assert "# brakes due" in saved


@pytest.mark.parametrize(("seed", "ending"), [*enumerate([".xlsx", "", ".yaml"] * 2)])
def test_an_edited_file_reads_as_the_changed_scenario(tmp_path, seed, ending):
    scenario = random_real_scenario(seed)
    save_scenario(scenario, tmp_path / f"0{ending}")
    for day, change in enumerate([lambda s: later(s, 20), lambda s: with_trains(later(s, 20), 3)]):
        scenario, target = change(scenario), tmp_path / f"{day + 1}{ending}"
        save_scenario(scenario, target, like=tmp_path / f"{day}{ending}")
        assert content(load_scenario(target)) == content(scenario)
        scenario = load_scenario(target)
