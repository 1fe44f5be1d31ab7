"""Named and restricted trains, must-keep orders, and the running start."""

import numpy as np
import pytest

from rail_env import Railways, Scenario, load_scenario
from rail_env.resizing import with_trains
from rail_scenarios import flow, shuttle
from rail_trips import play_out, play_trips

THREE_FLOWS = [flow(product="coal"), flow(product="ore"), flow(product="coal", demand_t=0)]


def flows_by_train(scenario, **options):
    trips = play_trips(Railways(scenario, 1, **options))  # always asks for the first flow
    return [[t.flow + 1 for t in trips if t.train == n] for n in range(len(scenario.trains))]


@pytest.mark.parametrize("parking", [True, False])
def test_orders_are_kept_in_turn_even_without_demand_and_then_the_router_decides(parking):
    orders = [
        {"train": "B", "flow": 3},
        {"train": 1, "flow": "2.0"},
        {"train": "2,00", "flow": "2E+00"},
    ]
    fleet = [{"capacity_t": 100, "names": "A, B"}]
    scenario = shuttle(flows=THREE_FLOWS, fleet=fleet, orders=orders)
    assert flows_by_train(scenario, parking=parking) == [[2, 1, 1], [3, 2, 1]]


def test_a_saved_moment_keeps_the_orders_not_yet_begun():
    orders = [{"train": 1, "flow": number} for number in (3, 2, 3)]
    scenario = shuttle(flows=THREE_FLOWS, orders=orders, start="2026-03-01")
    saved = play_out(Railways(scenario, 1, until_h=4)).as_scenario()
    assert [order.flow for order in saved.orders] == ["2", "3"]
    assert saved.without_state().orders == ()


@pytest.mark.parametrize("allowed", ["ore", [2], "Pit to Quay (ore)", "ORE; 3"])
def test_a_restricted_train_serves_only_its_flows_and_the_bound_knows(allowed):
    scenario = shuttle(flows=THREE_FLOWS, fleet=[{"capacity_t": 100, "flows": allowed}])
    assert flows_by_train(scenario) == [[2, 2, 2]]
    data = scenario.as_data()
    data["flows"][0]["priority"] = 5
    assert Railways(Scenario.model_validate(data), 1).bound_t == pytest.approx(240)


def test_a_resized_fleet_keeps_names_and_orders():
    fleet = [{"capacity_t": 100, "names": ["A", "B"]}, {"capacity_t": 50, "count": 2}]
    scenario = shuttle(fleet=fleet, orders=[{"train": n, "flow": 1} for n in (1, 2, 4)])
    assert with_trains(scenario, 6).train_names == ["A", "B", "3", "4", "5", "6"]
    halved = with_trains(scenario, 2)
    assert (halved.train_names, [each.train for each in halved.orders]) == (["B", "2"], ["B", 2])


def test_a_warm_up_leaves_trains_under_way_at_the_demands_pace_and_counts_no_delivery():
    # A load every 4 hours, each taking 10: those sent at hours -8 and -4 are still under way.
    fleet = [{"capacity_t": 100, "count": 5}, {"capacity_t": 100, "available_h": 23}]
    railway = Railways(shuttle(flows=[flow(demand_t=600)], fleet=fleet, warm_up_days=1), 1)
    railway.reset([0])
    assert (railway.now_h, railway.results()["delivered_t"]) == (0, 0)
    assert railway.feature("uncommitted").item() == pytest.approx(400)
    while not railway.done[0]:
        railway.park()
    assert np.sort(railway.latest_trips()["unload_end_h"][0])[:2].tolist() == [2, 6]
    assert railway.results()["delivered_t"] == 200


def test_a_running_start_meets_more_of_a_demand_that_each_month_still_draws():
    standing = load_scenario("grain-line")
    running = Scenario.model_validate(standing.as_data() | {"warm_up_days": 10})
    before, after = (play_out(Railways(each, 4), range(4)) for each in (standing, running))
    np.testing.assert_equal(*(each.flow_results()["demand_t"] for each in (before, after)))
    assert (after.results()["demand_met"] > before.results()["demand_met"] + 0.03).all()


def test_a_state_overrules_the_warm_up():
    state = {"now": "2026-03-01"}
    plain, warm = (shuttle(state=state, warm_up_days=days) for days in (0, 0.3))
    np.testing.assert_equal(*(play_out(Railways(s, 1)).latest_trips() for s in (plain, warm)))
