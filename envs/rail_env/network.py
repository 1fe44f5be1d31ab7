"""A scenario as numbered arrays, for the linear program and the kernel."""

from typing import NamedTuple

import numpy as np

from rail_env.references import References
from rail_env.schema import Tables, Terminal
from rail_env.track import LANE, Paths, lane_table, needs_lanes, place_numbers, route_table
from rail_env.windows import Window, closures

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
# A stock's level is cargo at a mine and free room at a port, so that both kinds rise with time.
STOCK = np.dtype([("initial_t", "f8"), ("capacity_t", "f8"), ("refill_t_per_h", "f8")])
UNLIMITED = -1  # the stock index of a terminal without stocks
WINDOW = np.dtype([("start_h", "f8"), ("end_h", "f8")])
FLOW = np.dtype(
    [
        ("terminal", "i8", 2),  # by end
        ("stock", "i8", 2),
        ("loaded_h", "f8"),
        ("demand_t", "f8"),  # with dated demand, the sum of its rows
        ("priority", "f8"),
        ("origin_after", "i8"),  # the index of its port among the origins
        ("first_row", "i8"),  # its rows of `demand`
        ("stop_row", "i8"),
    ]
)
DEMAND = np.dtype(
    [
        ("row", "i8"),  # in the scenario
        ("flow", "i8"),
        ("tonnes", "f8"),
        ("from_h", "f8"),
        ("due_h", "f8"),
        ("late_share", "f8"),
    ]
)
TRAIN = np.dtype(
    [
        ("load_t", "f8"),
        ("size_class", "i8"),
        ("start", "i8"),
        ("available_h", "f8"),
        ("first_order", "i8"),  # its rows of `orders`
        ("stop_order", "i8"),
    ]
)


class Network(NamedTuple):
    """The scenario as arrays.

    A *size* is a class of trains that have one capacity and may serve the same flows.

    An *origin* is a place where trains come free. The last origin stands for an unplaced train,
    which starts at the port of the flow it picks.
    """

    horizon_h: float
    terminals: np.ndarray
    stocks: np.ndarray
    windows: np.ndarray  # of maintenance: by terminal and then by link, in order of time
    flows: np.ndarray
    trains: np.ndarray
    load_t: np.ndarray  # [size]
    empty_h: np.ndarray  # [origin, flow]
    trip_h: np.ndarray  # [size, origin, flow] with no waiting; infinite if the move is impossible
    empty_from: np.ndarray  # [origin, flow]: the place where the empty run begins
    demand: np.ndarray  # the rows that open by the horizon: by flow, in order of due time
    orders: np.ndarray  # flows: by train, in turn
    lanes: np.ndarray  # see `track`; this and `routes` are empty unless `needs_lanes`
    routes: np.ndarray  # [terminal, place]


def build_network(scenario: Tables) -> Network:
    place, origins = place_numbers(scenario), origin_names(scenario)
    references, closed = References(scenario), closures(scenario)
    windows: list[Window] = []

    def window_rows(key: str | int) -> tuple[int, int]:
        windows.extend(closed[key])
        return len(windows) - len(closed[key]), len(windows)

    terminals, stocks = _terminal_tables(
        scenario, [window_rows(each.name) for each in scenario.terminals]
    )
    demand = _demand_table(scenario, references)
    flows = _flow_table(scenario, terminals, demand)
    trains, load_t, may_serve = _train_table(scenario, references)
    orders = _order_table(scenario, references, trains)

    empty, loaded = Paths(scenario, loaded=False), Paths(scenario, loaded=True)
    mines, ports = flows["terminal"].T
    flows["loaded_h"] = loaded.hours[mines, ports]
    empty_from = np.array([*(np.full_like(ports, place[name]) for name in origins), ports])
    empty_h = empty.hours[empty_from, mines]
    lanes, routes = np.zeros(0, LANE), np.zeros((0, 0), np.int64)
    if needs_lanes(scenario):
        lanes = lane_table(scenario, [window_rows(row) for row in range(len(scenario.links))])
        routes = route_table(scenario, lanes, empty, loaded)

    ends = terminals[flows["terminal"]]
    at_terminals_h = (load_t[:, None, None] * ends["hours_per_t"] + ends["release_h"]).sum(axis=2)
    largest_load_t = np.append(stocks["capacity_t"], np.inf)[flows["stock"]].min(axis=1)
    at_terminals_h[(load_t[:, None] > largest_load_t) | ~may_serve] = np.inf
    return Network(
        horizon_h=scenario.horizon_h,
        terminals=terminals,
        stocks=stocks,
        windows=np.array(windows, WINDOW),
        flows=flows,
        trains=trains,
        load_t=load_t,
        empty_h=empty_h,
        trip_h=np.ascontiguousarray(empty_h + flows["loaded_h"] + at_terminals_h[:, None]),
        empty_from=empty_from,
        demand=demand,
        orders=orders,
        lanes=lanes,
        routes=routes,
    )


def origin_names(scenario: Tables) -> list[str]:
    starts = [group.start for group in scenario.fleet]
    if scenario.state:
        starts += [train.place for train in scenario.state.trains if train.flow is None]
    known = place_numbers(scenario)
    names = [flow.port for flow in scenario.flows] + starts
    return list(dict.fromkeys(name for name in names if name in known))


def flow_demand_t(scenario: Tables) -> list[float]:
    """Each flow's `demand_t`, or the sum of its dated rows that open by the horizon."""
    references = References(scenario)
    dated_t = {references.flow(row.flow): 0.0 for row in scenario.demand}
    for row in _demand_table(scenario, references):
        dated_t[row["flow"]] += float(row["tonnes"])
    return [dated_t.get(number, flow.demand_t or 0.0) for number, flow in enumerate(scenario.flows)]


def _terminal_tables(
    scenario: Tables, window_rows: list[tuple[int, int]]
) -> tuple[np.ndarray, np.ndarray]:
    terminals = []
    stocks: list[tuple[float, float, float]] = []
    for terminal, windows in zip(scenario.terminals, window_rows, strict=True):
        first_stock = len(stocks)
        stocks += _stock_rows(terminal)
        end = MINE if terminal.kind == "mine" else PORT
        figures = end, 1 / terminal.rate_t_per_h, terminal.release_h, terminal.slots
        terminals.append((*figures, first_stock, len(stocks), *windows))
    return np.array(terminals, TERMINAL), np.array(stocks, STOCK)


def _stock_rows(terminal: Terminal) -> list[tuple[float, float, float]]:
    if terminal.kind == "mine":
        return [(each.initial_t, each.capacity_t, each.refill_t_per_h) for each in terminal.stocks]
    return [
        (each.capacity_t - each.initial_t, each.capacity_t, each.drain_t_per_h)
        for each in terminal.stocks
    ]


def _demand_table(scenario: Tables, references: References) -> np.ndarray:
    rows = []
    for row, each in enumerate(scenario.demand):
        from_h, due_h = scenario.hour_of(each.from_h), scenario.hour_of(each.due_h)
        if from_h <= scenario.horizon_h:
            flow = references.flow(each.flow)
            rows.append((row, flow, each.tonnes, from_h, due_h, each.late_share))
    return np.sort(np.array(rows, DEMAND), order=["flow", "due_h", "row"])


def _flow_table(scenario: Tables, terminals: np.ndarray, demand: np.ndarray) -> np.ndarray:
    place, origins = place_numbers(scenario), origin_names(scenario)
    stock_numbers = {
        (number, stock.product): row
        for number, terminal in enumerate(scenario.terminals)
        for row, stock in enumerate(terminal.stocks, terminals["first_stock"][number])
    }
    rows = []
    for flow, demand_t in zip(scenario.flows, flow_demand_t(scenario), strict=True):
        ends = place[flow.mine], place[flow.port]
        stocks = [stock_numbers.get((end, flow.product), UNLIMITED) for end in ends]
        rows.append((ends, stocks, np.nan, demand_t, flow.priority, origins.index(flow.port), 0, 0))
    flows = np.array(rows, FLOW)
    flows["first_row"], flows["stop_row"] = _spans(demand["flow"], len(flows))
    return flows


def _train_table(
    scenario: Tables, references: References
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The trains, each size's capacity, and [size, flow] whether it may serve the flow."""
    fleet = [group for group in scenario.fleet if group.count]
    own_sizes = [(group.capacity_t, references.flows(group.flows)) for group in fleet]
    sizes, starts = sorted(set(own_sizes)), [*origin_names(scenario), None]
    rows = []
    for group, size in zip(fleet, own_sizes, strict=True):
        start, available_h = starts.index(group.start), max(scenario.hour_of(group.available_h), 0)
        rows.append((group.capacity_t, sizes.index(size), start, available_h, 0, 0))
    numbers = np.arange(len(scenario.flows))
    may_serve = np.array([np.isin(numbers, flows or numbers) for _, flows in sizes])
    trains = np.array(rows, TRAIN).repeat([group.count for group in fleet])
    return trains, np.array([capacity_t for capacity_t, _ in sizes]), may_serve


def _order_table(scenario: Tables, references: References, trains: np.ndarray) -> np.ndarray:
    """The ordered flows, grouped by train. Writes each train's range of rows into `trains`."""
    train = np.array([references.train(order.train) for order in scenario.orders], np.int64)
    flow = np.array([references.flow(order.flow) for order in scenario.orders], np.int64)
    by_train = np.argsort(train, kind="stable")
    trains["first_order"], trains["stop_order"] = _spans(train[by_train], len(trains))
    return flow[by_train]


def _spans(owners: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each owner's range of rows as (start, stop), for rows that are sorted by owner."""
    edges = np.searchsorted(owners, np.arange(count + 1))
    return edges[:-1], edges[1:]
