"""What to dispatch next: the calm plan, and how its times vary when the same orders meet luck."""

import math
from typing import Any

import numpy as np

from rail_env import Railways, Scenario
from rail_env.railways import TRIP_TIMES
from rl_platform.core.tables import Table
from rl_platform.tasks.rail.planning.plan import Trip, make_plan, with_dates
from rl_platform.tasks.rail.planning.summary import months_in_words
from rl_platform.tasks.rail.routers.base import Router

_OVERTIME_DAYS = 90  # past the horizon, so that the last trips get times too
_BATCH = 64
_NO_TRIP = -1


def dispatch_plan(scenario: Scenario, router: Router, months: int, seed: int) -> list[Trip]:
    """The calm plan, with each trip's P10 and P90 arrivals and its chance of delivery in time."""
    plan = make_plan(scenario, router, seed, calm=True)
    batches = np.array_split(seed + np.arange(months), 1 + (months - 1) // _BATCH)
    disturbed_h = np.concatenate([follow(scenario, plan, seeds) for seeds in batches])
    by_step = dict(zip(TRIP_TIMES, np.nan_to_num(disturbed_h, nan=np.inf).T, strict=True))

    (calm_h,) = follow(scenario, plan, np.array([seed]), calm=True)
    columns = dict(zip(TRIP_TIMES, calm_h.T, strict=True))
    for arrival in ("at_mine", "at_port"):
        hours = by_step[f"{arrival}_h"]
        columns[f"{arrival}_p10_h"] = np.quantile(hours, 0.1, axis=1, method="lower")
        columns[f"{arrival}_p90_h"] = np.quantile(hours, 0.9, axis=1, method="higher")
    columns["chance_in_time"] = (by_step["unload_end_h"] <= 24 * scenario.horizon_days).mean(axis=1)
    return [
        trip | {name: float(values[row]) for name, values in columns.items()}
        for row, trip in enumerate(plan)
    ]


def follow(
    scenario: Scenario, plan: list[Trip], seeds: np.ndarray, calm: bool = False
) -> np.ndarray:
    """[month, trip, step]: the hours when each train keeps to its planned flows, then parks."""
    longer = scenario.model_copy(update={"horizon_days": scenario.horizon_days + _OVERTIME_DAYS})
    railways = Railways(longer, len(seeds), calm=calm, shaping=False, parking=False)
    trips = _trips_by_train(scenario, plan)
    flows = np.array([trip["flow"] - 1 for trip in plan] + [0])  # the last for no trip
    turn = np.zeros((len(seeds), len(trips)), int)  # each train's place in its row of `trips`
    times_h = np.full((len(seeds), len(plan) + 1, len(TRIP_TIMES)), np.nan)

    def record(month: np.ndarray, train: np.ndarray) -> None:
        latest = railways.latest_trips((month, train))
        steps = [latest[step] for step in TRIP_TIMES]
        times_h[month, trips[train, turn[month, train]]] = np.column_stack(steps)

    railways.reset(seeds)
    while (month := np.flatnonzero(~railways.done)).size:
        train = railways.train[month]
        record(month, train)
        turn[month, train] += 1
        trip = np.full(len(seeds), _NO_TRIP)
        trip[month] = trips[train, turn[month, train]]
        railways.step(flows[trip], where=trip != _NO_TRIP)
        railways.park(where=trip == _NO_TRIP)
    record(*np.indices(turn.shape).reshape(2, -1))
    return times_h[:, :-1]


def _trips_by_train(scenario: Scenario, plan: list[Trip]) -> np.ndarray:
    """[train, turn]: rows of the plan. Turn 0 is the trip under way, if there is one."""
    rows = [[_NO_TRIP] for _ in scenario.trains]
    for row, trip in enumerate(plan):
        if _is_under_way(trip):
            rows[trip["train"] - 1][0] = row
        else:
            rows[trip["train"] - 1].append(row)
    turns = 1 + max(map(len, rows))
    return np.array([each + [_NO_TRIP] * (turns - len(each)) for each in rows])


def _is_under_way(trip: Trip) -> bool:
    return math.isnan(trip["decided_h"])


def next_orders(
    scenario: Scenario, name: str, plan: list[Trip], months: int, seed: int
) -> tuple[Table, dict[str, Any]]:
    """Each train's first order, the most urgent first: as a table, and as figures for JSON."""
    orders: dict[int, Trip] = {}
    for trip in plan:
        if not _is_under_way(trip):
            orders.setdefault(trip["train"], trip)
    trains, state = range(1, len(scenario.trains) + 1), scenario.state
    parking = [train for train in trains if train not in orders]

    def when(hour: float) -> str:
        if not math.isfinite(hour):
            return "never"
        return f"{scenario.moment_of(hour):%a %d %b %H:%M}" if state else f"hour {hour:,.1f}"

    flow_names = scenario.flow_names
    rows = [
        [
            f"{train}: {flow_names[trip['flow'] - 1]}",
            *(when(trip[step]) for step in ("decided_h", "at_mine_h", "at_port_h")),
            f"{when(trip['at_port_p10_h'])} to {when(trip['at_port_p90_h'])}",
        ]
        for train, trip in orders.items()
    ]
    notes = [
        "Times are those of a calm month. P10 to P90 is for the same orders in "
        f"{months_in_words(months, seed)}.",
        "An order for a train that is still busy is provisional: ask again when it comes free.",
    ]
    if parking:
        notes.append(f"No further order before the horizon for train {_listed(parking)}.")
    if state is None:
        notes.append("There is no 'state' table, so this is the start of the month.")
    elif unlisted := sorted({*trains} - {each.train for each in state.trains}):
        notes.append(f"Not in the state, and so placed as in the fleet: train {_listed(unlisted)}.")
    as_of = f", as of {state.now:%A %d %B %Y, %H:%M}" if state else ""
    table = Table(
        title=f"Next orders on {scenario.name} by {name}{as_of}",
        columns=["train and next flow", "leaves", "at mine", "at port", "at port, P10 to P90"],
        rows=rows,
        notes=notes,
    )
    return table, {
        "scenario": scenario.name,
        "router": name,
        "now": state and state.now,
        "orders": [with_dates(scenario, trip) for trip in orders.values()],
        "without_order": parking,
    }


def _listed(numbers: list[int]) -> str:
    """Such as '2, 5 to 9'."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
