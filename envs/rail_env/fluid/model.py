"""A time-expanded program: what a trip earns and uses, by the step at which its loading starts.

Amounts are in mean loads, values in mean loads of the median priority, and times in steps.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rail_env.network import DEMAND, MINE, PORT, UNLIMITED, Network
from rail_env.track import entry_lanes, lanes_along

STEPS_A_TRIP = 20
FEWEST_STEPS, MOST_STEPS = 8, 1000
MOST_MOVE_STEPS = 1_000_000  # moves × steps, which sets the time that a plan takes
STEPS_PAST_HORIZON = 3
RUN_ALLOWANCE = 1.06  # runs are lengthened by this factor, since the model has no queues


class Model(NamedTuple):
    """A *trip* is a size, a flow and a step, and a *site* a terminal or a single-track link."""

    step_h: float
    load_t: float
    starters: np.ndarray  # [size, origin, step]: the trains that first come free
    empty: np.ndarray  # [size, origin, flow]: the run to the mine; past the end if impossible
    rest: np.ndarray  # [size, flow]: from the start of loading until the train is free
    origin_after: np.ndarray  # [flow]
    site_use: sparse.csr_array  # [site × step, trip]
    site_capacity: np.ndarray  # [site, step]
    stock_use: sparse.csr_array  # [stock × step, trip]
    stock_supply: np.ndarray  # [stock, step]
    stock_capacity: np.ndarray  # [stock]
    demand: np.ndarray  # [row]
    fills: "Fills"


class Fills(NamedTuple):
    """Each way in which a trip may fill a row of demand, in order of trip."""

    trip: np.ndarray
    row: np.ndarray
    amount: np.ndarray
    value: np.ndarray


class _Trips(NamedTuple):
    flow: np.ndarray
    loads: np.ndarray
    start: np.ndarray  # [trip, end]: of the service
    service: np.ndarray  # the same


def build_model(network: Network, under_way: np.ndarray) -> Model:
    """Build the model for the trains as they next come free, after the trips `under_way`."""
    return _Builder(network).model(under_way)


def mean_round_trip_h(network: Network) -> float:
    trips_h = network.trip_h[:, -1]
    return float(trips_h[np.isfinite(trips_h)].mean())


class _Builder:
    def __init__(self, network: Network) -> None:
        self.network, self.load_t = network, float(network.trains["load_t"].mean())
        wanted = STEPS_A_TRIP * network.horizon_h / mean_round_trip_h(network)
        steps = max(
            FEWEST_STEPS, int(min(wanted, MOST_STEPS, MOST_MOVE_STEPS / network.trip_h.size))
        )
        self.step_h, self.steps = network.horizon_h / steps, steps + STEPS_PAST_HORIZON
        self.lanes_of = functools.cache(self._lanes_of)
        self.loaded = self._runs(network.flows["loaded_h"], *network.flows["terminal"].T)
        self.links = network.lanes[entry_lanes(network.lanes)[::2]]
        self.mean_service = self.load_t * network.terminals["hours_per_t"] / self.step_h

    def model(self, under_way: np.ndarray) -> Model:
        network, flows = self.network, self.network.flows
        size, flow, step = np.indices((len(network.load_t), len(flows), self.steps)).reshape(3, -1)
        trips = self._trips(flow, network.load_t[size], step)
        begun = self._trips(under_way["flow"], under_way["load_t"], np.zeros(len(under_way)))
        begun.start[:] += (under_way["delivered_h"] / self.step_h - _delivered(begun))[:, None]

        empty = self._runs(network.empty_h, network.empty_from, flows["terminal"][:, MINE])
        release = network.terminals["release_h"][flows["terminal"][:, PORT]] / self.step_h
        rest = _delivered(trips)[step == 0].reshape(-1, len(flows)) + release
        taken = self._site_use(begun).sum(axis=1).reshape(-1, self.steps)
        rows = _demand_rows(network)
        return Model(
            step_h=self.step_h,
            load_t=self.load_t,
            starters=self._starters(),
            empty=np.where(np.isfinite(network.trip_h), empty, self.steps),
            rest=np.clip(rest, 1, self.steps),
            origin_after=flows["origin_after"].copy(),
            site_use=self._site_use(trips),
            site_capacity=np.maximum(self._site_capacity() - taken, 0),
            stock_use=self._stock_use(trips),
            stock_supply=self._stock_supply(begun),
            stock_capacity=network.stocks["capacity_t"] / self.load_t,
            demand=_demand_left_t(rows, under_way) / self.load_t,
            fills=self._fills(trips, rows),
        )

    def _lanes_of(self, place: int, terminal: int) -> np.ndarray:
        lanes = self.network.lanes
        return lanes[lanes_along(lanes, self.network.routes, place, terminal)]

    def _runs(self, hours: np.ndarray, places: np.ndarray, terminals: np.ndarray) -> np.ndarray:
        """Convert running hours to time steps, adding the expected waits for opposing trains."""
        if len(self.network.lanes):
            meets_h = np.vectorize(lambda *run: self.lanes_of(*run)["meeting_h"].sum(), [float])
            hours = hours + meets_h(places, terminals)
        return np.minimum(RUN_ALLOWANCE * hours / self.step_h, self.steps)

    def _trips(self, flow: np.ndarray, load_t: np.ndarray, step: np.ndarray) -> _Trips:
        ends = self.network.terminals[self.network.flows["terminal"][flow]]
        service = np.minimum(load_t[:, None] * ends["hours_per_t"] / self.step_h, self.steps)
        to_port = service[:, MINE] + ends["release_h"][:, MINE] / self.step_h + self.loaded[flow]
        return _Trips(flow, load_t / self.load_t, np.column_stack([step, step + to_port]), service)

    def _starters(self) -> np.ndarray:
        trains = self.network.trains
        starters = np.zeros((*self.network.trip_h.shape[:2], self.steps))
        step = np.minimum(trains["available_h"] / self.step_h, self.steps - 1).round().astype(int)
        np.add.at(starters, (trains["size_class"], trains["start"], step), 1)
        return starters

    def _spread(
        self,
        owners: int,
        owner: np.ndarray,
        start: np.ndarray,
        length: np.ndarray,
        rate: np.ndarray,
    ) -> sparse.csr_array:
        """[owner × step, trip]: each trip's use at `rate` for `length` steps from `start`."""
        cells = np.ceil(length).astype(int) + 1
        trip = np.arange(len(start)).repeat(cells * (rate > 0))
        step = np.floor(start[trip]).astype(int) + np.arange(len(trip)) - trip.searchsorted(trip)
        overlap = np.minimum((start + length)[trip], step + 1) - np.maximum(start[trip], step)
        kept = (overlap > 0) & (step >= 0) & (step < self.steps)
        where = (owner[trip] * self.steps + step)[kept], trip[kept]
        shape = owners * self.steps, len(start)
        return sparse.csr_array(((overlap * rate[trip])[kept], where), shape)

    def _site_use(self, trips: _Trips) -> sparse.csr_array:
        """Each trip's use of terminals, in mean services, and of links, in pairs of trains."""
        ends = self.network.flows["terminal"]
        mines, ports = (
            self._spread(len(self.mean_service), owner, start, length, 1 / self.mean_service[owner])
            for owner, start, length in zip(
                ends[trips.flow].T, trips.start.T, trips.service.T, strict=True
            )
        )
        blocks, ones = [mines + ports], np.ones(len(trips.flow))
        for link in self.links["link"][self.links["single_track"] > 0]:
            # The empty train is taken to come back by the same link, and at the same time.
            to_port = np.array([self._share_beyond(link, *pair) for pair in ends]) * self.loaded
            start = trips.start[:, PORT] - to_port[trips.flow]
            blocks.append(
                self._spread(1, 0 * trips.flow, start, ones, ones * (to_port > 0)[trips.flow])
            )
        return sparse.vstack(blocks, "csr")

    def _share_beyond(self, link: int, mine: int, port: int) -> float:
        """The share of a loaded run that is left on entering a link, or 0 if it never does."""
        lanes = self.lanes_of(mine, port)
        hours = lanes["hours"][:, PORT]
        return hours[np.cumsum(lanes["link"] == link) > 0].sum() / (hours.sum() or 1)

    def _site_capacity(self) -> np.ndarray:
        terminals, links = self.network.terminals, self.links[self.links["single_track"] > 0]
        rates = [
            *(terminals["slots"] / self.mean_service),
            *(self.step_h / links["headway_h"].clip(1e-3)),
        ]
        overrun_h = [*(self.mean_service * self.step_h / 2), *np.zeros(len(links))]
        sites = zip([*terminals, *links], rates, overrun_h, strict=True)
        return np.array([rate * self._open_share(site, hours) for site, rate, hours in sites])

    def _open_share(self, site: np.void, overrun_h: float) -> np.ndarray:
        """The share of each step that a site is open. A service may overrun by `overrun_h`."""
        windows = self.network.windows[site["first_window"] : site["stop_window"]]
        start_h = np.minimum(windows["start_h"] + overrun_h, windows["end_h"])
        edges_h = self.step_h * np.arange(self.steps + 1)[:, None]
        return 1 - np.diff(edges_h.clip(start_h, windows["end_h"]).sum(axis=1)) / self.step_h

    def _stock_use(self, trips: _Trips) -> sparse.csr_array:
        ones = np.ones(len(trips.flow))
        mines, ports = (
            self._spread(
                len(self.network.stocks), stock, start, ones, trips.loads * (stock != UNLIMITED)
            )
            for stock, start in zip(
                self.network.flows["stock"][trips.flow].T, trips.start.T, strict=True
            )
        )
        return mines + ports

    def _stock_supply(self, begun: _Trips) -> np.ndarray:
        stocks = self.network.stocks
        hours = self.step_h * (np.arange(self.steps) + 0.5)
        so_far_t = stocks["initial_t"][:, None] + stocks["refill_t_per_h"][:, None] * hours
        taken = self._stock_use(begun).sum(axis=1).reshape(-1, self.steps)
        left = so_far_t / self.load_t - taken.cumsum(axis=1)
        spare = np.minimum.accumulate(left[:, ::-1], axis=1)[:, ::-1].clip(0)
        return np.diff(spare, prepend=0.0)

    def _fills(self, trips: _Trips, rows: np.ndarray) -> Fills:
        flows = self.network.flows
        counts = np.bincount(rows["flow"], minlength=len(flows))
        trip = np.arange(len(trips.flow)).repeat(counts[trips.flow])
        row = (
            (counts.cumsum() - counts)[trips.flow[trip]]
            + np.arange(len(trip))
            - trip.searchsorted(trip)
        )

        def chance_by(hours: np.ndarray | float) -> np.ndarray:
            return np.clip(0.5 + (hours / self.step_h - _delivered(trips)[trip]) / 2, 0, 1)

        at_all = chance_by(self.network.horizon_h)
        on_time = np.minimum(chance_by(rows["due_h"][row]), at_all)
        worth = (
            trips.loads[trip] * flows["priority"][trips.flow[trip]] / np.median(flows["priority"])
        )
        value = worth * (on_time + (at_all - on_time) * rows["late_share"][row])
        return Fills(*(each[value > 0] for each in (trip, row, trips.loads[trip] * at_all, value)))


def _delivered(trips: _Trips) -> np.ndarray:
    return trips.start[:, PORT] + trips.service[:, PORT]


def _demand_rows(network: Network) -> np.ndarray:
    """The dated rows, and one that is due at the horizon for each other flow, in order of flow."""
    undated = np.flatnonzero(network.flows["first_row"] == network.flows["stop_row"])
    rows = np.zeros(len(undated), DEMAND)
    rows["flow"], rows["tonnes"] = undated, network.flows["demand_t"][undated]
    rows["due_h"] = network.horizon_h
    return np.sort(np.concatenate([network.demand, rows]), order=["flow", "due_h"])


def _demand_left_t(rows: np.ndarray, under_way: np.ndarray) -> np.ndarray:
    left_t = rows["tonnes"].copy()
    for trip in np.sort(under_way, order="delivered_h"):
        own = np.flatnonzero(rows["flow"] == trip["flow"])
        own = own[np.argsort(rows["due_h"][own] < trip["delivered_h"], kind="stable")]
        left_t[own] -= np.diff(np.minimum(left_t[own].cumsum(), trip["load_t"]), prepend=0.0)
    return left_t.clip(0)
