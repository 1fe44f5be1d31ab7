"""The rows of the linear program: what each trip uses of the fleet, terminals, stocks and links."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rail_env.network import MINE, PORT, UNLIMITED, Network
from rail_env.track import NO_LANE, entry_lanes

UNDER_WAY = np.dtype(  # a trip that has begun
    [
        ("flow", "i8"),
        ("load_t", "f8"),
        ("goes_on_h", "f8"),  # the earliest time at which it moves on
        ("delivered_h", "f8"),  # at the earliest
        ("entry", "i8", 2),  # by end: the first lane of the links still ahead on that run
    ]
)
NONE_UNDER_WAY = np.zeros(0, UNDER_WAY)


class Moves(NamedTuple):
    """One entry for each possible move."""

    size: np.ndarray
    origin: np.ndarray
    flow: np.ndarray
    load_t: np.ndarray
    trip_h: np.ndarray
    terminal: np.ndarray  # [move, end]
    service_h: np.ndarray  # [move, end]
    tail_h: np.ndarray  # [move, end]: from the end of the service to delivery


class Limits(NamedTuple):
    """Linear constraints of the form `use @ trips <= allowed`."""

    use: sparse.coo_array
    allowed: np.ndarray


def possible_moves(network: Network) -> Moves:
    size, origin, flow = np.nonzero(np.isfinite(network.trip_h))
    load_t = network.load_t[size]
    terminal = network.flows["terminal"][flow]
    service_h = load_t[:, None] * network.terminals["hours_per_t"][terminal]
    tail_h = np.zeros_like(service_h)
    release_h = network.terminals["release_h"][terminal[:, MINE]]
    tail_h[:, MINE] = release_h + network.flows["loaded_h"][flow] + service_h[:, PORT]
    trip_h = network.trip_h[size, origin, flow]
    return Moves(size, origin, flow, load_t, trip_h, terminal, service_h, tail_h)


def use_matrix(row: np.ndarray, amount: np.ndarray, count: int) -> sparse.coo_array:
    """A sparse [count, move] matrix, with each move's one or two amounts in the given rows."""
    move = np.indices(row.shape)[0]
    return sparse.coo_array((amount.ravel(), (row.ravel(), move.ravel())), (count, len(row)))


def least(group: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The least value in each group, or infinity."""
    least = np.full(count, np.inf)
    np.minimum.at(least, group, values)
    return least


def working_hours(network: Network) -> np.ndarray:
    return np.maximum(network.horizon_h - network.trains["available_h"], 0)


def fleet_hours(network: Network, moves: Moves) -> Limits:
    last_release_h = network.terminals["release_h"][moves.terminal[:, PORT]].max()
    hours = working_hours(network)
    allowed = np.bincount(network.trains["size_class"], hours + last_release_h * (hours > 0))
    return Limits(use_matrix(moves.size, moves.trip_h, len(allowed)), allowed)


def train_balance(network: Network, moves: Moves) -> Limits:
    """No more trains of a size leave an origin than start or arrive there."""
    sizes, origins, _ = network.trip_h.shape
    trains = network.trains[working_hours(network) > 0]
    starters = np.bincount(
        trains["size_class"] * origins + trains["start"], minlength=sizes * origins
    )
    ends = np.column_stack([moves.origin, network.flows["origin_after"][moves.flow]])
    leaves_then_arrives = np.broadcast_to([1.0, -1.0], ends.shape)
    use = use_matrix(moves.size[:, None] * origins + ends, leaves_then_arrives, sizes * origins)
    return Limits(use, starters)


def terminal_hours(network: Network, moves: Moves) -> Limits:
    count = len(network.terminals)
    opens_h = least(moves.terminal, earliest_arrivals(network, moves), count)
    closes_h = network.horizon_h - least(moves.terminal, moves.tail_h, count)
    longest_service_h = -least(moves.terminal, -moves.service_h, count)
    usable_h = np.maximum(closes_h - opens_h, 0)
    for number in np.flatnonzero(usable_h):
        span = opens_h[number], closes_h[number], longest_service_h[number]
        usable_h[number] -= _closed_h(network, network.terminals[number], *span)
    allowed = network.terminals["slots"] * usable_h
    return Limits(use_matrix(moves.terminal, moves.service_h, count), allowed)


def _closed_h(
    network: Network, site: np.void, opens_h: float, closes_h: float, longest_use_h: float
) -> float:
    """Hours lost to maintenance, allowing for a use that starts just before a window."""
    windows = network.windows[site["first_window"] : site["stop_window"]]
    idle_from_h = np.maximum(windows["start_h"], opens_h) + longest_use_h
    return np.maximum(np.minimum(windows["end_h"], closes_h) - idle_from_h, 0).sum()


def earliest_arrivals(network: Network, moves: Moves) -> np.ndarray:
    """[move, end]: how soon a train can get there, by any sequence of trips."""
    free_h = np.full(network.trip_h.shape[:2], np.inf)
    trains = network.trains
    np.minimum.at(free_h, (trains["size_class"], trains["start"]), trains["available_h"])
    after = moves.size, network.flows["origin_after"][moves.flow]
    while True:
        departs_h = free_h[moves.size, moves.origin]
        if (departs_h + moves.trip_h >= free_h[after]).all():
            break
        np.minimum.at(free_h, after, departs_h + moves.trip_h)
    at_mine_h = departs_h + network.empty_h[moves.origin, moves.flow]
    delivered_h = at_mine_h + moves.service_h[:, MINE] + moves.tail_h[:, MINE]
    return np.column_stack([at_mine_h, delivered_h - moves.service_h[:, PORT]])


def stock_tonnes(network: Network, moves: Moves) -> Limits:
    stocks = network.stocks
    stock = network.flows["stock"][moves.flow]
    row = np.where(stock == UNLIMITED, len(stocks), stock)  # a spare row, dropped below
    last_start_h = network.horizon_h - least(row, moves.service_h + moves.tail_h, len(stocks) + 1)
    allowed = stocks["initial_t"] + stocks["refill_t_per_h"] * np.maximum(last_start_h[:-1], 0)
    use = use_matrix(row, np.column_stack([moves.load_t, moves.load_t]), len(stocks) + 1)
    return Limits(use.tocsr()[:-1].tocoo(), np.maximum(allowed, 0))


def link_hours(network: Network, moves: Moves, under_way: np.ndarray) -> Limits:
    """A row for each single-track link, in the hours of one of its sections, which are all alike.

    Its columns are the moves, and then the trips under way.
    """
    trips = len(moves.flow) + len(under_way)
    sites = network.lanes[entry_lanes(network.lanes)[::2]]
    if not sites["single_track"].any():
        return Limits(sparse.coo_array((0, trips)), np.zeros(0))
    trip, link, use_h, enters_h, tail_h = _crossings(network, moves, under_way)
    opens_h = least(link, enters_h, len(sites))
    closes_h = network.horizon_h - least(link, tail_h, len(sites)) + sites["clearance_h"]
    longest_use_h = -least(link, -use_h, len(sites))
    allowed = np.maximum(closes_h - opens_h, 0)
    for number in np.flatnonzero(allowed):
        span = opens_h[number], closes_h[number], longest_use_h[number]
        allowed[number] -= _closed_h(network, sites[number], *span)
    use = sparse.csr_array((use_h, (link, trip)), (len(sites), trips))
    single = np.flatnonzero(sites["single_track"])
    return Limits(use[single].tocoo(), allowed[single])


def _crossings(network: Network, moves: Moves, under_way: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each time that a trip crosses a single-track link: the trip, the link, the hours that it
    closes a section, how soon it can enter, and the least hours from its exit to delivery.
    """
    starts = network.empty_from[moves.origin, moves.flow], moves.terminal[:, MINE]
    own_entries = network.routes[moves.terminal, np.column_stack(starts)]
    run_h = network.empty_h[moves.origin, moves.flow], network.flows["loaded_h"][moves.flow]
    sets_out_h = earliest_arrivals(network, moves) - np.column_stack(run_h)
    to_delivery_h = np.column_stack(run_h) + moves.service_h + moves.tail_h

    lane = np.concatenate([own_entries, under_way["entry"]]).ravel()
    terminal = np.concatenate(
        [moves.terminal, network.flows["terminal"][under_way["flow"]]]
    ).ravel()
    time_h = np.append(sets_out_h, under_way["goes_on_h"].repeat(2))
    left_h = np.append(to_delivery_h, np.zeros(2 * len(under_way)))
    steps = []
    while (run := np.flatnonzero(lane != NO_LANE)).size:
        lanes, (trip, end) = network.lanes[lane[run]], np.divmod(run, 2)
        section_h = lanes["hours"][np.arange(len(run)), end]
        left_h[run] = np.maximum(left_h[run] - section_h * lanes["sections"], 0)
        step = trip, lanes["link"], section_h + lanes["clearance_h"], time_h[run], left_h[run]
        steps.append([column[lanes["single_track"] > 0] for column in step])
        time_h[run] += section_h * lanes["sections"]
        lane[run] = network.routes[terminal[run], lanes["far_place"]]
    return tuple(map(np.concatenate, zip(*steps, strict=True)))
