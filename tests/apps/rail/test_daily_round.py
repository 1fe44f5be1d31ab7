"""Dispatch, roll and dispatch again, on a mine with a near port and a far one."""

import json

import numpy as np
import openpyxl
import pytest

import rl_platform
from rail_scenarios import flow, shuttle, terminals
from rl_platform.apps.rail.planning.case import open_case
from rl_platform.apps.rail.planning.dispatch import make_dispatch
from rl_platform.apps.rail.planning.roll import roll_forward
from rl_platform.apps.rail.planning.workbook import write_plan

NEAR, FAR = "Pit to Quay", "Pit to Cape"
QUAY_SHUT = "maintenance.new={terminal: Quay, start_h: 0, hours: 999}"
FORK = shuttle(
    start="2026-03-01",
    horizon_days=3,
    terminals=[*terminals(), {"name": "Cape", "kind": "port", "rate_t_per_h": 50}],
    links=[
        {"from": "Pit", "to": "Quay", "loaded_h": 5, "empty_h": 2},
        {"from": "Pit", "to": "Cape", "loaded_h": 8, "empty_h": 2},
    ],
    flows=[flow(demand_t=5000), flow(port="Cape", demand_t=5000)],
    fleet=[
        {"capacity_t": 100, "start": "Quay", "names": ["Ana"]},
        {"capacity_t": 100, "start": "Quay", "names": ["=Bo"], "available_h": 4},
    ],
)


def dispatch(*changes, scenario=FORK, router="earliest", **options):
    return rl_platform.dispatch(scenario, router, changes=changes, episodes=4, **options)


def flows(result):
    return [order["flow_name"] for order in result["orders"]]


def saved_plan(path, router="earliest"):
    result = make_dispatch(open_case(FORK, router), 4, 0, every_trip=True)
    write_plan(path, result.case, result.plan, result.outlook, result)
    return result.plan


def test_an_order_has_its_reason_its_runner_up_and_the_months_tonnage():
    result = dispatch()
    first = result["orders"][0]
    assert (first["train_name"], first["at_port"]) == ("Ana", "2026-03-01T08:00:00")
    assert first["reason"] == "Chosen for a delivery 3 h sooner."
    assert (first["runner_up"], first["runner_up_name"]) == (2, FAR)
    assert result["expected_t"] == first["expected_t"] == 700 + 600
    assert json.loads(json.dumps(result)) == result


def test_an_order_stands_unless_its_change_gains_more_than_the_threshold():
    yesterday = dispatch()
    kept = dispatch(QUAY_SHUT, previous=yesterday, threshold_t=600)
    assert (flows(kept), kept["changes"], kept["expected_t"]) == ([NEAR, NEAR], [], 0)
    assert kept["previous"]["afresh"] == {"changes": 2, "gain_t": 1000, "gain_margin_t": 0}

    changed = dispatch(QUAY_SHUT, previous=yesterday, threshold_t=400)
    assert (flows(changed), changed["expected_t"]) == ([FAR, FAR], 1000)
    assert [(each["from"], each["gain_t"]) for each in changed["changes"]] == [(NEAR, 500)] * 2
    assert "less waiting before it unloads" in changed["changes"][0]["reason"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("orders.new={train: Ana, flow: 2}", "must-keep order"),
        ("fleet.1.flows=2", "can no longer serve"),
        ("flows.1.demand_t=0", "already cover"),
        ("flows.1=null", "no longer in the scenario"),
    ],
)
def test_an_order_that_cannot_stand_is_changed_whatever_the_threshold(change, reason):
    first = dispatch(change, previous=dispatch(), threshold_t=1e9)["changes"][0]
    assert (first["train_name"], first["to"], first["gain_t"]) == ("Ana", FAR, None)
    assert reason in first["reason"]


@pytest.mark.parametrize("name", ["plan.csv", "plan.xlsx"])
@pytest.mark.parametrize("hours", [1, 7, 24, 33])
def test_a_rolled_state_takes_up_the_plan_where_it_has_got_to(tmp_path, name, hours):
    plan = saved_plan(tmp_path / name, router="random")
    today = roll_forward(open_case(FORK, "earliest"), f"{hours}h", tmp_path / name, 0)
    result = dispatch(scenario=today, previous=tmp_path / name, threshold_t=1e9)
    for order in result["orders"]:
        due = next(t for t in plan if t["train"] == order["train"] and t["decided_h"] >= hours)
        assert (order["flow"], order["decided_h"]) == (due["flow"], due["decided_h"])
    assert (len(result["orders"]), result["changes"]) == (2, [])


def test_a_late_train_keeps_the_order_that_it_has_not_begun(tmp_path):
    (tmp_path / "plan.csv").write_text(
        "Plan of Sunday\n\nTrain;Flow;Decided h;At port h;Free h\n"
        "1;1;23;31;33\n1;2,0;10;21;23\n1;1;0;8;10\n"
    )
    late = {"train": 1, "flow": 1, "load_t": 100, "arrival": "2026-03-01 12:00"}
    idle, none = {"train": 2, "place": "Quay"}, {"flow": 1, "delivered_t": 0}
    now = {"now": "2026-03-01 11:00", "trains": [late, idle], "delivered": [none]}
    state = f"state={json.dumps(now)}"
    orders = dispatch(state, previous=tmp_path / "plan.csv", threshold_t=1e9)["orders"]
    assert {each["train"]: each["flow_name"] for each in orders} == {1: FAR, 2: NEAR}


def test_a_plan_is_matched_by_names_after_the_flows_and_the_fleet_are_sorted():
    yesterday = dispatch("orders.new={train: Ana, flow: 2}")
    resorted = FORK.model_copy(update={"flows": FORK.flows[::-1], "fleet": FORK.fleet[::-1]})
    orders = dispatch(scenario=resorted, previous=yesterday, threshold_t=1e9)["orders"]
    assert {each["train_name"]: each["flow_name"] for each in orders} == {"Ana": FAR, "=Bo": NEAR}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train,flow\nAnna,1\n", "row 2, train: unknown 'Anna'. Did you mean 'Ana'"),
        ("train,flow\n1,7\n", "row 2, flow: there is no flow 7"),
        ("train,flow,decided\n1,1,soon\n", "row 2, decided"),
        ("train,flow,mine,port\n1,1,Pit,Quay\n2,1,Pit,Cape\n", "row 3, flow: 1 is 'Pit to Cape'"),
        ("train,flow,mine,port\n1,1,Shaft,Dock\n", "none of this scenario's trains and flows"),
        ("a,b\n1,2\n", "no row names the columns"),
    ],
)
def test_a_wrong_plan_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "plan.csv").write_text(text)
    with pytest.raises(rl_platform.UserError, match=f"plan.csv: .*{message}"):
        dispatch(previous=tmp_path / "plan.csv")


def test_next_months_demand_keeps_the_trains_running_and_a_late_ship_is_named():
    ship = "demand.new={flow: 1, name: MV Rio, tonnes: 300, due_h: 15, late_share: 0.5}"
    (row,) = dispatch(ship, "flows.2.demand_t=0")["demand"]
    assert (row["name"], row["on_time_t"], row["late_t"], row["late_h"]) == ("MV Rio", 200, 100, 5)

    done = "flows.2.demand_t=0", "demand.new={flow: 1, tonnes: 100, due_h: 24}"
    assert dispatch(*done)["without_order"] == [2]
    assert (
        dispatch(*done, "demand.new={flow: 1, tonnes: 900, from_h: 24, due_h: 72}")["without_order"]
        == []
    )


def test_demand_that_is_due_after_the_horizon_is_not_yet_short():
    rows = [f"demand.new={{flow: 1, tonnes: 2000, due_h: {hour}}}" for hour in (70, 99)]
    near, _ = dispatch(*rows)["flows"]
    assert (near["met_t"], near["shortfall_t"], near["not_yet_due_t"]) == (1300, 700, 2000)


def test_the_workbook_opens_on_a_summary_and_has_orders_and_arrivals(tmp_path):
    plan = saved_plan(tmp_path / "plan.xlsx")
    book = openpyxl.load_workbook(tmp_path / "plan.xlsx")
    assert book.sheetnames == ["plan", "Summary", "Orders by train", "Arrivals by terminal"]
    assert "1,300 t of the 10,000 t wanted" in book.active["A2"].value
    assert ("All flows", 10_000, 1300, 8700, 13, None) in book.active.values

    _, *orders = book["Orders by train"].values
    assert [row[:2] for row in orders if row[8]] == [("Ana", "next"), ("=Bo", "next")]
    assert len(orders) == len(plan)
    _, *arrivals = book["Arrivals by terminal"].values
    at_quay = [row[4] for row in arrivals if row[0] == "Quay"]
    assert at_quay == sorted(at_quay)
    assert np.diff(at_quay[:3]).astype("timedelta64[h]").astype(int).tolist() == [4, 6]
    cells = (cell for sheet in book for row in sheet for cell in row)
    assert {cell.data_type for cell in cells if cell.value == "=Bo"} == {"s"}
