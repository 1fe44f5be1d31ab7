"""Read an earlier plan, and find which of its orders are still to come."""

import functools
import os
import shlex
import warnings
from collections.abc import Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from rail_env import Scenario, ScenarioError, limits
from rail_env.files import read_bytes
from rail_env.formats import records, sheets, text
from rail_env.railways import TRIP_TIMES
from rail_env.references import References, located
from rail_env.schema.fields import Moment, Reference
from rl_platform.apps.rail.planning.plan import MADE_WITH, PLAN_SHEET, RANGES, Trip, is_under_way
from rl_platform.core.errors import UserError
from rlp_common.tables import plain_name

PlanSource = str | os.PathLike[str] | Mapping[str, Any]  # a file, or what `dispatch` returned

_NAMES = "train", "train_name", "flow", "mine", "port", "product"
_DATES = [step.removesuffix("_h") for step in TRIP_TIMES]
_UNREAD = (
    *("trip", "load_t", "chance_in_time", "ship", "due", "due_h", MADE_WITH),
    *RANGES,
    *(each.removesuffix("_h") for each in RANGES),
)
_COLUMNS: dict[str, type] = (
    dict.fromkeys([*_NAMES, *_UNREAD], str)
    | dict.fromkeys(_DATES, datetime)
    | dict.fromkeys(TRIP_TIMES, float)
)
_CELLS: dict[type, tuple[TypeAdapter[Any], str]] = {
    str: (TypeAdapter(Reference, config={"coerce_numbers_to_str": True}), "a name or a number"),
    datetime: (TypeAdapter(Moment), "a date like 2026-03-09 06:00"),
    float: (TypeAdapter(FiniteFloat), "a number of hours"),
}


class EarlierTrip(NamedTuple):
    flow: int | None  # from 0; None if the scenario no longer has it
    flow_name: str
    steps_h: np.ndarray  # by TRIP_TIMES, in today's hours; NaN where unknown


class EarlierPlan(NamedTuple):
    label: str
    trips: list[list[EarlierTrip]]  # by train, in order
    made_with: list[str]  # its KEY=VALUE changes to the scenario


def read_plan(source: PlanSource, scenario: Scenario) -> EarlierPlan:
    """Read an earlier plan, leaving out trains that are no longer in the fleet."""
    label = "previous" if isinstance(source, Mapping) else os.fspath(source)
    reader = _Reader(scenario)
    try:
        rows = _orders_of(source) if isinstance(source, Mapping) else _rows_of(Path(source))
        for place, row in rows.items():
            with located(place):
                reader.add(row)
    except ScenarioError as error:
        raise UserError(f"{label}: {error}") from error
    except OSError as error:
        raise UserError(f"{label}: can't be read ({error.strerror}). Check the path.") from error
    places = {terminal.name for terminal in scenario.terminals}
    is_known = any(trip.flow is not None for own in reader.trips for trip in own)
    if rows and not is_known and not any(str(row.get("mine")) in places for row in rows.values()):
        raise UserError(f"{label}: names none of this scenario's trains and flows. Check the file.")
    # A planner may have sorted the rows. A trip under way has no time of decision.
    trips = [
        sorted(own, key=lambda trip: np.nan_to_num(trip.steps_h[0], nan=-np.inf))
        for own in reader.trips
    ]
    return EarlierPlan(label, trips, reader.made_with)


def is_plan(path: Path) -> bool:
    """Whether a file is a plan with no columns of the planner's own."""
    try:
        sheet = _plan_sheet(path)
        with warnings.catch_warnings(action="ignore"):
            header = sheet.rows[records.find_header(sheet, _columns_of(sheet))[0]]
    except (ScenarioError, ValueError):
        return False
    headings = {plain_name(cell) for cell in header if cell is not None}
    filled = {n for row in sheet.rows.values() for n, cell in enumerate(row) if cell is not None}
    is_all_headed = len(filled) == len(headings)
    return is_all_headed and {"trip", "train", "flow"} <= headings <= _COLUMNS.keys()


def still_to_come(
    scenario: Scenario, earlier: list[list[EarlierTrip]], today: list[Trip]
) -> list[list[EarlierTrip]]:
    """Each train's trips from the earlier plan that it has not begun, judged by `today`."""
    current: dict[int, Trip] = {}
    for trip in today:
        current.setdefault(trip["train"] - 1, trip)
    return [
        trips[_trips_begun(trips, current.get(train), scenario.now_h) :]
        for train, trips in enumerate(earlier)
    ]


def _trips_begun(trips: list[EarlierTrip], current: Trip | None, now_h: float) -> int:
    """How many trips a train has begun: the count that best matches its old timetable."""
    steps_h = np.reshape([trip.steps_h for trip in trips], (len(trips), len(TRIP_TIMES)))
    if not np.isfinite(steps_h).any():  # a plain list of next orders
        return 0
    free_at_h = np.append(steps_h[:, 0], steps_h[-1, -1])  # by the count of trips begun
    if current is None or not is_under_way(current):
        errors_h = np.abs(free_at_h - now_h)
    else:
        now_steps_h = np.array([current[step] for step in TRIP_TIMES])
        step = np.isfinite(now_steps_h).argmax()  # its next step, least moved by new closures
        errors_h = np.append(np.nan, np.abs(steps_h[:, step] - now_steps_h[step]))
        errors_h = np.where(np.isnan(errors_h), np.abs(free_at_h - now_steps_h[-1]), errors_h)
        on_another_flow = [False, *(trip.flow != current["flow"] - 1 for trip in trips)]
        half_trips_h = np.nan_to_num(np.diff(free_at_h, prepend=np.nan)) / 2
        errors_h += np.where(on_another_flow, half_trips_h, 0)
    if np.isnan(errors_h).all():
        return int((np.nan_to_num(steps_h[:, 0], nan=-np.inf) < now_h).sum())
    return int(np.nanargmin(errors_h))


class _Reader:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.references = scenario, References(scenario)
        self.trips: list[list[EarlierTrip]] = [[] for _ in scenario.trains]
        self.trains = {name: number for number, name in enumerate(scenario.train_names)}
        self.flow_names = scenario.flow_names
        self.plain_flow_names = [str(flow).casefold() for flow in scenario.flows]
        self.names_by_number: dict[str, str] = {}
        self.made_with: list[str] = []

    def add(self, cells: Mapping[str, Any]) -> None:
        try:
            self.made_with += shlex.split(str(cells.get(MADE_WITH) or ""))
        except ValueError:
            raise ScenarioError(f"{MADE_WITH}: a quote is not closed. Mend or clear it.") from None
        row = {
            column: _typed(column, cell)
            for column, cell in cells.items()
            if column in _COLUMNS and column not in _UNREAD and cell is not None
        }
        if (train := self._train(row)) is None:
            return
        has_dates = self.scenario.hour_zero and row.keys() & _DATES
        steps = [row.get(column, np.nan) for column in (_DATES if has_dates else TRIP_TIMES)]
        steps_h = np.array([self.scenario.hour_of(each) for each in steps])
        self.trips[train].append(EarlierTrip(*self._flow(row), steps_h))

    def _train(self, row: dict[str, Any]) -> int | None:
        if not (given := row.get("train_name") or row.get("train")):
            raise ScenarioError("train: is blank. Give its name or number.")
        if given.isdecimal():
            return int(given) - 1 if 1 <= int(given) <= len(self.trips) else None
        if "train_name" in row and given not in self.trains:
            return None
        return self.references.train(given)

    def _flow(self, row: dict[str, Any]) -> tuple[int | None, str]:
        """Find the flow by its names before its number, since flows may have been reordered."""
        number = row.get("flow", "")
        if "mine" not in row or "port" not in row:
            if not number:
                raise ScenarioError("flow: is blank. Give its name or number.")
            flow = self.references.flow(number)
            return flow, self.flow_names[flow]
        name = f"{row['mine']} to {row['port']}" + (
            f" ({row['product']})" if "product" in row else ""
        )
        if (
            number
            and (other := self.names_by_number.setdefault(number, name)).lower() != name.lower()
        ):
            raise ScenarioError(
                f"flow: {number} is '{name}' here, and '{other}' in an earlier row. Make flow, "
                "mine, port and product agree."
            )
        matches = [n for n, each in enumerate(self.plain_flow_names) if each == name.casefold()]
        exact = [each for each in matches if str(each + 1) == number]
        if not matches:
            return None, name
        flow = (exact or matches)[0]
        return flow, self.flow_names[flow]


def _typed(column: str, cell: Any) -> Any:
    adapter, expected = _CELLS[_COLUMNS[column]]
    try:
        return adapter.validate_python(cell)
    except ValidationError:
        raise ScenarioError(f"{column}: should be {expected}, not {cell!r:.40}.") from None


def _orders_of(result: Any) -> dict[str, Mapping[str, Any]]:
    orders = result.get("orders") if isinstance(result, Mapping) else None
    if not isinstance(orders, list) or not all(isinstance(each, Mapping) for each in orders):
        raise ScenarioError("holds no list of 'orders'. Give what an earlier dispatch returned.")
    if orders and isinstance(made_with := result.get(MADE_WITH), list):
        orders = [{**orders[0], MADE_WITH: shlex.join(map(str, made_with))}, *orders[1:]]
    return {f"orders, row {number}": each for number, each in enumerate(orders, 1)}


def _rows_of(path: Path) -> dict[str, Mapping[str, Any]]:
    if path.suffix.lower() == ".json":
        return _orders_of(text.read_json(read_bytes(path)))
    sheet = _plan_sheet(path)
    with warnings.catch_warnings(action="ignore"):  # about columns of the planner's own
        found = records.without_totals(records.find_records(sheet, _columns_of(sheet)))
    rows = records.typed_rows(found, [found])
    return {f"{sheet.label}, row {number}": row for number, row in rows.items()}


def _plan_sheet(path: Path) -> sheets.Sheet:
    match path.suffix.lower():
        case ".csv":
            headings_in = functools.partial(records.headings_in, _COLUMNS)
            return sheets.read_csv("the plan", read_bytes(path), headings_in)
        case ".xlsx":
            return sheets.read_workbook(read_bytes(path), _pick_sheet)[PLAN_SHEET]
    raise ScenarioError("is not a plan. Name a .xlsx, .csv or .json that dispatch wrote.")


def _columns_of(sheet: sheets.Sheet) -> dict[str, type]:
    """The columns to look for. Absent ones that we never read are skipped in the typo check."""
    top = islice(sheet.rows.values(), limits.TITLE_ROWS)
    present = {plain_name(cell) for cells in top for cell in cells}
    return {name: kind for name, kind in _COLUMNS.items() if name not in _UNREAD or name in present}


def _pick_sheet(titles: list[str]) -> dict[str, str]:
    named = [title for title in titles if plain_name(title) == PLAN_SHEET or len(titles) == 1]
    if not named:
        raise ScenarioError(f"has no sheet '{PLAN_SHEET}'. Name a workbook that --plan wrote.")
    return {PLAN_SHEET: named[0]}
