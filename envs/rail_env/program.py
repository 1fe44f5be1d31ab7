"""The linear program whose optimum no router can pass in a calm episode.

Its variables are the number of trips by each possible *move* (train size, origin, flow), followed
by the demand met on each flow. Only trips delivered by the horizon count.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, linprog

from rail_env.network import MINE, PORT, UNLIMITED, Network

_NEGLIGIBLE_TRIPS = 1e-4
_OPTIMUM_TOLERANCE = 1e-9


class Program(NamedTuple):
    bound_t: float
    value_per_train_h: float
    planned_t: np.ndarray  # [flow]
    uses: np.ndarray  # [size, origin, flow]: whether the solution makes this move


class _Moves(NamedTuple):
    """One entry for each possible move."""

    size: np.ndarray
    origin: np.ndarray
    flow: np.ndarray
    load_t: np.ndarray
    trip_h: np.ndarray
    terminal: np.ndarray  # [move, end], like the next two
    service_h: np.ndarray
    tail_h: np.ndarray  # from the end of the service to delivery


class _Limits(NamedTuple):
    """Rows of `use @ trips <= allowed`."""

    use: sparse.coo_array
    allowed: np.ndarray


class Problem(NamedTuple):
    """Maximise `value @ x` where `use @ x <= allowed` and `0 <= x <= most`."""

    value: np.ndarray
    use: sparse.coo_array
    allowed: np.ndarray
    most: np.ndarray
    moves: _Moves
    first_terminal: int  # among the rows, where the stocks follow the terminals

    def solve(self) -> OptimizeResult:
        """The result's `fun` is minus the value."""
        return _minimise(-self.value, self.use, self.allowed, self.most)


def pose_problem(network: Network) -> Problem:
    moves = _possible_moves(network)
    flows = network.flows
    of_trains = [_fleet_hours(network, moves), _train_balance(network, moves)]
    limits = [*of_trains, _terminal_hours(network, moves), _stock_tonnes(network, moves)]
    carried_t = _rows(moves.flow, moves.load_t, len(flows))
    use = sparse.block_array(
        [*([each.use, None] for each in limits), [-carried_t, sparse.eye_array(len(flows))]]
    )
    allowed = np.concatenate([*(each.allowed for each in limits), np.zeros(len(flows))])
    most = np.concatenate([np.full(len(moves.flow), np.inf), flows["demand_t"]])
    value = np.concatenate([np.zeros(len(moves.flow)), flows["priority"]])
    return Problem(value, use, allowed, most, moves, sum(len(each.allowed) for each in of_trains))


def solve_program(network: Network) -> Program:
    value, use, allowed, most, moves, _ = problem = pose_problem(network)
    bound_t = max(0.0, -problem.solve().fun)
    hours = np.concatenate([moves.trip_h, np.zeros(len(network.flows))])
    as_good = sparse.vstack([use, -value[None]])
    leanest = _minimise(
        hours, as_good, np.append(allowed, -bound_t * (1 - _OPTIMUM_TOLERANCE)), most
    )
    trips, planned_t = np.split(leanest.x, [len(moves.flow)])

    uses = np.zeros(network.trip_h.shape, bool)
    uses[moves.size, moves.origin, moves.flow] = trips > _NEGLIGIBLE_TRIPS
    uses[:, -1] = uses.any(axis=1)  # an unplaced train may as well begin on any planned flow
    return Program(bound_t, bound_t / _working_hours(network).sum(), planned_t, uses)


def _minimise(
    cost: np.ndarray, use: sparse.coo_array, allowed: np.ndarray, most: np.ndarray
) -> OptimizeResult:
    result = linprog(cost, use, allowed, bounds=np.column_stack([np.zeros_like(most), most]))
    if not result.success:
        raise RuntimeError(f"The linear program was not solved: {result.message}")
    return result


def _possible_moves(network: Network) -> _Moves:
    size, origin, flow = np.nonzero(np.isfinite(network.trip_h))
    load_t = network.load_t[size]
    terminal = network.flows["terminal"][flow]
    service_h = load_t[:, None] * network.terminals["hours_per_t"][terminal]
    tail_h = np.zeros_like(service_h)
    release_h = network.terminals["release_h"][terminal[:, MINE]]
    tail_h[:, MINE] = release_h + network.flows["loaded_h"][flow] + service_h[:, PORT]
    trip_h = network.trip_h[size, origin, flow]
    return _Moves(size, origin, flow, load_t, trip_h, terminal, service_h, tail_h)


def _rows(row: np.ndarray, amount: np.ndarray, count: int) -> sparse.coo_array:
    """A matrix in which each move puts its amounts, one or two, in its rows."""
    move = np.indices(row.shape)[0]
    return sparse.coo_array((amount.ravel(), (row.ravel(), move.ravel())), (count, len(row)))


def _least(group: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The least value in each group, or infinity."""
    least = np.full(count, np.inf)
    np.minimum.at(least, group, values)
    return least


def _working_hours(network: Network) -> np.ndarray:
    return np.maximum(network.horizon_h - network.trains["available_h"], 0)


def _fleet_hours(network: Network, moves: _Moves) -> _Limits:
    last_release_h = network.terminals["release_h"][moves.terminal[:, PORT]].max()
    hours = _working_hours(network)
    allowed = np.bincount(network.trains["size_class"], hours + last_release_h * (hours > 0))
    return _Limits(_rows(moves.size, moves.trip_h, len(allowed)), allowed)


def _train_balance(network: Network, moves: _Moves) -> _Limits:
    """No more trains of a size leave an origin than start or arrive there."""
    sizes, origins, _ = network.trip_h.shape
    trains = network.trains[_working_hours(network) > 0]
    starters = np.bincount(
        trains["size_class"] * origins + trains["start"], minlength=sizes * origins
    )
    ends = np.column_stack([moves.origin, network.flows["origin_after"][moves.flow]])
    leaves_then_arrives = np.broadcast_to([1.0, -1.0], ends.shape)
    use = _rows(moves.size[:, None] * origins + ends, leaves_then_arrives, sizes * origins)
    return _Limits(use, starters)


def _terminal_hours(network: Network, moves: _Moves) -> _Limits:
    count = len(network.terminals)
    opens_h = _least(moves.terminal, _earliest_arrivals(network, moves), count)
    closes_h = network.horizon_h - _least(moves.terminal, moves.tail_h, count)
    longest_service_h = -_least(moves.terminal, -moves.service_h, count)
    usable_h = np.maximum(closes_h - opens_h, 0)
    for number in np.flatnonzero(usable_h):
        terminal = network.terminals[number]
        windows = network.windows[terminal["first_window"] : terminal["stop_window"]]
        # A service that starts just before a window runs on into it.
        idle_from_h = np.maximum(windows["start_h"], opens_h[number]) + longest_service_h[number]
        idle_until_h = np.minimum(windows["end_h"], closes_h[number])
        usable_h[number] -= np.maximum(idle_until_h - idle_from_h, 0).sum()
    allowed = network.terminals["slots"] * usable_h
    return _Limits(_rows(moves.terminal, moves.service_h, count), allowed)


def _earliest_arrivals(network: Network, moves: _Moves) -> np.ndarray:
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


def _stock_tonnes(network: Network, moves: _Moves) -> _Limits:
    stocks = network.stocks
    stock = network.flows["stock"][moves.flow]
    row = np.where(stock == UNLIMITED, len(stocks), stock)  # a spare row, dropped below
    last_start_h = network.horizon_h - _least(row, moves.service_h + moves.tail_h, len(stocks) + 1)
    allowed = stocks["initial_t"] + stocks["refill_t_per_h"] * np.maximum(last_start_h[:-1], 0)
    use = _rows(row, np.column_stack([moves.load_t, moves.load_t]), len(stocks) + 1)
    return _Limits(use.tocsr()[:-1].tocoo(), np.maximum(allowed, 0))
