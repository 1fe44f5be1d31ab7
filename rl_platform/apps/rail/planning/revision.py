"""Keep yesterday's orders, except where a change gains more than a threshold.

Where the router would now choose otherwise, both orders are played out in the same disturbed
months. The few that look better are tried again on fresh months, one at a time and on top of those
already taken: the best of many noisy estimates is biased, and two changes may fix one problem.
"""

import functools
import shlex
from typing import Any, NamedTuple

import numpy as np

from rail_env import Scenario
from rail_env.formats.tables import flatten
from rl_platform.apps.rail.overrides import apply_overrides
from rl_platform.apps.rail.planning.case import Case
from rl_platform.apps.rail.planning.plan import first_orders, make_plan
from rl_platform.apps.rail.planning.previous import (
    EarlierTrip,
    PlanSource,
    read_plan,
    still_to_come,
)
from rl_platform.apps.rail.planning.reasons import next_decisions
from rl_platform.apps.rail.planning.replay import NO_ORDER, OrderFollower, orders_array
from rl_platform.core.errors import UserError
from rl_platform.core.intervals import Estimate, estimate
from rl_platform.tasks.rail.episodes import affordable_months, play_out
from rl_platform.tasks.rail.results import is_significant

_FIRST_SEED = 2**35  # beyond the months that results are reported on, and those of `lookahead`
_THRESHOLD_LOADS = 0.25
_WORK = 60_000_000  # for the first trials, and again for the second: see `affordable_months`
_FEWEST_MONTHS, _MOST_MONTHS = 12, 64  # of a first trial
_SECOND_TRIAL = 3  # times as many months, as far as the work allows
_BATCH = 512


class Revision(NamedTuple):
    """The result of revising an earlier plan. Trains and flows count from 0."""

    earlier: dict[int, EarlierTrip]  # each train's next order in the earlier plan
    orders: np.ndarray  # [train, 1]
    gains_t: dict[int, Estimate]  # of the changes that were taken
    threshold_t: float
    untried: int  # changes that the router would make, but that the budget didn't cover
    afresh_changes: int  # orders that would change if the earlier plan were ignored
    afresh_gain_t: Estimate | None


def earlier_orders(case: Case, source: PlanSource, seed: int) -> np.ndarray:
    """[train, turn]: all the orders of an earlier plan that are still to come."""
    earlier = read_plan(source, case.scenario)
    if not _holds(case, earlier.made_with):
        raise UserError(
            f"{earlier.label}: was made with {shlex.join(earlier.made_with)}. Give that to this "
            "command too. If the scenario has it already, or it no longer holds, dispatch again."
        )
    today = make_plan(case.scenario, case.base_router, seed, calm=True)
    return _as_orders(still_to_come(case.scenario, earlier.trips, today))


def _holds(case: Case, changes: list[str]) -> bool:
    """Whether an earlier plan's changes still apply: given again, or already in the scenario."""

    def content(scenario: Scenario) -> tuple[int, list[set[tuple[Any, ...]]]]:
        return len(scenario.trains), [set(map(tuple, rows)) for rows in flatten(scenario).values()]

    others = [each for each in changes if each not in case.overrides]
    try:
        return not others or content(apply_overrides(case.written, others)) == content(case.written)
    except UserError:
        return False


def revise(case: Case, source: PlanSource, threshold_t: float | None, seed: int) -> Revision:
    scenario = case.scenario
    if threshold_t is None:
        threshold_t = _THRESHOLD_LOADS * float(np.mean([t.capacity_t for t in scenario.trains]))
    earlier = read_plan(source, scenario).trips
    afresh = make_plan(scenario, case.base_router, seed, calm=True)
    to_come = still_to_come(scenario, earlier, afresh)
    orders = _as_orders(to_come)[:, :1]

    trials = affordable_months(scenario, len(afresh), _WORK * case.effort, _FEWEST_MONTHS, 10**6)
    proposals = _proposals(case, orders, seed)
    tried = proposals[: trials // _FEWEST_MONTHS]
    months = min(trials // max(len(tried), 1), _MOST_MONTHS)
    seeds = (
        _FIRST_SEED
        + seed
        + np.arange(months + min(_SECOND_TRIAL * months, max(trials // 4, months)))
    )
    first_seeds, second_seeds = seeds[:months], seeds[months:]

    promising = []
    if tried:
        variants = [orders, *(_with_order(orders, *each) for each in tried)]
        kept_t, *changed_t = _values_t(case, variants, first_seeds)
        first_gains_t = np.array([(each - kept_t).mean() for each in changed_t])
        promising = [tried[n] for n in np.argsort(-first_gains_t) if first_gains_t[n] > threshold_t]

    @functools.cache
    def second_trial_t(flows: tuple[int, ...]) -> np.ndarray:
        return _values_t(case, [np.array(flows)[:, None]], second_seeds)[0]

    def gain_t(variant: np.ndarray) -> np.ndarray:
        return second_trial_t(tuple(variant.flat)) - second_trial_t(tuple(orders.flat))

    gains_t = {}
    for train, flow in promising:
        variant = _with_order(orders, train, flow)
        if (gained_t := gain_t(variant)).mean() > threshold_t and is_significant(gained_t):
            orders, gains_t[train] = variant, estimate(gained_t)

    next_trips = {train: trips[0] for train, trips in enumerate(to_come) if trips}
    fresh_flows = {train: trip["flow"] - 1 for train, trip in first_orders(afresh).items()}
    afresh_changes = sum(fresh_flows.get(n) != trip.flow for n, trip in next_trips.items())
    return Revision(
        earlier=next_trips,
        orders=orders,
        gains_t=gains_t,
        threshold_t=threshold_t,
        untried=len(proposals) - len(tried),
        afresh_changes=afresh_changes,
        afresh_gain_t=estimate(gain_t(np.full_like(orders, NO_ORDER))) if afresh_changes else None,
    )


def _as_orders(trips: list[list[EarlierTrip]]) -> np.ndarray:
    return orders_array([[NO_ORDER if t.flow is None else t.flow for t in own] for own in trips])


def _proposals(case: Case, orders: np.ndarray, seed: int) -> list[tuple[int, int]]:
    """Each train that the router would send elsewhere, and where: the likeliest gains first."""
    found = [
        (decision.hours_lost(kept, decision.preferred[0]), train, decision.preferred[0])
        for train, decision in next_decisions(case.scenario, case.base_router, orders, seed).items()
        if (kept := orders[train, 0]) != NO_ORDER
        and decision.allowed[kept]
        and decision.preferred[:1] not in ([], [kept])
    ]
    return [(train, flow) for _, train, flow in sorted(found, reverse=True)]


def _with_order(orders: np.ndarray, train: int, flow: int) -> np.ndarray:
    changed = orders.copy()
    changed[train] = flow
    return changed


def _values_t(case: Case, variants: list[np.ndarray], seeds: np.ndarray) -> np.ndarray:
    """[variant, month]: the value when the trains take these orders, and the router goes on."""
    values_t = []
    for batch in np.array_split(
        variants, min(len(variants), 1 + len(variants) * len(seeds) // _BATCH)
    ):
        router = OrderFollower(case.base_router, batch.repeat(len(seeds), axis=0))
        railways = router.railways(case.scenario, len(batch) * len(seeds), shaping=False)
        play_out(railways, router, np.tile(seeds, len(batch)))
        values_t.append(railways.results()["value_t"].reshape(len(batch), len(seeds)))
    return np.concatenate(values_t)
