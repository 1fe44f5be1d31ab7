"""What a plan implies hour by hour: each train's activity, queues, terminal use and stocks."""

from functools import cached_property

import numpy as np

from rail_env import Scenario
from rail_env.railways import TRIP_TIMES
from rail_env.schema import Stock, Terminal
from rl_platform.apps.rail.planning.plan import Trip
from rl_platform.apps.rail.planning.replay import passages

# Steps of a trip, by their place in TRIP_TIMES. The start and end of a service follow each arrival.
_ARRIVAL = {"mine": TRIP_TIMES.index("at_mine_h"), "port": TRIP_TIMES.index("at_port_h")}
ACTIVITIES = {  # each from one step to another
    "running empty": [(0, 1)],
    "waiting at a terminal": [(1, 2), (5, 6)],
    "loading or unloading": [(2, 4), (6, 8)],
    "running loaded": [(4, 5)],
}
LINE_WAIT = "waiting on the line"  # which lies within the running


class Timeline:
    def __init__(self, scenario: Scenario, plan: list[Trip]) -> None:
        self.scenario, self.plan = scenario, plan
        self.first_h = scenario.now_h
        self.last_h = scenario.horizon_h
        self.train, self.flow = (np.array([t[key] for t in plan], int) for key in ("train", "flow"))
        steps = [[trip[step] for step in TRIP_TIMES] for trip in plan]
        self._known_h = known_h = np.reshape(steps, (len(plan), len(TRIP_TIMES)))
        # An unknown time is before the first hour if a later step is known, else after the last.
        is_past = np.logical_or.accumulate(np.isfinite(known_h[:, ::-1]), axis=1)[:, ::-1]
        filled_h = np.where(np.isnan(known_h), np.where(is_past, -np.inf, np.inf), known_h)
        self.steps_h = filled_h.clip(self.first_h, self.last_h)  # [trip, step]

    def spans_h(self, activity: str) -> tuple[np.ndarray, np.ndarray]:
        """[trip, span]: when the activity starts, and how long it lasts."""
        first, last = np.transpose(ACTIVITIES[activity])
        return self.steps_h[:, first], self.steps_h[:, last] - self.steps_h[:, first]

    def cycles_h(self) -> dict[str, np.ndarray]:
        """By activity, [flow]: the mean over whole trips, or NaN where there is none."""
        hours = {activity: self.spans_h(activity)[1].sum(axis=1) for activity in ACTIVITIES}
        trip, _, waits_h = self.line_waits()
        if waits_h.any():
            loaded = self.passages["loaded"]
            hours["running loaded"] -= np.bincount(trip, waits_h * loaded, len(self.plan))
            hours["running empty"] -= np.bincount(trip, waits_h * ~loaded, len(self.plan))
            hours[LINE_WAIT] = np.bincount(trip, waits_h, len(self.plan))
        whole = np.isfinite(self._known_h).all(axis=1)
        flow, flows = self.flow[whole] - 1, len(self.scenario.flows)
        trips = np.bincount(flow, minlength=flows)
        return {
            activity: np.bincount(flow, each[whole], flows) / np.where(trips, trips, np.nan)
            for activity, each in hours.items()
        }

    def busy_share(self, terminal: Terminal) -> float:
        service = _ARRIVAL[terminal.kind] + 1
        busy_h = np.diff(self.steps_h[self._visits(terminal)])[:, service].sum()
        return busy_h / (terminal.slots * (self.last_h - self.first_h))

    def waiting_h(self, terminal: Terminal) -> float:
        """The hours that all trains together spend in its queue."""
        return np.diff(self.steps_h[self._visits(terminal)])[:, _ARRIVAL[terminal.kind]].sum()

    def waiting_for_stock_h(self, terminal: Terminal, stock: Stock) -> float:
        """The hours in which it lacks the cargo, or the room, for the largest train."""
        hours, level_t = np.array(self.stock_curve(terminal, stock)).T
        usable_t = level_t if terminal.kind == "mine" else stock.capacity_t - level_t
        times_h = np.linspace(self.first_h, self.last_h, 500)
        largest_t = max(train.capacity_t for train in self.scenario.trains)
        return (np.interp(times_h, hours, usable_t) < largest_t).mean() * np.ptp(times_h)

    @cached_property
    def passages(self) -> dict[str, np.ndarray]:
        """See `Railways.passages`. Empty unless the line has single track or a possession."""
        return passages(self.scenario, self.plan)

    def line_waits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By passage: its trip, when its wait begins, and how long that lasts."""
        ready_h, enter_h = (self.passages[key].clip(self.first_h) for key in ("ready_h", "enter_h"))
        trip = np.zeros(len(ready_h), int)
        for train in np.unique(self.passages["train"]):
            own, passed = np.flatnonzero(self.train == train + 1), self.passages["train"] == train
            begun = np.searchsorted(self.steps_h[own, 0], ready_h[passed], "right")
            trip[passed] = own[np.maximum(begun, 1) - 1]
        return trip, ready_h, np.nan_to_num(enter_h - ready_h)

    def line_waiting_h(self) -> np.ndarray:
        """[link]: the hours that all trains together wait to enter its sections."""
        return np.bincount(self.passages["link"], self.line_waits()[2], len(self.scenario.links))

    def queue_lengths(self, terminal: Terminal, edges_h: np.ndarray) -> np.ndarray:
        """The mean number of trains that wait, between each edge and the next."""
        visits_h, queue = self.steps_h[self._visits(terminal)], _ARRIVAL[terminal.kind]
        arrival_h, start_h = visits_h[:, queue, None], visits_h[:, queue + 1, None]
        return np.diff(edges_h.clip(arrival_h, start_h).sum(axis=0)) / np.diff(edges_h)

    def stock_curve(self, terminal: Terminal, stock: Stock) -> list[tuple[float, float]]:
        """A stock's level as a piecewise-linear curve of (hour, tonnes) points."""
        pace = stock.refill_t_per_h - stock.drain_t_per_h
        limit_t, sign = (stock.capacity_t, -1) if terminal.kind == "mine" else (0.0, 1)
        starts_h = self._known_h[:, _ARRIVAL[terminal.kind] + 1]
        services = sorted(
            (starts_h[row], sign * self.plan[row]["load_t"])
            for row in np.flatnonzero(self._visits(terminal) & np.isfinite(starts_h))
            if self.plan[row]["product"] == stock.product
        )
        curve = [(self.first_h, self._opening_t(terminal, stock))]
        for next_h, change_t in [*services, (self.last_h, 0.0)]:
            hour, level_t = curve[-1]
            if pace and (limit_h := hour + (limit_t - level_t) / pace) < next_h:
                curve.append((limit_h, limit_t))
                level_t = limit_t
            else:
                level_t += pace * (next_h - hour)
            curve += [(next_h, level_t), (next_h, level_t + change_t)]
        return curve

    def _visits(self, terminal: Terminal) -> np.ndarray:
        return np.array([trip[terminal.kind] == terminal.name for trip in self.plan], bool)

    def _opening_t(self, terminal: Terminal, stock: Stock) -> float:
        for given in self.scenario.state.stocks if self.scenario.state else ():
            the_only_one = given.product is None and len(terminal.stocks) == 1
            if given.terminal == terminal.name and (given.product == stock.product or the_only_one):
                return given.stock_t
        return stock.initial_t
