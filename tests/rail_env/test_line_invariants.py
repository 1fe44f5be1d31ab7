"""What holds on every railway of format 2, checked from its passages and trips alone."""

import functools
from datetime import datetime
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from rail_env import Railways, Scenario
from rail_env.generator import generate_scenario
from rail_env.references import References
from rail_scenarios import random_real_scenario
from rail_trips import at_random, play_out, play_trips

CASES = [*range(16), "single-track", "mixed"]
ROUNDING = 1e-6
LONG_AFTER_H = 2000


@functools.cache
def railway_of(case):
    if isinstance(case, int):
        return random_real_scenario(case)
    return generate_scenario(case, 10).model_copy(update={"start": datetime(2026, 3, 1)})


@pytest.fixture(scope="module", params=CASES)
def month(request):
    """From a standing start, and with every train parked at its first choice past the horizon."""
    scenario = railway_of(request.param).model_copy(update={"warm_up_days": 0})
    railway = Railways(scenario, 1, until_h=scenario.horizon_h + LONG_AFTER_H, trace=True)
    choose = at_random(0)
    railway.reset([0])
    while not railway.done[0]:
        if railway.now_h[0] < scenario.horizon_h:
            railway.step([choose(railway)])
        else:
            railway.park()
    passages = SimpleNamespace(**railway.passages())
    # When each train went on into the next section of its link, and so left its loop.
    passages.loop_left_h = np.full(len(passages.train), -np.inf)
    by_train = np.argsort(passages.train, kind="stable")
    last = np.where(passages.forward, passages.sections - 1, 0)
    for this, following in pairwise(by_train):
        if passages.section[this] != last[this]:
            passages.loop_left_h[this] = passages.enter_h[following]
    return railway, passages


def sections(scenario, passages):
    """Each section's link, and its passages in order of entry. Some sections take no time."""
    order = np.lexsort((passages.loop_left_h, passages.leave_h, passages.enter_h))
    for number, link in enumerate(scenario.links):
        for section in range(link.sections):
            own = order[(passages.link[order] == number) & (passages.section[order] == section)]
            columns = {name: values[own] for name, values in vars(passages).items()}
            yield link, SimpleNamespace(**columns)


def is_possessed(scenario, link, times_h):
    closed = np.zeros(len(times_h), bool)
    for window in scenario.maintenance:
        if window.link in (str(link), f"{link.destination} to {link.origin}"):
            since_h = times_h - window.start_h
            closed |= (since_h >= 0) & (since_h % (window.every_h or np.inf) < window.hours)
    return closed


def test_no_section_holds_two_trains_and_no_loop_two_in_one_direction(month):
    railway, passages = month
    for link, own in sections(railway.scenario, passages):
        if link.loops is not None:
            assert (own.enter_h[1:] >= own.leave_h[:-1] + link.clearance_h - ROUNDING).all()
        for way in (own.forward, ~own.forward):
            assert (own.enter_h[way][1:] >= own.loop_left_h[way][:-1]).all()


def test_no_train_enters_during_a_possession(month):
    railway, passages = month
    for link, own in sections(railway.scenario, passages):
        assert not is_possessed(railway.scenario, link, own.enter_h).any()


def test_a_train_waits_only_while_it_must_or_for_one_that_has_waited_longer(month):
    railway, passages = month
    for link, own in sections(railway.scenario, passages):
        single = link.loops is not None
        for waiter in np.flatnonzero(own.enter_h > own.ready_h + ROUNDING):
            ahead = own.forward == own.forward[waiter]
            ahead[waiter:] = False
            ready_h, enter_h = own.ready_h[waiter], own.enter_h[waiter]
            loop_free_h = own.loop_left_h[ahead].max(initial=-np.inf)
            times_h = np.linspace(ready_h, enter_h, 9)[1:-1] - ROUNDING / 7
            held = (own.enter_h[:, None] <= times_h) & (
                times_h < own.leave_h[:, None] + link.clearance_h
            )
            closed = is_possessed(railway.scenario, link, times_h) | (single & held.any(axis=0))
            assert (closed | (times_h < loop_free_h)).all()
            passed_it = (own.ready_h > ready_h + ROUNDING) & (own.enter_h < enter_h)
            assert (own.enter_h[passed_it] <= loop_free_h + ROUNDING).all()


def test_nothing_deadlocks(month):
    railway, passages = month
    trips = {name: values[0] for name, values in railway.latest_trips().items()}
    assert not np.isnan(passages.leave_h).any()
    assert not np.isnan(trips["at_mine_h"][trips["flow"] >= 0]).any()
    assert not np.isnan(trips["at_port_h"][np.isfinite(trips["left_mine_h"])]).any()


def filled_by_hand(rows, deliveries, horizon_h):
    """[row, on time or late], with early loads kept in a stock until a row opens."""
    filled_t, waiting_t = np.zeros((len(rows), 2)), 0.0
    openings = [(row.from_h, 0.0) for row in rows if row.from_h <= horizon_h]
    for time_h, load_t in sorted(openings + deliveries):
        waiting_t += load_t
        is_late = [int(time_h > row.due_h + ROUNDING) for row in rows]
        for number in sorted(range(len(rows)), key=lambda n: (is_late[n], rows[n].due_h)):
            if rows[number].from_h <= time_h + ROUNDING:
                taken_t = min(waiting_t, rows[number].tonnes - filled_t[number].sum())
                filled_t[number, is_late[number]] += taken_t
                waiting_t -= taken_t
    return filled_t


@pytest.mark.parametrize("case", CASES)
def test_tonnes_are_conserved_and_valued_by_the_rows_that_they_fill(case):
    scenario = railway_of(case).model_copy(update={"warm_up_days": 0})
    railway = Railways(scenario, 1, calm=True)
    trips, references = play_trips(railway, at_random(1)), References(scenario)
    totals, by_row, value_t = railway.flow_results(), railway.demand_results(), 0.0
    for number, flow in enumerate(scenario.flows):
        loaded = [trip for trip in trips if trip.flow == number and np.isfinite(trip.load_end_h)]
        landed = [(each.unload_end_h, each.load_t) for each in loaded if each.unload_end_h >= 0]
        assert totals["operated_t"][0, number] == sum(trip.load_t for trip in loaded)
        assert totals["delivered_t"][0, number] == sum(load_t for _, load_t in landed)
        own = [n for n, row in enumerate(scenario.demand) if references.flow(row.flow) == number]
        if not own:
            value_t += flow.priority * min(totals["delivered_t"][0, number], flow.demand_t)
            continue
        rows = [scenario.demand[n] for n in own]
        on_time_t, late_t = filled_by_hand(rows, landed, scenario.horizon_h).T
        assert by_row["on_time_t"][0, own] == pytest.approx(on_time_t)
        assert by_row["late_t"][0, own] == pytest.approx(late_t)
        value_t += flow.priority * (on_time_t.sum() + late_t @ [row.late_share for row in rows])
    assert railway.results()["value_t"][0] == pytest.approx(value_t)


@pytest.mark.parametrize("case", CASES)
def test_no_router_passes_the_bound_of_the_month_or_of_its_rest(case):
    scenario = railway_of(case)
    midway = Railways(scenario, 1, until_h=0.4 * scenario.horizon_h)
    for each in (scenario, play_out(midway).as_scenario()):
        railways = play_out(Railways(each, 24, calm=True), [0] * 24)
        assert railways.results()["value_t"].max() <= railways.bound_t * (1 + ROUNDING) + ROUNDING


@pytest.mark.parametrize("case", CASES)
def test_a_saved_moment_reads_back_as_itself(case):
    scenario = railway_of(case)
    stopped = play_out(Railways(scenario, 1, calm=True, until_h=0.37 * scenario.horizon_h + 0.01))
    saved = stopped.as_scenario()
    resumed = play_out(Railways(saved, 1, calm=True, until_h=saved.now_h))
    for name, values in stopped.results().items():
        assert resumed.results()[name] == pytest.approx(values), name
    np.testing.assert_allclose(*(each.demand_results()["late_t"] for each in (stopped, resumed)))
    assert resumed.as_scenario().state.delivered == saved.state.delivered


@pytest.mark.parametrize("case", CASES)
def test_a_month_goes_on_from_a_saved_moment_as_if_never_stopped(case):
    data = railway_of(case).as_data()
    for number, link in enumerate(data["links"]):
        # A state doesn't record clearances, nor who was first in a tie.
        hours = {key: link[key] + 0.1 * np.sqrt(2 + number) for key in ("loaded_h", "empty_h")}
        link |= hours | {"clearance_h": 0}
    scenario = Scenario.model_validate(data)

    def play(scenario, until_h=None):
        railway = Railways(scenario, 1, calm=True, observe=False, until_h=until_h)
        railway.reset([0])
        while not railway.done[0]:
            railway.step(railway.train % len(scenario.flows))
        return railway

    whole, resumed = play(scenario), play(play(scenario, 0.37 * scenario.horizon_h).as_scenario())
    assert resumed.results()["value_t"] == pytest.approx(whole.results()["value_t"])
    free_h = [each.latest_trips()["free_h"] for each in (whole, resumed)]
    both = np.isfinite(free_h).all(axis=0)
    np.testing.assert_allclose(free_h[0][both], free_h[1][both], atol=0.01)
