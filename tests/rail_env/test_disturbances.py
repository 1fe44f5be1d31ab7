"""Disturbances have the stated distributions, and are the same for every router."""

import numpy as np
import pytest
from scipy import stats

from rail_env import Railways, load_scenario
from rail_scenarios import flow, shuttle
from rail_trips import play_trips

MONTHS = 4000


def first_trips(**disturbances):
    railways = Railways(shuttle(disturbances=disturbances, horizon_days=5), MONTHS)
    railways.reset(np.arange(MONTHS))
    railways.step(np.zeros(MONTHS, int))
    trips = {key: values[:, 0] for key, values in railways.latest_trips().items()}
    return trips | {"demand_t": railways.flow_results()["demand_t"][:, 0]}


def test_each_run_service_and_demand_has_its_own_uniform_draw():
    trip = first_trips(transit_spread=0.3, service_spread=0.2, demand_spread=0.1)
    factors_and_spreads = [
        (trip["at_mine_h"] / 2, 0.3),
        ((trip["load_end_h"] - trip["load_start_h"]) / 1, 0.2),
        ((trip["at_port_h"] - trip["left_mine_h"]) / 5, 0.3),
        ((trip["unload_end_h"] - trip["unload_start_h"]) / 2, 0.2),
        (trip["demand_t"] / 1000, 0.1),
    ]
    for factors, spread in factors_and_spreads:
        assert stats.kstest(factors, stats.uniform(1 - spread, 2 * spread).cdf).pvalue > 0.001
    correlations = np.corrcoef([factors for factors, _ in factors_and_spreads])
    assert correlations == pytest.approx(np.eye(5), abs=0.05)


def test_outages_are_a_poisson_process():
    trip = first_trips(outage_every_h=10, outage_h=4)
    # A train finds the port open if no outage began in the 4 h before it came.
    found_open = trip["unload_start_h"] == trip["at_port_h"]
    assert found_open.mean() == pytest.approx(np.exp(-4 / 10), abs=0.025)


def test_routers_that_choose_differently_meet_the_same_month():
    every_kind = load_scenario("harvest").disturbances.model_dump() | {"outage_every_h": 10}
    scenario = shuttle(flows=[flow(demand_t=9000)] * 2, disturbances=every_kind, horizon_days=10)

    def deliveries_h(action, seed):
        trips = play_trips(Railways(scenario, 1), lambda _: action, seed)
        return [trip.unload_end_h for trip in trips[:-1]]

    assert deliveries_h(0, seed=5) == deliveries_h(1, seed=5) != deliveries_h(0, seed=6)


def test_calm_months_are_all_alike():
    railways = Railways(load_scenario("harvest"), 3, calm=True)
    railways.reset([1, 2, 3])
    while not railways.done.all():
        assert (railways.observation == railways.observation[0]).all()
        railways.step([0, 0, 0])
    assert np.ptp(railways.results()["value_t"]) == 0


def test_a_router_sees_no_draw_that_lies_ahead():
    railways = Railways(load_scenario("corridor"), 8)
    railways.reset(np.arange(8))
    for train in range(20):  # all twenty are sent off at hour 0, before any run has ended
        assert (railways.observation == railways.observation[0]).all()
        assert (railways.reward == railways.reward[0]).all()
        railways.step(np.full(8, train % 10))
    assert (railways.observation != railways.observation[0]).any()
