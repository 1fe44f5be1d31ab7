"""The plan of one month: a row for each trip, in order of decision."""

import csv
import math
from pathlib import Path
from typing import Any

import numpy as np

from rail_env import Railways, Scenario
from rl_platform.errors import UserError
from rl_platform.tasks.rail.episodes import decisions
from rl_platform.tasks.rail.routers import Router

Trip = dict[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@")


def make_plan(scenario: Scenario, router: Router, seed: int, calm: bool) -> list[Trip]:
    """Trains and flows count from 1. A step that the horizon cut off has the time NaN."""
    railways = Railways(scenario, 1, calm=calm, parking=router.parking)
    loads_t = [group.capacity_t for group in scenario.fleet for _ in range(group.count)]
    plan: list[Trip] = []
    open_trips: dict[int, Trip] = {}  # by train
    for _ in decisions(railways, router, np.array([seed])):
        train = int(railways.train[0])
        if train in open_trips:
            open_trips[train] |= _latest_trip(railways, train, loads_t[train])
        open_trips[train] = {"trip": len(plan) + 1, "train": train + 1}
        plan.append(open_trips[train])
    for train, trip in open_trips.items():
        trip |= _latest_trip(railways, train, loads_t[train])
    return plan


def _latest_trip(railways: Railways, train: int, load_t: float) -> Trip:
    times = {key: values[0, train].item() for key, values in railways.latest_trips().items()}
    number = times.pop("flow")
    names = railways.scenario.flows[number].model_dump(include={"mine", "port", "product"})
    return {"flow": number + 1, **names, "load_t": load_t, **times}


def write_plan(plan: list[Trip], path: Path) -> None:
    try:
        # Excel reads accents rightly only after a byte-order mark.
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(plan[0])
            writer.writerows(map(_cell, trip.values()) for trip in plan)
    except OSError as error:
        raise UserError(f"{path}: can't be written ({error.strerror}).") from error


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else round(value, 6)
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"  # or a spreadsheet would run the name as a formula
    return value
