"""`rlp rail`, as a user calls it."""

import csv
import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import platformdirs
import pytest

import rl_platform
from rail_env import load_scenario, save_scenario
from rail_env.files import SHIPPED
from rail_env.generator import generate_scenario
from rail_models import railroad_des_model
from rail_scenarios import MONDAY, flow, shuttle, shuttle_data, terminals
from rl_platform.cli import main
from rl_platform.config import presets


@pytest.fixture
def rail(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds `shuttle.yaml`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    save_scenario(shuttle(flows=[flow(), flow(priority=3)]), "shuttle.yaml")

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["rlp", "rail", *arguments.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code, out=out, err=err)

    return run


def read_plan():
    with Path("plan.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_simulate_prints_one_json_object(rail):
    figures = json.loads(rail("simulate five-lines --router dedicated --calm --json").out)
    assert (figures["operated_t"], figures["delivered_t"]) == (300_000, 282_000)
    assert (figures["demand_met_t"], figures["value_t"]) == (246_000, 246_000)
    assert figures["demand_met"] == 0.82
    assert figures["bound_t"] == pytest.approx(257_200, abs=50)
    assert [each["operated_t"] / 1000 for each in figures["flows"]] == [78, 60, 54, 30, 78]


def test_simulate_prints_a_table_by_flow(rail):
    printed = rail("simulate harvest --router least-idle --episodes 5 --seed 3").out
    assert "least-idle on harvest: 5 months (seeds 3 to 7)" in printed
    assert "6. Três Rios to Barra Grande (corn)" in printed


def test_a_plan_has_a_row_for_each_trip_in_order_of_decision(rail):
    command = "simulate harvest --router random --episodes 1 --seed 4 --plan plan.csv --json"
    figures = json.loads(rail(command).out)
    plan = read_plan()
    decided_h = [float(trip["decided_h"]) for trip in plan]
    assert decided_h == sorted(decided_h)
    assert {int(trip["train"]) for trip in plan} == set(range(1, 19))
    for number, totals in enumerate(figures["flows"], 1):
        delivered = [trip for trip in plan if trip["flow"] == str(number) and trip["unload_end_h"]]
        assert sum(float(trip["load_t"]) for trip in delivered) == totals["delivered_t"]
        assert {trip["mine"] for trip in delivered} == {totals["mine"]}


def test_names_in_a_plan_stay_text_in_a_spreadsheet(rail):
    scenario = shuttle(
        terminals=terminals({"name": "=1+1"}),
        links=[{"from": "=1+1", "to": "Quay", "loaded_h": 5, "empty_h": 2}],
        flows=[flow(mine="=1+1", product='ore, "fine"')],
    )
    save_scenario(scenario, "odd.yaml")
    rail("simulate odd.yaml --router earliest --calm --plan plan.csv")
    assert {(trip["mine"], trip["product"]) for trip in read_plan()} == {("'=1+1", 'ore, "fine"')}


def test_a_trained_run_routes_its_own_scenario_and_a_changed_one(rail):
    changes = {"env.scenario": "shuttle.yaml", "collect.envs": 16, "collect.fragment": 8}
    changes |= {"evaluation.episodes": 2, "evaluation.validation_episodes": 2}
    rl_platform.train("ppo-rail", changes, steps=2000, out="run")
    rail("--help")  # drains what training printed

    # Two trips fit in the day, and the second flow is worth three times the first.
    assert json.loads(rail("simulate shuttle.yaml --router run --json").out)["value_t"] == 600
    routers = json.loads(rail("compare shuttle.yaml run --episodes 2 --json").out)["routers"]
    assert (routers["run"]["value_t"], routers["dedicated"]["value_t"]) == (600, 200)

    save_scenario(shuttle(flows=[flow(priority=2)]), "fewer.yaml")
    assert json.loads(rail("simulate fewer.yaml --router run --json").out)["value_t"] == 400
    elsewhere = rail("simulate corridor --router run --episodes 2")
    assert elsewhere.status == 0
    assert "not trained on 'Alto Verde to Porto Norte'" in elsewhere.err


def test_convert_goes_through_every_format_without_loss(rail):
    for pair in ["harvest a.dill", "a.dill a.json", "a.json a.xlsx", "a.xlsx a", "a a.yaml"]:
        assert rail(f"convert {pair}").status == 0
    assert load_scenario("a.yaml") == load_scenario("harvest")


def test_training_finds_a_folder_by_a_bare_word_but_never_for_a_shipped_name(rail, tmp_path):
    (tmp_path / "work").mkdir()
    for name in ["march", *SHIPPED]:
        rail(f"convert shuttle.yaml work/{name}")
        Path("work/train.yaml").write_text(f"{{preset: ppo-rail, env: {{scenario: {name}}}}}")
        found = presets.resolve("work/train.yaml", {}).env.scenario
        assert found == (str(tmp_path / "work/march") if name == "march" else name)


def test_generate_writes_a_scenario(rail):
    rail("generate harvest --seed 3 new.xlsx")
    assert load_scenario("new.xlsx") == generate_scenario("harvest", 3)


def test_dispatch_gives_each_train_an_order_and_writes_a_dated_plan(rail):
    save_scenario(load_scenario(MONDAY), "monday.xlsx")
    command = "dispatch monday.xlsx --router lp-guided --episodes 20"
    orders = json.loads(rail(f"{command} --json --plan plan.csv").out)["orders"]
    assert sorted(order["train"] for order in orders) == list(range(1, 19))
    assert (orders[0]["train"], orders[0]["decided"]) == (1, "2026-03-09T06:00:00")
    assert all(order["at_port_p10"] < order["at_port_p90"] for order in orders)

    assert "as of Monday 09 March 2026, 06:00" in rail(f"{command} --plan plan.xlsx").out
    header, *rows = openpyxl.load_workbook("plan.xlsx")["plan"].values
    assert (list(header), len(rows)) == (list(read_plan()[0]), len(read_plan()))
    assert rows[0][header.index("at_mine")] == datetime(2026, 3, 10, 2)
    assert read_plan()[0]["at_mine"] == "2026-03-10 02:00"


def test_a_month_with_nothing_left_to_do_has_no_orders(rail):
    delivered = [{"flow": 1, "delivered_t": 1000}]
    save_scenario(shuttle(state={"now": "2026-03-09", "delivered": delivered}), "done.yaml")
    printed = rail("dispatch done.yaml --router earliest --plan plan.csv").out
    assert "No further order before the horizon for train 1." in printed
    assert read_plan() == []
    assert rail("report done.yaml --router earliest --episodes 2").status == 0
    assert "1,000 t of the 1,000 t wanted, or 100.0%" in Path("rail.html").read_text("utf-8")


def test_changes_reach_each_command(rail):
    def figures(command):
        return json.loads(rail(f"{command} trains=2 flows.2.priority=5 --json").out)

    assert figures("simulate shuttle.yaml --router lookahead:earliest")["value_t"] == 2000
    assert figures("limits shuttle.yaml")["bound_t"] == pytest.approx(2400)
    assert figures("fleet shuttle.yaml --router tuned --trains 1")["fleets"][0]["value_t"] == 1000
    compared = figures("compare shuttle.yaml lookahead")
    assert (compared["episodes"], compared["routers"]["lookahead"]["value_t"]) == (12, 2000)


def test_a_morning_is_a_roll_and_a_dispatch_that_python_agrees_with(rail):
    rule = "--router lp-guided"
    assert "G1: " in rail(f"dispatch single-track {rule} --episodes 2 --plan plan.xlsx").out
    rolled = rail(f"roll single-track today.xlsx {rule} --follow plan.xlsx --to 30h")
    assert "as of Monday 02 March 2026, 06:00" in rolled.out
    again = f"dispatch today.xlsx {rule} --episodes 2 --json"
    assert json.loads(rail(again).out) == rl_platform.dispatch(
        "today.xlsx", "lp-guided", episodes=2
    )
    kept = json.loads(rail(f"{again} --previous plan.xlsx --effort 0.01 --threshold 1e6").out)
    assert (kept["previous"]["orders"], kept["changes"]) == (30, [])


@pytest.mark.parametrize("name", ["plan.csv", "plan.xlsx"])
def test_a_plan_replaces_a_plan_and_anything_else_only_by_force(rail, name):
    command = f"dispatch shuttle.yaml --router earliest --episodes 1 --plan {name}"
    assert [rail(command).status, rail(command).status] == [0, 0]
    if name == "plan.csv":
        Path(name).write_text(Path(name).read_text("utf-8").replace("\n", ",driver\n", 1), "utf-8")
    else:
        book = openpyxl.load_workbook(name)
        book.create_sheet("Crews")
        book.save(name)
    before = Path(name).read_bytes()
    assert "--force" in rail(command).err
    assert Path(name).read_bytes() == before
    assert rail(f"{command} --force").status == 0


@pytest.mark.parametrize("sheet", ["plan", "Summary", "Orders by train"])
def test_a_note_beside_a_plans_table_is_not_lost(rail, sheet):
    command = "dispatch shuttle.yaml --router earliest --episodes 1 --plan plan.xlsx"
    rail(command)
    book = openpyxl.load_workbook("plan.xlsx")
    book[sheet].cell(2, book[sheet].max_column + 1, "Ring the port first")
    book.save("plan.xlsx")
    assert "--force" in rail(command).err


def test_a_folder_of_tables_or_a_page_of_ones_own_is_replaced_only_by_force(rail):
    assert [rail(f"convert corridor out {more}").status for more in ("", "", "--force")] == [
        0,
        2,
        0,
    ]
    Path("rail.html").write_text("<p>Mine</p>")
    assert "--force" in rail("report shuttle.yaml").err


def test_options_and_a_second_railway_give_the_same_gain(rail):
    rail("convert shuttle.yaml more.xlsx trains=2")
    options = json.loads(rail("options shuttle.yaml --option trains=2 --json").out)["options"]
    railways = json.loads(rail("compare shuttle.yaml more.xlsx --json").out)["options"]
    assert options[0]["gain_t"] == railways[0]["gain_t"] == 600
    assert railways[0]["differences"] == ["fleet, row 1, count: 1 to 2"]


def test_the_importers_remarks_stay_off_standard_output(rail):
    Path("model.dill").write_bytes(railroad_des_model())
    result = rail("simulate model.dill --router dedicated --calm --json")
    assert json.loads(result.out)["delivered_t"] > 0
    assert "ports never drain" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("simulate wrong.json --router random", "wrong.json: flows, row 1, port: unknown terminal"),
        ("compare wrong.json", "wrong.json: flows, row 1, port"),
        ("convert wrong.json shuttle.yaml --force", "wrong.json: flows, row 1, port"),
        ("convert shuttle.yaml ./shuttle.yaml", "is the file being read"),
        ("convert corridor shuttle.yaml", "--force"),
        ("generate tiny shuttle.yaml", "--force"),
        ("roll single-track shuttle.yaml", "--force"),
        ("convert corridor out.txt", "out.txt: unknown format"),
        ("simulate corridor --router least-idel", "Did you mean 'least-idle'?"),
        ("simulate corridor --router ./gone/run", "there is no policy here"),
        ("simulate corridor --router lookahead:lookahead", "a rule or a run"),
        ("dispatch month.xlsx --router random --plan month.xlsx", "holds the scenario"),
        ("report corridor --router random --out shuttle.yaml", "the ending .html"),
        ("roll shuttle.yaml later.yaml --router random", "has no dates to roll forward"),
        ("roll shuttle.yaml shuttle.yaml", "is the file being read"),
        ("roll shuttle.yaml x.yaml start=2026-03-01 --router random", "before the horizon"),
        ("roll single-track x.yaml --to 03/04/2026 --router random", "either of two dates"),
        ("dispatch shuttle.yaml --router random --previous gone.xlsx", "gone.xlsx: can't be read"),
        ("dispatch shuttle.yaml --router random --previous shuttle.yaml", "is not a plan"),
        ("dispatch shuttle.yaml --router random --threshold 5", "Name it with --previous"),
        ("options shuttle.yaml --router random --option train=2", "Did you mean 'trains'?"),
        ("fleet corridor --router random --trains 0", "Use 1 to 2,000"),
        ("compare corridor flows.demand=1", "Did you mean 'demand_t'?"),
        ("simulate corridor --router random --episodes 0", "--episodes"),
        ("simulate corridor --router random --plan shuttle.yaml", "the ending .csv or .xlsx"),
        ("simulate corridor --router random --plan gone/plan.csv", "can't be written"),
    ],
)
def test_a_mistake_exits_2_with_a_message_and_loses_nothing(rail, arguments, message):
    Path("wrong.json").write_text(json.dumps(shuttle_data(flows=[flow(port="Key")])))
    before = Path("shuttle.yaml").read_bytes()
    result = rail(arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert Path("shuttle.yaml").read_bytes() == before


def test_a_rule_needs_neither_torch_nor_ray():
    script = (
        "import sys; sys.modules.update(torch=None, ray=None); "
        "from rl_platform.cli import main; main()"
    )
    arguments = ["rail", "simulate", "corridor", "--router", "dedicated", "--calm", "--json"]
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments])
    assert json.loads(printed)["delivered_t"] == 1_050_000
