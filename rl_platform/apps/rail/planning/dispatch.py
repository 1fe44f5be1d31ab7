"""What to dispatch next: each train's order with its reason, and the month's outlook."""

import math
from typing import NamedTuple

import numpy as np

from rail_env import Scenario
from rail_env.kernel.state import ROUNDING_H
from rail_env.railways import TRIP_TIMES
from rail_env.references import References
from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.months import Months, play_months
from rl_platform.apps.rail.planning.plan import Trip, first_orders, make_plan
from rl_platform.apps.rail.planning.previous import PlanSource
from rl_platform.apps.rail.planning.reasons import Decision, next_decisions
from rl_platform.apps.rail.planning.replay import OrderFollower, follow, planned_orders
from rl_platform.apps.rail.planning.revision import Revision, revise
from rl_platform.core import seeds
from rl_platform.core.errors import UserError
from rl_platform.core.intervals import Estimate
from rl_platform.tasks.rail.episodes import affordable_months
from rl_platform.tasks.rail.routers.base import Router
from rl_platform.tasks.rail.routers.rules import Dedicated, Random

_BATCH, _TRIPS_A_BATCH = 128, 1_000_000  # months at a time, and the trips timed in them
_OUTLOOK_WORK = 5_000_000  # see `affordable_months`; small, so that a dispatch is quick
_FEWEST_MONTHS, _MOST_MONTHS = 8, 2000


class Order(NamedTuple):
    trip: Trip
    reason: str
    runner_up: int | None  # a flow, from 0


class Change(NamedTuple):
    train: int  # from 0
    before: str  # the flows' names
    after: str | None
    reason: str
    gain_t: Estimate | None  # None if the old order is no longer possible


class Dispatch(NamedTuple):
    case: Case
    plan: list[Trip]
    orders: dict[int, Order]  # by train from 0, the most urgent first
    outlook: Months  # with these orders, and the router deciding the later ones
    episodes: int  # used for the P10 to P90 ranges
    seed: int
    revision: Revision | None
    changes: list[Change]


def make_dispatch(
    case: Case,
    episodes: int,
    seed: int,
    previous: PlanSource | None = None,
    threshold_t: float | None = None,
    every_trip: bool = False,
) -> Dispatch:
    """Plan the next orders. Only they get P10 to P90 ranges, unless `every_trip`, which is slow."""
    if not 1 <= episodes <= _MOST_MONTHS or seed not in seeds.EVALUATION:
        raise UserError(
            f"Give 1 to {_MOST_MONTHS:,} episodes, and a seed from 0 to {seeds.EVALUATION[-1]:,}."
        )
    if threshold_t is not None and previous is None:
        raise UserError("--threshold: is for changes to an earlier plan. Name it with --previous.")
    if threshold_t is not None and not 0 <= threshold_t < math.inf:
        raise UserError("--threshold: should be 0 or more tonnes, such as 3000.")
    revision = None if previous is None else revise(case, previous, threshold_t, seed)
    scenario, router = case.scenario, case.dispatching_router
    if revision:
        router = OrderFollower(router, revision.orders)
    plan = dispatch_plan(scenario, router, episodes, seed, every_trip)
    months = affordable_months(scenario, len(plan), _OUTLOOK_WORK, _FEWEST_MONTHS, episodes)
    return explain_plan(case, plan, min(months, episodes), seed, revision)._replace(
        episodes=episodes
    )


def explain_plan(
    case: Case, plan: list[Trip], months: int, seed: int, revision: Revision | None = None
) -> Dispatch:
    scenario, router = case.scenario, case.base_router
    planned = planned_orders(scenario, plan)
    decisions = next_decisions(scenario, router, planned, seed)
    references = References(scenario)
    must_keep = {references.train(each.train) for each in scenario.orders}
    looks_ahead = case.router is not router

    def order(train: int, trip: Trip) -> Order:
        decision, flow = decisions[train], trip["flow"] - 1
        earlier = revision.earlier.get(train) if revision else None
        kept = bool(earlier and earlier.flow == flow)
        if train in must_keep:
            reason = "A must-keep order."
        elif revision and train in revision.gains_t:
            reason = f"Changed from the previous plan, to gain {revision.gains_t[train]:,.0f} t."
        elif looks_ahead and not kept and decision.preferred[:1] not in ([], [flow]):
            reason = "Chosen by looking ahead: it did better than the runner-up in sampled futures."
        else:
            reason = _reason(decision, flow, router, kept)
        return Order(trip, reason, decision.runner_up(flow))

    orders = {train: order(train, trip) for train, trip in first_orders(plan).items()}
    # In a month with more or less demand than planned, an order may not be wanted.
    outlook = play_months(scenario, OrderFollower(router, planned[:, :1]), months, seed)
    changes = _changes(scenario, revision, orders, decisions, must_keep) if revision else []
    return Dispatch(case, plan, orders, outlook, months, seed, revision, changes)


def dispatch_plan(
    scenario: Scenario, router: Router, months: int, seed: int, every_trip: bool = True
) -> list[Trip]:
    """The calm plan, with each trip's P10 and P90 arrivals and its chance of being on time."""
    plan = make_plan(scenario, router, seed, calm=True)
    rows = range(len(plan)) if every_trip else [t["trip"] - 1 for t in first_orders(plan).values()]
    batch = min(_BATCH, 1 + _TRIPS_A_BATCH // max(len(rows), 1))
    steps = [TRIP_TIMES.index(step) for step in ("at_mine_h", "at_port_h", "unload_end_h")]
    disturbed_h = np.empty((len(steps), len(rows), months))
    for own in np.array_split(np.arange(months), 1 + (months - 1) // batch):
        times_h = follow(scenario, plan, seed + own, rows=rows)[..., steps]
        disturbed_h[..., own] = np.nan_to_num(times_h, nan=np.inf).T
    at_mine_h, at_port_h, delivered_h = disturbed_h

    columns = {}
    if any(math.isnan(plan[row]["free_h"]) for row in rows):  # the horizon cut a trip off
        (calm_h,) = follow(scenario, plan, np.array([seed]), calm=True, rows=rows)
        columns = dict(zip(TRIP_TIMES, calm_h.T, strict=True))
    for arrival, hours in (("at_mine", at_mine_h), ("at_port", at_port_h)):
        columns[f"{arrival}_p10_h"] = np.quantile(hours, 0.1, axis=1, method="lower")
        columns[f"{arrival}_p90_h"] = np.quantile(hours, 0.9, axis=1, method="higher")
    due_h = np.fmin([plan[row].get("due_h", np.nan) for row in rows], scenario.horizon_h)
    columns["chance_in_time"] = (delivered_h <= due_h[:, None] + ROUNDING_H).mean(axis=1)
    for place, row in enumerate(rows):
        plan[row] |= {name: float(values[place]) for name, values in columns.items()}
    return plan


def _reason(decision: Decision, flow: int, router: Router, kept: bool) -> str:
    if decision.allowed.sum() == 1 and not kept:
        return "The only flow that this train may serve and that still has demand."
    rival = decision.runner_up(flow)
    advantages = "" if rival is None else decision.in_favour(flow, rival, decisive_only=True)
    if kept:
        is_first = advantages and decision.preferred[0] == flow
        return "Kept from the previous plan" + (
            f", and still chosen for {advantages}."
            if is_first
            else ": no change clearly gains enough."
        )
    if isinstance(router, Dedicated | Random):
        return "Picked by a rule that reads no forecast."
    if advantages:
        return f"Chosen for {advantages}."
    return "A close call: no single forecast favours it over the runner-up."


def _changes(
    scenario: Scenario,
    revision: Revision,
    orders: dict[int, Order],
    decisions: dict[int, Decision],
    must_keep: set[int],
) -> list[Change]:
    changes, names = [], scenario.flow_names
    for train, earlier in revision.earlier.items():
        flow = orders[train].trip["flow"] - 1 if train in orders else None
        if flow == earlier.flow and flow is not None:
            continue
        gain_t = revision.gains_t.get(train) if flow == revision.orders[train, 0] else None
        if flow is None:
            reason = "It does not come free before the horizon, or no demand is left for it."
        elif train in must_keep:
            reason = "A must-keep order takes its place."
        elif earlier.flow is None:
            reason = "The old flow is no longer in the scenario."
        elif gain_t:
            advantages = decisions[train].in_favour(flow, earlier.flow)
            reason = f"Gains {gain_t:,.0f} t" + (f", with {advantages}." if advantages else ".")
        elif decisions[train].features["load"][earlier.flow] == 0:  # a flow that it can't run
            reason = "This train can no longer serve the old flow."
        else:
            reason = "Loads delivered or under way already cover the old flow's demand."
        after = None if flow is None else names[flow]
        changes.append(Change(train, earlier.flow_name, after, reason, gain_t))
    return changes
