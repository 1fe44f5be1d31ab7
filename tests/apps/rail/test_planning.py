"""The planner's questions, on the shuttle: 2 h empty, 1 loading, 5 loaded and 2 unloading."""

import numpy as np
import pytest

from rail_env import load_scenario
from rail_env.railways import TRIP_TIMES
from rail_scenarios import MONDAY, flow, random_scenario, shuttle, terminals
from rl_platform.apps.rail.planning.case import open_case
from rl_platform.apps.rail.planning.dispatch import dispatch_plan
from rl_platform.apps.rail.planning.fleet import fleet_curve
from rl_platform.apps.rail.planning.plan import make_plan
from rl_platform.apps.rail.planning.replay import follow
from rl_platform.apps.rail.planning.timeline import Timeline
from rl_platform.tasks.rail.routers.registry import RULES

ROUTER = RULES["least-idle"](shuttle())


def timeline(scenario):
    return Timeline(scenario, make_plan(scenario, ROUTER, 0, calm=True))


@pytest.mark.parametrize("scenario", [load_scenario(MONDAY), *map(random_scenario, range(6))])
def test_following_a_plan_in_a_calm_month_gives_its_times(scenario):
    plan = make_plan(scenario, ROUTER, 0, calm=True)
    planned_h = np.array([[trip[step] for step in TRIP_TIMES] for trip in plan])
    known = np.isfinite(planned_h)
    np.testing.assert_allclose(follow(scenario, plan, [0], calm=True)[0][known], planned_h[known])


def test_arrivals_have_the_spread_of_the_runs():
    first, _, last = dispatch_plan(shuttle(disturbances={"transit_spread": 0.5}), ROUTER, 1000, 0)
    assert first["at_mine_h"] == 2
    assert (first["at_mine_p10_h"], first["at_mine_p90_h"]) == pytest.approx((1.2, 2.8), abs=0.06)
    assert last["at_port_p10_h"] < last["at_port_h"] == 28 < last["at_port_p90_h"]
    assert first["chance_in_time"] == 1
    assert last["chance_in_time"] < 0.1


def test_the_fleet_curve_flattens_when_the_port_is_full():
    _, figures = fleet_curve(open_case(shuttle(), "least-idle"), [9, 1, 2, 8], episodes=1, seed=0)
    points = [(each["trains"], each["value_t"]) for each in figures["fleets"]]
    assert points == [(1, 200), (2, 400), (8, 800), (9, 800)]


def test_a_timeline_accounts_for_trips_queues_and_terminals():
    # The second train waits from hour 2 to 3 at the mine, and from 9 to 10 at the port.
    month = timeline(shuttle(fleet=[{"capacity_t": 100, "count": 2}], flows=[flow(demand_t=200)]))
    mine, port = month.scenario.terminals
    assert [hours[0] for hours in month.cycles_h().values()] == [2, 1, 3, 5]
    assert (month.busy_share(mine), month.busy_share(port)) == (2 / 24, 4 / 24)
    assert month.queue_lengths(port, np.array([0, 8, 10, 24])).tolist() == [0, 0.5, 0]


def test_waits_on_single_track_are_told_from_running():
    # The second train waits 2 h behind the first going out, and the first 1 h for it at the mine.
    links = [{"from": "Pit", "to": "Quay", "loaded_h": 5, "empty_h": 2, "loops": 0}]
    fleet = [{"capacity_t": 100, "count": 2}]
    month = timeline(shuttle(links=links, fleet=fleet, flows=[flow(demand_t=200)]))
    hours = {activity: each[0] for activity, each in month.cycles_h().items()}
    assert (hours["running empty"], hours["running loaded"]) == (2, 5)
    assert month.line_waiting_h().tolist() == [2 * hours["waiting on the line"]] == [2 + 1 + 4]


def test_a_stock_curve_stops_at_its_capacity_and_drops_by_each_load():
    stock = {"initial_t": 100, "capacity_t": 150, "refill_t_per_h": 50}
    month = timeline(shuttle(terminals=terminals({"stocks": [stock]}), flows=[flow(demand_t=100)]))
    mine = month.scenario.terminals[0]
    corners = list(dict.fromkeys(month.stock_curve(mine, mine.stocks[0])))
    assert corners == [(0, 100), (1, 150), (2, 150), (2, 50), (4, 150), (24, 150)]


def test_stock_curves_from_a_state_start_there_and_stay_in_bounds():
    month = timeline(load_scenario(MONDAY))
    curves = {
        (terminal.name, stock.product): (np.array(month.stock_curve(terminal, stock)), stock)
        for terminal in month.scenario.terminals
        for stock in terminal.stocks
    }
    assert curves["Veredas", "soy"][0][0].tolist() == [198, 9500]
    for curve, stock in curves.values():
        assert -1e-6 < curve[:, 1].min() < curve[:, 1].max() < stock.capacity_t + 1e-6
