"""A scenario as numbered arrays, for the linear program and the kernel."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, dijkstra

from rail_env.schema import Tables, Terminal

MINE, PORT = 0, 1  # the two ends of a flow

TERMINAL = np.dtype(
    [
        ("end", "i8"),  # MINE or PORT
        ("hours_per_t", "f8"),
        ("release_h", "f8"),
        ("slots", "i8"),
        ("first_stock", "i8"),  # its rows of `stocks`
        ("stop_stock", "i8"),
        ("first_window", "i8"),  # its rows of `windows`
        ("stop_window", "i8"),
    ]
)
# A stock counts what a train needs: cargo at a mine, and room at a port. So both kinds refill.
STOCK = np.dtype([("initial_t", "f8"), ("capacity_t", "f8"), ("refill_t_per_h", "f8")])
UNLIMITED = -1  # in place of a stock
WINDOW = np.dtype([("start_h", "f8"), ("end_h", "f8")])
FLOW = np.dtype(
    [
        ("terminal", "i8", 2),  # by end
        ("stock", "i8", 2),
        ("loaded_h", "f8"),
        ("demand_t", "f8"),
        ("priority", "f8"),
        ("origin_after", "i8"),  # its port, among the origins
    ]
)
TRAIN = np.dtype([("load_t", "f8"), ("size_class", "i8"), ("start", "i8"), ("available_h", "f8")])


class Network(NamedTuple):
    """A *size* is a train capacity, and an *origin* a place where trains come free.

    The last origin stands for an unplaced train, which starts at the port of the flow it picks.
    """

    horizon_h: float
    terminals: np.ndarray
    stocks: np.ndarray
    windows: np.ndarray  # of maintenance: by terminal, in order of time, overlaps merged
    flows: np.ndarray
    trains: np.ndarray
    load_t: np.ndarray  # [size]
    empty_h: np.ndarray  # [origin, flow]
    trip_h: np.ndarray  # [size, origin, flow] with no waiting; infinite if the move is impossible


def build_network(scenario: Tables) -> Network:
    place, origins = place_numbers(scenario), origin_names(scenario)
    terminals, stocks, windows = _terminal_tables(scenario)
    flows = _flow_table(scenario, terminals, place, origins)
    trains, load_t = _train_table(scenario, origins)

    mines, ports = flows["terminal"].T
    flows["loaded_h"] = quickest_hours(scenario, "loaded_h")[mines, ports]
    quickest_empty_h = quickest_hours(scenario, "empty_h")
    from_origins_h = quickest_empty_h[np.ix_([place[name] for name in origins], mines)]
    empty_h = np.vstack([from_origins_h, quickest_empty_h[ports, mines]])

    ends = terminals[flows["terminal"]]
    at_terminals_h = (load_t[:, None, None] * ends["hours_per_t"] + ends["release_h"]).sum(axis=2)
    largest_load_t = np.append(stocks["capacity_t"], np.inf)[flows["stock"]].min(axis=1)
    at_terminals_h[load_t[:, None] > largest_load_t] = np.inf
    trip_h = np.ascontiguousarray(empty_h + flows["loaded_h"] + at_terminals_h[:, None])
    horizon_h = 24.0 * scenario.horizon_days
    return Network(horizon_h, terminals, stocks, windows, flows, trains, load_t, empty_h, trip_h)


def place_numbers(scenario: Tables) -> dict[str, int]:
    names = [each.name for each in scenario.terminals] + [each.name for each in scenario.junctions]
    return {name: number for number, name in enumerate(names)}


def origin_names(scenario: Tables) -> list[str]:
    starts = [group.start for group in scenario.fleet]
    if scenario.state:
        starts += [train.place for train in scenario.state.trains if train.flow is None]
    known = place_numbers(scenario)
    names = [flow.port for flow in scenario.flows] + starts
    return list(dict.fromkeys(name for name in names if name in known))


def quickest_hours(scenario: Tables, column: str) -> np.ndarray:
    """Run times between all places."""
    place = place_numbers(scenario)
    hours = np.full((len(place), len(place)), np.inf)
    for link in scenario.links:
        pair = place[link.origin], place[link.destination]
        hours[pair] = min(hours[pair], getattr(link, column))
    return dijkstra(csgraph_from_dense(hours, null_value=np.inf), directed=False)


def _terminal_tables(scenario: Tables) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    terminals = []
    stocks: list[tuple[float, float, float]] = []
    windows: list[tuple[float, float]] = []
    for terminal in scenario.terminals:
        first_stock, first_window = len(stocks), len(windows)
        stocks += _stock_rows(terminal)
        windows += _maintenance_windows(scenario, terminal)
        end = MINE if terminal.kind == "mine" else PORT
        figures = end, 1 / terminal.rate_t_per_h, terminal.release_h, terminal.slots
        terminals.append((*figures, first_stock, len(stocks), first_window, len(windows)))
    return np.array(terminals, TERMINAL), np.array(stocks, STOCK), np.array(windows, WINDOW)


def _stock_rows(terminal: Terminal) -> list[tuple[float, float, float]]:
    if terminal.kind == "mine":
        return [(each.initial_t, each.capacity_t, each.refill_t_per_h) for each in terminal.stocks]
    return [
        (each.capacity_t - each.initial_t, each.capacity_t, each.drain_t_per_h)
        for each in terminal.stocks
    ]


def _maintenance_windows(scenario: Tables, terminal: Terminal) -> list[tuple[float, float]]:
    planned = [each for each in scenario.maintenance if each.terminal == terminal.name]
    merged: list[tuple[float, float]] = []
    for start_h, end_h in sorted((each.start_h, each.start_h + each.hours) for each in planned):
        if merged and start_h <= merged[-1][1]:
            start_h, earlier_end_h = merged.pop()
            end_h = max(end_h, earlier_end_h)
        merged.append((start_h, end_h))
    return merged


def _flow_table(
    scenario: Tables, terminals: np.ndarray, place: dict[str, int], origins: list[str]
) -> np.ndarray:
    stock_numbers = {
        (number, stock.product): row
        for number, terminal in enumerate(scenario.terminals)
        for row, stock in enumerate(terminal.stocks, terminals["first_stock"][number])
    }
    rows = []
    for flow in scenario.flows:
        ends = place[flow.mine], place[flow.port]
        stocks = [stock_numbers.get((end, flow.product), UNLIMITED) for end in ends]
        rows.append((ends, stocks, np.nan, flow.demand_t, flow.priority, origins.index(flow.port)))
    return np.array(rows, FLOW)


def _train_table(scenario: Tables, origins: list[str]) -> tuple[np.ndarray, np.ndarray]:
    sizes = sorted({group.capacity_t for group in scenario.fleet if group.count})
    starts = [*origins, None]
    rows = [
        (
            group.capacity_t,
            sizes.index(group.capacity_t),
            starts.index(group.start),
            group.available_h,
        )
        for group in scenario.fleet
        for _ in range(group.count)
    ]
    return np.array(rows, TRAIN), np.array(sizes)
