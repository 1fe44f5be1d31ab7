"""The rules of the railway, on cases worked out by hand."""

import numpy as np
import pytest

from rail_env import Railways
from rail_scenarios import flow, shuttle, terminals
from rail_trips import play_trips

TWO_TRAINS = [{"capacity_t": 100, "count": 2}]


def trips_of(**changes):
    return play_trips(Railways(shuttle(**changes), 1))


def closed(terminal, start_h, hours):
    return {"terminal": terminal, "start_h": start_h, "hours": hours}


def test_a_trip_passes_through_each_step():
    trip = trips_of(terminals=terminals({"release_h": 0.5}, {"release_h": 3}))[0]
    assert (trip.decided_h, trip.at_mine_h, trip.load_start_h, trip.load_end_h) == (0, 2, 2, 3)
    assert (trip.left_mine_h, trip.at_port_h, trip.unload_start_h) == (3.5, 8.5, 8.5)
    assert (trip.unload_end_h, trip.free_h) == (10.5, 13.5)


def test_empty_and_loaded_runs_each_take_their_quickest_path():
    detour = {"loaded_h": 1, "empty_h": 4}
    trip = trips_of(
        junctions=[{"name": "Yard"}],
        links=[
            {"from": "Pit", "to": "Quay", "loaded_h": 5, "empty_h": 2},
            {"from": "Yard", "to": "Pit", **detour},
            {"from": "Yard", "to": "Quay", **detour},
        ],
    )[0]
    assert (trip.at_mine_h, trip.at_port_h - trip.left_mine_h) == (2, 2)


def test_a_train_starts_where_and_when_it_is_placed():
    trip = trips_of(fleet=[{"capacity_t": 100, "start": "Pit", "available_h": 7}])[0]
    assert (trip.decided_h, trip.at_mine_h) == (7, 7)


@pytest.mark.parametrize(
    ("mine", "starts_h"),
    [
        ({}, [2, 3]),
        ({"slots": 2}, [2, 2]),
        ({"release_h": 4}, [2, 3]),
        ({"stocks": [{"initial_t": 50, "capacity_t": 500, "refill_t_per_h": 10}]}, [5, 15]),
        ({"stocks": [{"initial_t": 100, "capacity_t": 100, "refill_t_per_h": 10}]}, [2, 12]),
    ],
    ids=["one slot", "two slots", "release frees the slot", "refill", "refill stops when full"],
)
def test_trains_that_arrive_together_load_in_train_order(mine, starts_h):
    first, second, *_ = trips_of(terminals=terminals(mine), fleet=TWO_TRAINS)
    assert (first.train, second.train) == (0, 1)
    assert [first.load_start_h, second.load_start_h] == pytest.approx(starts_h)


def test_a_full_port_drains_before_it_takes_a_load():
    stock = {"initial_t": 300, "capacity_t": 300, "drain_t_per_h": 10}
    assert trips_of(terminals=terminals(port={"stocks": [stock]}))[0].unload_start_h == 10


def test_a_head_without_stock_holds_up_the_queue():
    stocks = [
        {"product": "ore", "initial_t": 0, "capacity_t": 100, "refill_t_per_h": 10},
        {"product": "coal", "initial_t": 100, "capacity_t": 100},
    ]
    scenario = shuttle(
        terminals=terminals({"stocks": stocks, "slots": 2}),
        flows=[flow(product="ore"), flow(product="coal")],
        fleet=TWO_TRAINS,
    )
    ore, coal, *_ = play_trips(Railways(scenario, 1), lambda railway: railway.train[0])
    assert (ore.load_start_h, coal.load_start_h) == (10, 10)


def test_maintenance_lets_a_service_finish_and_no_other_start():
    windows = [closed("Pit", 2.5, 3), closed("Pit", 4, 4), closed("Pit", 5, 1)]
    first, second, *_ = trips_of(fleet=TWO_TRAINS, maintenance=windows)
    assert (first.load_end_h, second.load_start_h) == (3, 8)


@pytest.mark.parametrize(("available_h", "delivered_t"), [(4, 200), (4.1, 100)])
def test_only_services_that_end_by_the_horizon_count(available_h, delivered_t):
    railway = Railways(shuttle(fleet=[{"capacity_t": 100, "available_h": available_h}]), 1)
    play_trips(railway)
    assert railway.results()["operated_t"] == 200
    assert railway.results()["delivered_t"] == delivered_t


def test_value_is_capped_at_demand_and_weighted_by_priority():
    railway = Railways(shuttle(flows=[flow(demand_t=150, priority=2), flow(demand_t=50)]), 1)
    play_trips(railway)
    results = {key: values[0] for key, values in railway.results().items()}
    assert results == {
        "operated_t": 300,
        "delivered_t": 200,
        "demand_met_t": 150,
        "demand_met": 0.75,
        "value_t": 300,
    }


@pytest.mark.parametrize(("parking", "trips"), [(True, 1), (False, 5)])
def test_trains_park_once_loads_under_way_cover_the_demand(parking, trips):
    scenario = shuttle(flows=[flow(demand_t=100)], fleet=TWO_TRAINS, horizon_days=21 / 24)
    assert len(play_trips(Railways(scenario, 1, parking=parking))) == trips


def test_the_mask_drops_a_flow_whose_stock_is_too_small_for_the_train():
    stocks = [
        {"product": "ore", "initial_t": 0, "capacity_t": 99},
        {"product": "coal", "initial_t": 0, "capacity_t": 100},
    ]
    flows = [flow(product="ore"), flow(product="coal")]
    railway = Railways(shuttle(terminals=terminals(port={"stocks": stocks}), flows=flows), 1)
    railway.reset([0])
    assert railway.mask.tolist() == [[False, True]]


def test_the_mask_drops_a_flow_on_another_line():
    far = terminals({"name": "Far pit"}, {"name": "Far quay"})
    times = {"loaded_h": 5, "empty_h": 2}
    scenario = shuttle(
        terminals=terminals() + far,
        links=[
            {"from": "Pit", "to": "Quay"} | times,
            {"from": "Far pit", "to": "Far quay"} | times,
        ],
        flows=[flow(), flow(mine="Far pit", port="Far quay")],
    )
    railway = Railways(scenario, 1)
    railway.reset([0])
    assert railway.mask.tolist() == [[True, True]]  # an unplaced train may start on either
    railway.step([1])
    assert railway.mask.tolist() == [[False, True]]


def test_the_episode_ends_when_nothing_more_can_happen():
    stock = {"initial_t": 100, "capacity_t": 100}
    _, stuck = trips_of(terminals=terminals({"stocks": [stock]}))
    assert stuck.at_mine_h == 12
    assert np.isnan(stuck.load_start_h)
