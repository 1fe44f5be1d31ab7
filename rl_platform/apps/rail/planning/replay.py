"""Play given orders again, in a calm month or in disturbed ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rail_env import Railways, Scenario
from rail_env.railways import TRIP_TIMES
from rl_platform.apps.rail.planning.plan import Trip, is_under_way
from rl_platform.tasks.rail.routers.base import Router

NO_ORDER = -1
_NO_TRIP = -1
_OVERTIME_H = 90 * 24  # past the horizon, so that the last trips get times too


class OrderFollower(Router):
    """A router that follows given orders where they are allowed, and otherwise asks another.

    `orders` holds flow indices, as [train, turn] or [railway, train, turn].
    """

    def __init__(self, router: Router, orders: np.ndarray) -> None:
        self._router, self.parking = router, router.parking
        self._orders = np.concatenate([orders, np.full((*orders.shape[:-1], 1), NO_ORDER)], -1)
        self.railways = router.railways  # type: ignore[method-assign]

    def begin(self, seeds: np.ndarray) -> None:
        self._router.begin(seeds)
        self._by_railway = np.broadcast_to(self._orders, (len(seeds), *self._orders.shape[-2:]))
        self._turn = np.zeros(self._by_railway.shape[:2], int)

    def choose(self, railways: Railways) -> np.ndarray:
        each, train = np.arange(railways.count), railways.train
        turn = self._turn[each, train]
        ordered = self._by_railway[each, train, turn]
        self._turn[each, train] = np.minimum(turn + 1, self._orders.shape[-1] - 1)
        kept = (ordered != NO_ORDER) & (railways.mask[each, ordered] | railways.done)
        if kept.all():
            return ordered
        return np.where(kept, ordered, self._router.choose(railways))


def orders_array(flows_by_train: list[list[int]]) -> np.ndarray:
    """[train, turn], filled up with NO_ORDER."""
    turns = max(1, *map(len, flows_by_train))
    return np.array([each + [NO_ORDER] * (turns - len(each)) for each in flows_by_train])


def planned_orders(scenario: Scenario, plan: list[Trip]) -> np.ndarray:
    """[train, turn]: the flows of the trips that have not begun."""
    flows: list[list[int]] = [[] for _ in scenario.trains]
    for trip in plan:
        if not is_under_way(trip):
            flows[trip["train"] - 1].append(trip["flow"] - 1)
    return orders_array(flows)


def follow(
    scenario: Scenario,
    plan: list[Trip],
    seeds: np.ndarray,
    calm: bool = False,
    rows: Sequence[int] | None = None,
) -> np.ndarray:
    """Replay a plan, and return the hour of each step of each trip, as [month, row, step].

    Trains keep to their planned flows, and then park. `rows` picks the trips to time, by default
    all.
    """
    until_h = scenario.horizon_h + _OVERTIME_H
    railways = _replaying(scenario, len(seeds), calm=calm, until_h=until_h)
    return _follow(railways, plan, seeds, range(len(plan)) if rows is None else rows)


def passages(scenario: Scenario, plan: list[Trip]) -> dict[str, np.ndarray]:
    """Each train's way through the sections of the line in a calm month: see `Railways`."""
    railway = _replaying(scenario, 1, calm=True, trace=True)
    _follow(railway, plan, np.zeros(1, int), range(len(plan)))
    return railway.passages()


def _replaying(scenario: Scenario, count: int, **options: Any) -> Railways:
    return Railways(scenario, count, shaping=False, parking=False, observe=False, **options)


def _follow(
    railways: Railways, plan: list[Trip], seeds: np.ndarray, rows: Sequence[int]
) -> np.ndarray:
    trips = _trips_by_train(railways.scenario, plan)
    flows = np.array([trip["flow"] - 1 for trip in plan] + [0])  # the last for no trip
    turn = np.zeros((len(seeds), len(trips)), int)  # each train's place in its row of `trips`
    places = np.full(len(plan) + 1, len(rows))  # in `times_h`, whose last takes the unwanted trips
    places[list(rows)] = np.arange(len(rows))
    times_h = np.full((len(seeds), len(rows) + 1, len(TRIP_TIMES)), np.nan)
    unfinished = len(seeds) * len(rows)

    def record(month: np.ndarray, train: np.ndarray) -> int:
        latest, place = (
            railways.latest_trips((month, train)),
            places[trips[train, turn[month, train]]],
        )
        times_h[month, place] = np.column_stack([latest[step] for step in TRIP_TIMES])
        return int((place < len(rows)).sum())

    railways.reset(seeds)
    while unfinished and (month := np.flatnonzero(~railways.done)).size:
        train = railways.train[month]
        unfinished -= record(month, train)
        turn[month, train] += 1
        trip = np.full(len(seeds), _NO_TRIP)
        trip[month] = trips[train, turn[month, train]]
        railways.step(flows[trip], where=trip != _NO_TRIP)
        if (trip[month] == _NO_TRIP).any():
            railways.park(where=trip == _NO_TRIP)
    record(*np.indices(turn.shape).reshape(2, -1))
    return times_h[:, :-1]


def _trips_by_train(scenario: Scenario, plan: list[Trip]) -> np.ndarray:
    """[train, turn]: rows of the plan. Turn 0 is the trip under way, if there is one."""
    rows = [[_NO_TRIP] for _ in scenario.trains]
    for row, trip in enumerate(plan):
        if is_under_way(trip):
            rows[trip["train"] - 1][0] = row
        else:
            rows[trip["train"] - 1].append(row)
    turns = 1 + max(map(len, rows))
    return np.array([each + [_NO_TRIP] * (turns - len(each)) for each in rows])
