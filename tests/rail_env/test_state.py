"""Months that go on from a `state` table, or from a copy."""

import numpy as np
import pytest

from rail_env import Railways, ScenarioError, load_scenario
from rail_env.validation import validate_scenario
from rail_scenarios import MONDAY, flow, random_scenario, shuttle_data, terminals

START = {"start": "2026-03-02", "now": "2026-03-02 06:00"}  # hour 6 of the shuttle's day


def at(hour):
    return f"2026-03-02 {hour:02}:00"


def under_way(*trains, state=None, **changes):
    rows = [{"train": number} | train for number, train in enumerate(trains, 1)]
    fleet = [{"capacity_t": 100, "count": len(trains), "start": "Quay"}]
    state = START | {"trains": rows} | (state or {})
    return validate_scenario(shuttle_data(fleet=fleet, state=state) | changes)


def opened(scenario, count=1):
    railways = Railways(scenario, count)
    railways.reset(np.arange(count))
    return railways


def finish(railways):
    while not railways.done.all():
        railways.step(railways.feature("gain").argmax(axis=1))
    return railways.results()


@pytest.mark.parametrize(
    ("train", "free_h"),
    [
        ({"place": "Pit"}, 6),
        ({"place": "Quay", "arrival": at(9)}, 9),
        ({"flow": 1, "place": "Quay"}, 6 + 2 + 1 + 5 + 2),
        ({"flow": "Pit to Quay", "arrival": at(7)}, 7 + 1 + 5 + 2),
        ({"flow": 1, "place": "Pit", "arrival": at(3)}, 6 + 1 + 5 + 2),
        ({"flow": 1, "place": "Pit", "service_end": at(7)}, 7 + 5 + 2),
        ({"flow": 1, "place": "Pit", "load_t": 100}, 6 + 5 + 2),
        ({"flow": 1, "load_t": 50, "arrival": at(8)}, 8 + 1),
        ({"flow": 1, "place": "Quay", "service_end": at(7)}, 7),
    ],
)
def test_a_train_goes_on_from_where_it_is(train, free_h):
    assert opened(under_way(train)).now_h == free_h


def test_a_queue_is_served_in_order_of_arrival_once_the_slot_is_free():
    waiting = {"flow": 1, "place": "Quay", "load_t": 100}
    railway = opened(
        under_way(
            waiting | {"arrival": at(5)},
            waiting | {"arrival": at(4)},
            waiting | {"service_end": at(7)},
        )
    )
    freed = []
    for _ in range(3):
        freed.append((railway.train[0], railway.now_h[0]))
        railway.park()
    assert freed == [(2, 7), (1, 9), (0, 11)]
    assert railway.done.all()


def test_stocks_are_as_given_at_that_moment():
    stock = {"initial_t": 500, "capacity_t": 500}
    scenario = under_way(
        {"flow": 1, "place": "Pit"},
        terminals=terminals(
            {"stocks": [stock | {"refill_t_per_h": 20}]}, {"stocks": [stock | {"drain_t_per_h": 5}]}
        ),
        state={
            "stocks": [{"terminal": "Pit", "stock_t": 40}, {"terminal": "Quay", "stock_t": 450}]
        },
    )
    trip = opened(scenario).latest_trips()
    assert (trip["load_start_h"], trip["unload_start_h"]) == (6 + 60 / 20, 6 + 50 / 5)


def test_deliveries_and_loads_under_way_count_against_demand():
    scenario = under_way(
        {"flow": 1, "load_t": 60, "arrival": at(8)},
        {"place": "Quay"},
        flows=[flow(demand_t=300)],
        state={"delivered": [{"flow": 1, "delivered_t": 250}]},
    )
    railway = opened(scenario)
    assert railway.done.all()
    assert (railway.results()["delivered_t"], railway.results()["operated_t"]) == (310, 310)
    assert railway.bound_t == 300


@pytest.mark.parametrize("seed", range(10))
def test_a_state_that_says_nothing_new_changes_nothing(seed):
    plain = random_scenario(seed)
    plain = plain.model_copy(
        update={"disturbances": plain.disturbances.model_copy(update={"demand_spread": 0.0})}
    )
    dated = validate_scenario(plain.model_dump(by_alias=True) | {"state": {"now": at(6)}})
    np.testing.assert_allclose(*(finish(opened(each, 5))["value_t"] for each in (plain, dated)))
    assert Railways(dated, 1).bound_t == pytest.approx(Railways(plain, 1).bound_t)


def test_the_bound_is_for_the_rest_of_the_month_and_still_a_ceiling():
    railway = Railways(load_scenario(MONDAY), 1, calm=True)
    railway.reset([0])
    assert finish(railway)["value_t"] < railway.bound_t < opened(load_scenario("harvest")).bound_t


def test_a_copy_draws_an_arrival_from_the_times_that_are_still_possible():
    # Train 1 is due at hour 16, give or take 5, and has not come when train 2 decides at hour 15.
    scenario = under_way(
        {"flow": 1, "load_t": 100, "arrival": at(16)},
        {"place": "Quay", "arrival": at(15)},
        disturbances={"transit_spread": 0.5},
    )
    real = opened(scenario, 20)
    late = int(np.flatnonzero(np.isnan(real.latest_trips()["at_port_h"][:, 0]))[0])
    copies = Railways(scenario, 2000)
    copies.branch(real, late, np.arange(2000))
    copies.park()
    arrival_h = copies.latest_trips()["at_port_h"][:, 0]
    np.testing.assert_allclose(np.quantile(arrival_h, [0, 0.5, 1]), [15, 18, 21], atol=0.2)


@pytest.mark.parametrize(
    ("train", "state", "message"),
    [
        ({"place": "Key"}, {}, "state, trains, row 1, place: unknown terminal or junction 'Key'"),
        ({"place": "Pit", "train": 2}, {}, "the fleet has 1"),
        ({}, {}, "place: is blank"),
        ({"place": "Pit", "load_t": 5}, {}, "flow: is blank"),
        ({"flow": 2, "place": "Pit"}, {}, "there is no flow 2"),
        ({"flow": "Pit to Key", "place": "Pit"}, {}, "Did you mean 'Pit to Quay'"),
        ({"flow": 1}, {}, "arrival: is blank"),
        ({"flow": 1, "place": "Pit", "load_t": 101}, {}, "holds only 100 t"),
        ({"flow": 1, "place": "Quay", "arrival": at(1)}, {}, "not at 'Pit' yet"),
        ({"flow": 1, "place": "Pit", "service_end": at(1)}, {}, "service_end: is in the past"),
        ({"flow": 1, "service_end": at(7)}, {}, "in service is at 'Pit' or 'Quay'"),
        ({"place": "Pit", "arival": at(7)}, {}, "Did you mean 'arrival'"),
        ({"place": "Pit"}, {"now": "2026-03-03"}, "state, now: should lie in the 1 days"),
        ({"place": "Pit"}, {"now": "03/02/2026"}, "state, now: '03/02/2026' may be either"),
        ({"place": "Pit"}, {"now": "2026-03-02 06:00Z"}, "no zone"),
        ({"place": "Pit"}, {"stocks": [{"terminal": "Pit", "stock_t": 1}]}, "has no stocks"),
        ({"place": "Pit"}, {"delivered": [{"flow": 1, "delivered_t": 1}] * 2}, "the same flow"),
    ],
)
def test_a_state_at_odds_with_the_railway_is_refused(train, state, message):
    with pytest.raises(ScenarioError, match=message):
        under_way(train, state=state)


def test_more_services_than_slots_are_refused():
    loading = {"flow": 1, "place": "Pit", "service_end": at(7)}
    with pytest.raises(ScenarioError, match="row 2, service_end: earlier rows fill every slot"):
        under_way(loading, loading)
