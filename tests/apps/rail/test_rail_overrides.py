from datetime import datetime

import numpy as np
import pytest

from rail_env import Railways, load_scenario
from rail_env.resizing import with_trains
from rail_env.work import initial_conditions, remaining_work
from rail_scenarios import MONDAY, flow, shuttle, terminals
from rail_trips import play_out
from rl_platform.apps.rail.overrides import apply_overrides
from rl_platform.core.errors import UserError

HARVEST, LINE = load_scenario("harvest"), load_scenario("single-track")


def demands_kt(*changes):
    return [each.demand_t / 1000 for each in apply_overrides(HARVEST, changes).flows]


def test_rows_are_picked_all_together_by_number_or_by_name():
    assert demands_kt() == [150, 72, 84, 132, 54, 66, 90, 108, 60]
    assert demands_kt("flows.demand_t=-50%") == [75, 36, 42, 66, 27, 33, 45, 54, 30]
    assert demands_kt("flows.2.demand_t=1000", "flows.2.demand_t=+500")[:3] == [150, 1.5, 84]
    assert demands_kt("flows.corn.demand_t=0", "flows.Planalto=null") == [150, 72, 0, 132, 54, 0, 0]


def test_changes_reach_every_table():
    scenario = apply_overrides(
        HARVEST,
        [
            "horizon_days=20",
            "terminals.Chapada.stocks.corn.initial_t=5",
            "terminals.Três Rios.slots=+1",
            "maintenance.new={terminal: Planalto, start_h: 1, hours: 2}",
            "disturbances=null",
            "state.now=2026-03-09 06:00",
        ],
    )
    assert (scenario.horizon_days, scenario.terminals[2].slots) == (20, 2)
    assert [stock.initial_t for stock in scenario.terminals[0].stocks] == [30000, 5]
    assert scenario.maintenance[-1].terminal == "Planalto"
    assert scenario.disturbances.transit_spread == 0
    assert scenario.state.now == datetime(2026, 3, 9, 6)


def test_a_name_may_hold_a_dot():
    links = [{"from": "St. Pit", "to": "Quay", "loaded_h": 5, "empty_h": 2}]
    flows = [flow(mine="St. Pit")]
    scenario = shuttle(terminals=terminals({"name": "St. Pit"}), links=links, flows=flows)
    assert apply_overrides(scenario, ["terminals.St. Pit.slots=3"]).terminals[0].slots == 3


def test_a_resized_fleet_keeps_its_mix():
    larger, smaller = (apply_overrides(HARVEST, [f"trains={size}"]).trains for size in ("+100%", 9))
    assert [each.capacity_t for each in larger] == [each.capacity_t for each in HARVEST.trains] * 2
    assert [each.capacity_t for each in smaller] == [7200] * 4 + [4800] * 3 + [6000] * 2


def test_the_state_follows_the_trains_that_remain():
    monday = load_scenario(MONDAY)
    fewer = with_trains(monday, 9).state.trains
    assert [each.train for each in fewer] == list(range(1, 10))
    assert [each.arrival for each in fewer] == [each.arrival for each in monday.state.trains[1::2]]


def test_under_a_state_fewer_trains_keep_their_numbers_and_the_user_is_told(capsys):
    monday = load_scenario(MONDAY)
    fewer = apply_overrides(monday, ["trains=-2"])
    assert fewer.state.trains == tuple(each for each in monday.state.trains if each.train <= 16)
    assert "takes out train 17 to 18" in capsys.readouterr().err


@pytest.mark.parametrize("loops", ["null", "0", "+1", "15"])
@pytest.mark.parametrize("has_state", [True, False])
def test_trains_under_way_keep_their_places_when_the_loops_change(loops, has_state):
    def earliest_free_h(scenario):
        network, _, snapshot = initial_conditions(scenario)
        return remaining_work(network, snapshot).network.trains["available_h"]

    line = play_out(Railways(LINE, 1, until_h=50)).as_scenario() if has_state else LINE
    changed = apply_overrides(line, [f"links.loops={loops}", "maintenance=null"])
    shift_h = earliest_free_h(changed.as_variant_of(line)) - earliest_free_h(line)
    assert np.median(abs(shift_h)) < (6 if loops == "0" else 1)


def test_a_flow_for_a_train_that_is_yet_to_come_free_must_be_an_order():
    state = {
        "now": "2026-03-01",
        "trains": [{"train": 1, "place": "Quay", "arrival": "2026-03-01 05:00"}],
    }
    with pytest.raises(UserError, match=r"orders.new=\{train: 1, flow: 1\}"):
        apply_overrides(shuttle(state=state), ["state.trains.1.flow=1"])


def test_a_key_may_begin_with_the_name_of_a_sheet():
    changes = ["stocks.Chapada.corn.initial_t=5", "stocks.1.capacity_t=+1", "scenario.name=x"]
    nested = ["terminals.1.stocks.2.initial_t=5", "terminals.1.stocks.1.capacity_t=+1", "name=x"]
    assert apply_overrides(HARVEST, changes) == apply_overrides(HARVEST, nested)
    monday = apply_overrides(load_scenario(MONDAY), ["state_stocks.Chapada.soy.stock_t=7"])
    assert monday.state.stocks[0].stock_t == 7


def test_changes_reach_the_tables_of_format_2():
    changed = apply_overrides(
        LINE,
        [
            "links.1.loops=null",
            "links.loops=+1",
            "links.Range Top to Karri Junction.loops=+1",
            "demand.MV Egret.due_h=+12",
            "orders.new={train: G3, flow: 2}",
            "flows.Wandoo to North Quay (barley).demand_t=-50%",
        ],
    )
    assert [link.loops for link in changed.links[:5]] == [None, 6, 2, 3, 8]
    assert changed.demand[4].due_h == datetime(2026, 3, 14)
    assert changed.orders[0].train == "G3"
    assert [row.tonnes for row in changed.demand[5:9]] == [60000, 21000, 27000, 96000]
    with pytest.raises(UserError, match="refer to flows by number"):
        apply_overrides(LINE, ["flows.3=null"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("trains", "is not a change"),
        ("flow.demand_t=1", "Did you mean 'flows'"),
        ("flows.demand=1", "Did you mean 'demand_t'"),
        ("flows.10.demand_t=1", "there is no row 10"),
        ("flows.1=5", "names a whole row"),
        ("flows.1.demand_t=lots", "flows, row 1, demand_t: should be a plain number"),
        ("flows.1.mine=+1", "no figure to change"),
        ("name.first=x", "is a single value"),
        ("trains=0", "Use 1 to 2,000"),
        ("trains=2.5", "whole number"),
        ("flows.9=null", "Set demand_t=0"),
        ("fleet.1.count=9", "trains=N"),
    ],
)
def test_a_wrong_change_is_named(change, message):
    with pytest.raises(UserError, match=message):
        apply_overrides(load_scenario(MONDAY), [change])
