"""No figure rests on a made-up state, and no headline flatters. A trip takes 10 hours."""

import openpyxl
import pytest

import rl_platform
from rail_scenarios import flow, shuttle, terminals
from rl_platform.apps.rail.planning.case import open_case
from rl_platform.apps.rail.planning.dispatch import make_dispatch
from rl_platform.apps.rail.planning.months import play_months
from rl_platform.apps.rail.planning.orders import dispatch_data, dispatch_text
from rl_platform.apps.rail.planning.outlook import demand_outlook, demand_table
from rl_platform.apps.rail.planning.roll import roll_forward
from rl_platform.apps.rail.planning.simulation import months_in_tables
from rl_platform.apps.rail.planning.workbook import write_plan
from rl_platform.tasks.rail.comparison import compare

STATE = {
    "now": "2026-03-01 12:00",
    "trains": [{"train": "Ana", "place": "Quay"}, {"train": "Bo", "place": "Quay"}],
    "stocks": [{"terminal": "Pit", "stock_t": 100}],
    "delivered": [{"flow": 1, "delivered_t": 200}],
}
SHIPS = [
    {"name": "MV Rio", "flow": 1, "tonnes": 200, "due_h": 15},
    {"name": "MV Sol", "flow": 1, "tonnes": 100, "from_h": 25, "due_h": 40},
]
LATE = shuttle(start="2026-03-01", horizon_days=2, demand=SHIPS)
CLOSURE = "maintenance.new={terminal: Quay, start_h: 5, hours: 20}"


def at_noon(initial_t=300, **state):
    return shuttle(
        start="2026-03-01",
        terminals=terminals({"stocks": [{"initial_t": initial_t, "capacity_t": 9000}]}),
        fleet=[{"capacity_t": 100, "names": ["Ana", "Bo"]}, {"capacity_t": 100, "available_h": 13}],
        state=STATE | state,
    )


def dispatch(scenario, *changes):
    return make_dispatch(open_case(scenario, "earliest", changes), 2, 0, every_trip=True)


def simulate(scenario, episodes=2):
    case = open_case(scenario, "earliest")
    return months_in_tables(case, play_months(scenario, case.router, episodes, 0), 0, False)


@pytest.mark.parametrize(
    ("gap", "message"),
    [
        ({"stocks": []}, "state, stocks: has no row for Pit"),
        ({"trains": STATE["trains"][:1]}, "state, trains: has no row for train Bo[.]"),
        ({"delivered": []}, "state, delivered: has no row"),
    ],
)
def test_a_later_state_with_a_gap_is_refused(gap, message):
    for command in (rl_platform.dispatch, open_case):
        with pytest.raises(rl_platform.UserError, match=message):
            command(at_noon(**gap), "earliest")


def test_a_whole_state_needs_no_row_for_a_train_that_is_yet_to_come_or_only_imagined():
    assert rl_platform.dispatch(at_noon(), "earliest", changes="trains=+1")["expected_t"] == 300


def test_a_stock_that_cannot_bind_is_needed_for_orders_but_not_for_totals():
    plenty = at_noon(initial_t=8000, stocks=[])
    assert simulate(plenty)[1]["value_t"] == 400
    with pytest.raises(rl_platform.UserError, match="has no row for Pit"):
        rl_platform.dispatch(plenty, "earliest")


def test_what_roll_writes_has_no_gap_though_nothing_has_happened():
    idle = shuttle(start="2026-03-01", flows=[flow(demand_t=100)], fleet=[{"capacity_t": 100}] * 2)
    rolled = roll_forward(open_case(idle, "earliest", [CLOSURE]), "12h", None, 0)
    assert rl_platform.dispatch(rolled, "earliest")["without_order"] == [1, 2]


@pytest.mark.parametrize("name", ["plan.csv", "plan.xlsx", None])
def test_a_plan_is_followed_only_with_the_changes_that_it_was_made_with(tmp_path, name):
    result = dispatch(LATE, CLOSURE)
    plan = tmp_path / name if name else dispatch_data(result)
    if name:
        write_plan(plan, result.case, result.plan, result.outlook, result)
    with pytest.raises(rl_platform.UserError, match=r"was made with 'maintenance\.new="):
        roll_forward(open_case(LATE, "earliest"), "12h", plan, 0)
    rolled = roll_forward(open_case(LATE, "earliest", [CLOSURE]), "12h", plan, 0)
    again = roll_forward(open_case(rolled, "earliest"), "12h", plan, 0)  # it holds the closure now
    assert sum(row.delivered_t for row in again.state.delivered) == 0


def test_late_tonnes_are_shown_as_late_in_every_headline():
    result = dispatch(LATE)
    text, data = dispatch_text(result), dispatch_data(result)
    assert "200 t of the 300 t wanted on time, or 66.7%. Another 100 t comes late." in text
    assert "Falling short: Pit to Quay, 100 t late." in text
    assert (data["on_time_t"], data["late_t"]) == (200, 100)
    assert "on time: 200.0 ± 0.0 t, or 66.7 ± 0.0% of all demand. Late: 100" in simulate(LATE)[0]
    assert "66.7% on time, 33.3% late" in str(compare(LATE, {}, 2)[0])


def test_a_near_miss_is_never_shown_as_100_percent():
    case = open_case(LATE, "earliest")
    months = play_months(LATE, case.router, 2, 0)
    months.results["late_t"][:] = 0.03
    assert "or 99.9 ± 0.0% of all demand" in months_in_tables(case, months, 0, False)[0]
    ship = demand_outlook(LATE, months)[0]._replace(chance_on_time=0.998)
    assert "99%" in demand_table(LATE, [ship], "").rows[0]


def test_an_order_names_its_ship_and_the_workbook_lists_the_ships(tmp_path):
    result = dispatch(LATE)
    served = [(trip["ship"], trip["chance_in_time"]) for trip in result.plan]
    assert served == [("MV Rio", 1), ("MV Rio", 0), ("MV Sol", 1)]
    assert "For MV Rio. " in dispatch_text(result)
    write_plan(tmp_path / "plan.xlsx", result.case, result.plan, result.outlook, result)
    book = openpyxl.load_workbook(tmp_path / "plan.xlsx")
    assert book["Summary"]["A1"].value == "shuttle, as of Sunday 01 March 2026, 00:00"
    assert [row[3] for row in book["Orders by train"].values][1:3] == ["MV Rio", "MV Rio (late)"]
    _, *ships = book["Ships"].values
    assert [(row[0], LATE.hour_of(row[2]), LATE.hour_of(row[3]), row[4]) for row in ships] == [
        ("MV Rio", 15, 20, 0),
        ("MV Sol", 40, 30, 100),
    ]


def test_no_bound_is_shown_that_a_month_passed():
    lucky = shuttle(horizon_days=0.4, disturbances={"transit_spread": 0.3})
    for shown, figures in (simulate(lucky, 20), compare(lucky, {}, 20)):
        assert (figures["bound_t"], figures["calm_bound_t"]) == (None, pytest.approx(60))
        assert "No bound is shown" in str(shown)
