"""The plan of one month: a row for each trip, in order of decision."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from rail_env import Railways, Scenario
from rail_env.files import write_whole
from rail_env.formats.records import plain_name
from rail_env.formats.sheets import write_workbook
from rail_env.formats.tables import COLUMNS
from rl_platform.core.errors import UserError
from rl_platform.tasks.rail.episodes import decisions
from rl_platform.tasks.rail.routers.base import Router
from rlp_common.tables import write_csv

Trip = dict[str, Any]

_WRITERS = {".csv": write_csv, ".xlsx": lambda rows: write_workbook({"plan": rows})}


def make_plan(scenario: Scenario, router: Router, seed: int, calm: bool) -> list[Trip]:
    """Trains and flows count from 1. The trips under way in the scenario's `state` come first.

    A step that lies before the state, or that the horizon cut off, has the time NaN.
    """
    railway = router.railways(scenario, 1, calm=calm)
    under_way: dict[int, Trip] = {train: {} for train in range(len(scenario.trains))}
    decided: list[Trip] = []
    open_trips = dict(under_way)
    for _ in decisions(railway, router, np.array([seed])):
        train = int(railway.train[0])
        open_trips[train] |= _latest_trip(railway, train)
        open_trips[train] = {}
        decided.append(open_trips[train])
    for train, trip in open_trips.items():
        trip |= _latest_trip(railway, train)
    trips = [*filter(None, under_way.values()), *decided]
    return [{"trip": number} | trip for number, trip in enumerate(trips, 1)]


def _latest_trip(railway: Railways, train: int) -> Trip:
    figures = {key: value.item() for key, value in railway.latest_trips((0, [train])).items()}
    if (flow := figures.pop("flow")) < 0:
        return {}
    names = railway.scenario.flows[flow].model_dump(include={"mine", "port", "product"})
    return {"train": train + 1, "flow": flow + 1, **names, **figures}


def check_plan_path(path: Path | None, scenario_path: str) -> None:
    if path is None:
        return
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"--plan: give '{path}' the ending .csv or .xlsx.")
    target, source = path.resolve(), Path(scenario_path).resolve()
    if target == source or (target.parent == source and plain_name(target.stem) in COLUMNS):
        raise UserError(f"--plan: '{path}' holds the scenario. Give the plan another name.")


def write_plan(scenario: Scenario, plan: list[Trip], path: Path) -> None:
    records = [with_dates(scenario, trip) for trip in plan]
    header = list(records[0]) if records else ["trip", "train", "flow"]
    content = _WRITERS[path.suffix.lower()]([header, *([*each.values()] for each in records)])
    try:
        target = path.resolve()
        write_whole(target.parent, {target.name: content})
    except OSError as error:
        raise UserError(f"{path}: can't be written ({error.strerror}).") from error


def with_dates(scenario: Scenario, trip: Trip) -> Trip:
    """Rounded, with None for a missing time. A `state` adds a date for each hour."""
    tidy = {key: _rounded(value) for key, value in trip.items()}
    if not scenario.hour_zero:
        return tidy
    hours = {key: tidy.pop(key) for key in trip if key.endswith("_h")}
    dates = {key[:-2]: None if h is None else scenario.moment_of(h) for key, h in hours.items()}
    return tidy | dates | hours


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    return value
