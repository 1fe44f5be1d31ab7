"""The plan of one month: a row for each trip, in order of decision."""

import math
from typing import Any

import numpy as np

from rail_env import Scenario
from rl_platform.tasks.rail.episodes import decisions
from rl_platform.tasks.rail.routers.base import Router

Trip = dict[str, Any]

PLAN_SHEET = "plan"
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
    return [{"trip": number} | trip for number, trip in enumerate(trips, 1)]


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
    """Rounded, with None for a missing time. A calendar adds a date for each hour."""
    tidy = {key: _rounded(value) for key, value in trip.items()}
    if scenario.hour_zero is None:
        return tidy
    hours = {key: tidy.pop(key) for key in trip if key.endswith("_h")}
    dates = {key[:-2]: None if h is None else scenario.moment_of(h) for key, h in hours.items()}
    return tidy | dates | hours


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    return value
