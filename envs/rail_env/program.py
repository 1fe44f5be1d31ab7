"""The linear program that gives an upper bound on the value of a calm episode.

Its variables are the number of trips by each possible *move* (train size, origin, flow), the demand
met on each flow, the share delivered of each trip under way, and those of `_dated_demand`. Only
trips delivered by the horizon count.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, linprog

from rail_env import constraints
from rail_env.constraints import NONE_UNDER_WAY, Limits, Moves, use_matrix
from rail_env.network import PORT, Network

_NEGLIGIBLE_TRIPS = 1e-4
_OPTIMUM_TOLERANCE = 1e-9
_ROUNDING_H = 1e-6
# Each deadline adds a copy of the moves, so a large railway gets fewer.
_MOST_DEADLINES, _MOVES_FOR_DEADLINES = 8, 8_000


class Program(NamedTuple):
    bound_t: float
    value_per_train_h: float
    planned_t: np.ndarray  # [flow]
    uses: np.ndarray  # [size, origin, flow]: whether the solution makes this move
    link_h: np.ndarray  # [single-track link]: the hours for which it closes each section


class Problem(NamedTuple):
    """Maximise `value @ x` where `use @ x <= allowed` and `0 <= x <= most`."""

    value: np.ndarray
    use: sparse.coo_array
    allowed: np.ndarray
    most: np.ndarray
    moves: Moves
    first_terminal: int  # the first terminal's row; the stocks' rows follow the terminals'
    links: slice  # the rows of the single-track links

    def solve(self) -> OptimizeResult:
        """The result's `fun` is minus the value."""
        return _minimise(-self.value, self.use, self.allowed, self.most)


class _Builder:
    """Builds the sparse program from groups of variables and blocks of constraints."""

    def __init__(self) -> None:
        self.value, self.most, self.allowed = np.zeros(0), np.zeros(0), np.zeros(0)
        self._entries: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def add_columns(self, most: np.ndarray, value: np.ndarray | float = 0.0) -> np.ndarray:
        self.value = np.append(self.value, np.broadcast_to(value, most.shape))
        self.most = np.append(self.most, most)
        return np.arange(len(self.most) - len(most), len(self.most))

    def add_rows(self, allowed: np.ndarray, *blocks: tuple[sparse.sparray, np.ndarray]) -> slice:
        first = len(self.allowed)
        for block, columns in blocks:
            entries = sparse.coo_array(block)
            self._entries.append((entries.data, first + entries.row, columns[entries.col]))
        self.allowed = np.append(self.allowed, allowed)
        return slice(first, len(self.allowed))

    def use(self) -> sparse.coo_array:
        amount, row, column = map(np.concatenate, zip(*self._entries, strict=True))
        return sparse.coo_array((amount, (row, column)), (len(self.allowed), len(self.most)))


def build_problem(network: Network, under_way: np.ndarray = NONE_UNDER_WAY) -> Problem:
    moves, flows, builder = constraints.possible_moves(network), network.flows, _Builder()
    is_dated = flows["first_row"] < flows["stop_row"]
    trips = builder.add_columns(np.full(len(moves.flow), np.inf))
    met = builder.add_columns(flows["demand_t"], np.where(is_dated, 0, flows["priority"]))
    begun = builder.add_columns(np.ones(len(under_way)))
    first_terminal = _limit_trips(builder, network, moves, trips)
    builder.add_rows(
        np.zeros(len(flows)),
        (sparse.eye_array(len(flows)), met),
        *_carried(network, moves, trips, under_way, begun),
    )
    links = constraints.link_hours(network, moves, under_way)
    link_rows = builder.add_rows(links.allowed, (links.use, np.append(trips, begun)))
    if is_dated.any():
        _dated_demand(builder, network, moves, under_way, met)
    return Problem(
        builder.value,
        builder.use(),
        builder.allowed,
        builder.most,
        moves,
        first_terminal,
        link_rows,
    )


def _limit_trips(builder: _Builder, network: Network, moves: Moves, trips: np.ndarray) -> int:
    """Add the rows of the fleet, the terminals and the stocks. Returns the first terminal's."""
    limits: list[Limits] = [
        constraints.fleet_hours(network, moves),
        constraints.train_balance(network, moves),
        constraints.terminal_hours(network, moves),
        constraints.stock_tonnes(network, moves),
    ]
    return [builder.add_rows(each.allowed, (each.use, trips)) for each in limits][2].start


def _carried(
    network: Network, moves: Moves, trips: np.ndarray, under_way: np.ndarray, begun: np.ndarray
) -> list[tuple[sparse.coo_array, np.ndarray]]:
    """Constraint blocks with a row for each flow, which sum to minus its delivered tonnes."""
    flows = len(network.flows)
    return [
        (use_matrix(moves.flow, -moves.load_t, flows), trips),
        (use_matrix(under_way["flow"], -under_way["load_t"], flows), begun),
    ]


def _dated_demand(
    builder: _Builder, network: Network, moves: Moves, under_way: np.ndarray, met: np.ndarray
) -> None:
    """Add each row's tonnes filled, and those of them that are on time.

    Trips delivered by a deadline must satisfy the same program with that deadline as its horizon.
    So each deadline gets a copy of the trip variables, which limits the tonnes on time by then.
    """
    rows, flows = network.demand, len(network.flows)
    priority = network.flows["priority"][rows["flow"]]
    can_be_on_time = (
        rows["due_h"] + _ROUNDING_H >= _earliest_h(network, moves, under_way)[rows["flow"]]
    )
    filled = builder.add_columns(rows["tonnes"], priority * rows["late_share"])
    on_time = builder.add_columns(
        rows["tonnes"] * can_be_on_time, priority * (1 - rows["late_share"])
    )
    each_row = sparse.eye_array(len(rows))
    builder.add_rows(np.zeros(len(rows)), (each_row, on_time), (-each_row, filled))
    by_flow = use_matrix(rows["flow"], np.ones(len(rows)), flows)
    builder.add_rows(np.zeros(flows), (by_flow, filled), (-sparse.eye_array(flows), met))

    for deadline_h in _deadlines(network, moves, rows["due_h"][can_be_on_time]):
        shorter = network._replace(horizon_h=deadline_h)
        in_time = under_way[under_way["delivered_h"] <= deadline_h + _ROUNDING_H]
        trips = builder.add_columns(np.full(len(moves.flow), np.inf))
        begun = builder.add_columns(np.ones(len(in_time)))
        _limit_trips(builder, shorter, moves, trips)
        links = constraints.link_hours(shorter, moves, in_time)
        builder.add_rows(links.allowed, (links.use, np.append(trips, begun)))
        due = use_matrix(rows["flow"], 1.0 * (rows["due_h"] <= deadline_h), flows)
        carried = _carried(network, moves, trips, in_time, begun)
        builder.add_rows(np.zeros(flows), (due, on_time), *carried)


def _earliest_h(network: Network, moves: Moves, under_way: np.ndarray) -> np.ndarray:
    """[flow]: how soon a load can be delivered."""
    delivered_h = constraints.earliest_arrivals(network, moves)[:, PORT] + moves.service_h[:, PORT]
    earliest_h = constraints.least(moves.flow, delivered_h, len(network.flows))
    np.minimum.at(earliest_h, under_way["flow"], under_way["delivered_h"])
    return earliest_h


def _deadlines(network: Network, moves: Moves, due_h: np.ndarray) -> np.ndarray:
    """The due times before the horizon, or an evenly spaced subset that includes the last."""
    distinct_h = np.unique(due_h[due_h < network.horizon_h])
    count = min(len(distinct_h), _MOST_DEADLINES, _MOVES_FOR_DEADLINES // len(moves.flow))
    return distinct_h[np.arange(1, count + 1) * len(distinct_h) // max(count, 1) - 1]


def solve_program(network: Network, under_way: np.ndarray = NONE_UNDER_WAY) -> Program:
    problem = build_problem(network, under_way)
    value, use, allowed, most, moves, *_ = problem
    bound_t = max(0.0, -problem.solve().fun)
    hours = np.pad(moves.trip_h, (0, len(value) - len(moves.flow)))
    as_good = sparse.vstack([use, -value[None]])
    fewest_hours = _minimise(
        hours, as_good, np.append(allowed, -bound_t * (1 - _OPTIMUM_TOLERANCE)), most
    )
    trips, planned_t, _ = np.split(fewest_hours.x, np.cumsum([len(moves.flow), len(network.flows)]))

    uses = np.zeros(network.trip_h.shape, bool)
    uses[moves.size, moves.origin, moves.flow] = trips > _NEGLIGIBLE_TRIPS
    uses[:, -1] = uses.any(axis=1)  # an unplaced train may as well begin on any planned flow
    working_h = constraints.working_hours(network).sum()
    per_train_h = bound_t / working_h if working_h else 0.0
    return Program(bound_t, per_train_h, planned_t, uses, (use @ fewest_hours.x)[problem.links])


def blank_program(network: Network) -> Program:
    """A placeholder for simulations that compute no features."""
    uses = np.zeros(network.trip_h.shape, bool)
    return Program(0.0, 0.0, np.zeros(len(network.flows)), uses, np.zeros(0))


def _minimise(
    cost: np.ndarray, use: sparse.coo_array, allowed: np.ndarray, most: np.ndarray
) -> OptimizeResult:
    result = linprog(cost, use, allowed, bounds=np.column_stack([np.zeros_like(most), most]))
    if not result.success:
        raise RuntimeError(f"The linear program was not solved: {result.message}")
    return result
