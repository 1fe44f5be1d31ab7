"""The plan of one month: a row for each trip, in order of decision."""

import math
from typing import Any

import numpy as np

from rail_env import Scenario
from rail_env.allocation import rows_filled
from rail_env.kernel.state import ROUNDING_H
from rl_platform.tasks.rail.episodes import decisions
from rl_platform.tasks.rail.routers.base import Router

Trip = dict[str, Any]

PLAN_SHEET = "plan"
MADE_WITH = "made_with"  # the column that holds the KEY=VALUE changes behind a plan
COMPLETES = "completes"  # a trip's key for the rows of demand that it fills up; never written
RANGES = "at_mine_p10_h", "at_mine_p90_h", "at_port_p10_h", "at_port_p90_h"  # that dispatch adds


def make_plan(scenario: Scenario, router: Router, seed: int, calm: bool) -> list[Trip]:
    """Trains and flows count from 1. The trips under way when the month opens come first.

    A step that lies before the opening, or that the horizon cut off, has the time NaN.
    """
    railway = router.railways(scenario, 1, calm=calm, shaping=False)
    names = [flow.model_dump(include={"mine", "port", "product"}) for flow in scenario.flows]

    def latest_trip(train: int) -> Trip:
        figures = {key: value.item() for key, value in railway.latest_trips((0, [train])).items()}
        flow = figures.pop("flow")
        return {"train": train + 1, "flow": flow + 1, **names[flow], **figures} if flow >= 0 else {}

    under_way: dict[int, Trip] = {train: {} for train in range(len(scenario.trains))}
    decided: list[Trip] = []
    open_trips = dict(under_way)
    for _ in decisions(railway, router, np.array([seed])):
        train = int(railway.train[0])
        open_trips[train] |= latest_trip(train)
        open_trips[train] = {}
        decided.append(open_trips[train])
    for train, trip in open_trips.items():
        trip |= latest_trip(train)
    trips = [*filter(None, under_way.values()), *decided]
    if scenario.demand:
        _name_ships(scenario, railway.demand_results()["demand_t"][0], trips)
    return [{"trip": number} | trip for number, trip in enumerate(trips, 1)]


def _name_ships(scenario: Scenario, demand_t: np.ndarray, trips: list[Trip]) -> None:
    """Give each trip the ships or quotas that its load fills, and when the first is due."""

    def delivered_h(trip: Trip) -> float:
        return scenario.horizon_h + 1 if math.isnan(trip["unload_end_h"]) else trip["unload_end_h"]

    in_order, names = sorted(trips, key=delivered_h), scenario.demand_names
    deliveries = [(trip["flow"] - 1, trip["load_t"], delivered_h(trip)) for trip in in_order]
    for trip, filled in zip(in_order, rows_filled(scenario, demand_t, deliveries), strict=True):
        rows = list(filled)
        trip["ship"] = ", ".join(names[row] for row in rows) or None
        trip["due_h"] = scenario.hour_of(scenario.demand[rows[0]].due_h) if rows else math.nan
        trip[COMPLETES] = [row for row, is_full in filled.items() if is_full]


def ship_in_words(trip: Trip) -> str:
    """The ships or quotas that a trip serves, or '' if it serves none."""
    is_late = trip.get("ship") and trip["unload_end_h"] > trip["due_h"] + ROUNDING_H
    return f"{trip['ship']} (late)" if is_late else trip.get("ship") or ""


def is_under_way(trip: Trip) -> bool:
    return math.isnan(trip["decided_h"])


def first_orders(plan: list[Trip]) -> dict[int, Trip]:
    """Each train's first trip that has not begun, by train from 0, the most urgent first."""
    orders: dict[int, Trip] = {}
    for trip in plan:
        if not is_under_way(trip):
            orders.setdefault(trip["train"] - 1, trip)
    return orders


def with_dates(scenario: Scenario, trip: Trip) -> Trip:
    """A trip for output: rounded, None for missing times, and dates if there is a calendar."""
    tidy = {key: _rounded(value) for key, value in trip.items() if key != COMPLETES}
    if scenario.hour_zero is None:
        return tidy
    hours = {key: tidy.pop(key) for key in trip if key.endswith("_h")}
    dates = {key[:-2]: None if h is None else scenario.moment_of(h) for key, h in hours.items()}
    return tidy | dates | hours


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    return value
