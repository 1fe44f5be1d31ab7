"""What holds in every episode, checked from the trips alone on random scenarios."""

from typing import NamedTuple

import numpy as np
import pytest

from rail_env import Railways
from rail_scenarios import random_scenario
from rail_trips import at_random, play_out, play_trips

SEEDS = range(40)
ROUNDING = 1e-6


class Visit(NamedTuple):
    arrival_h: float
    start_h: float  # like `end_h`, infinite if the horizon came first
    end_h: float
    load_t: float
    product: str


@pytest.fixture(scope="module", params=SEEDS)
def episode(request):
    """Even seeds have outages, whose times the trips don't show."""
    railway = Railways(random_scenario(request.param, outages=request.param % 2 == 0), 1)
    return railway, play_trips(railway, at_random(request.param), seed=request.param)


def visits_to(terminal, scenario, trips):
    """In order of arrival."""
    verb = "load" if terminal.kind == "mine" else "unload"
    keys = f"at_{terminal.kind}_h", f"{verb}_start_h", f"{verb}_end_h"
    visits = []
    for trip in trips:
        flow = scenario.flows[trip.flow]
        times_h = np.nan_to_num([getattr(trip, key) for key in keys], nan=np.inf)
        if terminal.name in (flow.mine, flow.port) and np.isfinite(times_h[0]):
            visits.append(Visit(*times_h, trip.load_t, flow.product))
    return sorted(visits, key=lambda visit: (visit.arrival_h, visit.start_h))


def stock_level_t(terminal, stock, visits, time_h):
    """The level at a time, after the given visits."""
    change_t_per_h = stock.refill_t_per_h - stock.drain_t_per_h
    level_t, since_h = stock.initial_t, 0.0
    for visit in visits:
        if visit.product == stock.product:
            level_t += change_t_per_h * (visit.start_h - since_h)
            level_t = np.clip(level_t, 0, stock.capacity_t)
            level_t += visit.load_t if terminal.kind == "port" else -visit.load_t
            since_h = visit.start_h
    return np.clip(level_t + change_t_per_h * (time_h - since_h), 0, stock.capacity_t)


def obstacles(terminal, scenario, earlier, visit, time_h):
    """Why a visit could not start at a time, given those that arrived before it."""
    found = set()
    if visit.arrival_h > time_h or any(each.start_h > time_h for each in earlier):
        return {"not its turn"}
    if sum(each.end_h > time_h for each in earlier) >= terminal.slots:
        found.add("no free slot")
    for window in scenario.maintenance:
        if window.terminal == terminal.name and 0 <= time_h - window.start_h < window.hours:
            found.add("maintenance")
    for stock in terminal.stocks:
        level_t = stock_level_t(terminal, stock, earlier, time_h)
        usable_t = level_t if terminal.kind == "mine" else stock.capacity_t - level_t
        if stock.product == visit.product and usable_t < visit.load_t - ROUNDING:
            found.add("stock would leave its limits")
    return found


def test_cargo_is_conserved(episode):
    railway, trips = episode
    totals = railway.flow_results()
    for flow in range(len(railway.scenario.flows)):
        loaded = [trip for trip in trips if trip.flow == flow and not np.isnan(trip.load_end_h)]
        aboard_t = sum(trip.load_t for trip in loaded if np.isnan(trip.unload_end_h))
        assert totals["operated_t"][0, flow] == sum(trip.load_t for trip in loaded)
        assert totals["operated_t"][0, flow] == totals["delivered_t"][0, flow] + aboard_t


def test_each_train_does_one_thing_at_a_time(episode):
    railway, trips = episode
    steps = [key for key in railway.latest_trips() if key.endswith("_h")]
    for train in {trip.train for trip in trips}:
        times_h = [getattr(trip, step) for trip in trips if trip.train == train for step in steps]
        times_h = np.nan_to_num(times_h, nan=np.inf).tolist()
        assert times_h == sorted(times_h)


def test_services_start_in_turn_with_a_slot_and_stock_and_as_soon_as_they_can(episode):
    railway, trips = episode
    scenario = railway.scenario
    for terminal in scenario.terminals:
        visits = visits_to(terminal, scenario, trips)
        for place, visit in enumerate(visits):
            if np.isfinite(visit.start_h):
                assert not obstacles(terminal, scenario, visits[:place], visit, visit.start_h)
            if not scenario.disturbances.outage_h:
                sooner_h = min(visit.start_h, 24 * scenario.horizon_days) - 0.001
                assert obstacles(terminal, scenario, visits[:place], visit, sooner_h)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("parking", [True, False])
def test_no_calm_result_passes_the_bound(seed, parking):
    railways = Railways(random_scenario(seed), 64, calm=True, parking=parking)
    play_out(railways, [0] * 64, seed)
    assert railways.results()["value_t"].max() <= railways.bound_t + ROUNDING
