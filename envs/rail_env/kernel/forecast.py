"""Forecast each terminal's queue from the trains under way, using nominal times.

A terminal's *status* is a row of numbers: when its latest service starts, when each slot is next
free, and each stock's base. The status before every visit is stored, so that trying one more train
replays only the visits that would come after it.
"""

from typing import NamedTuple

import numpy as np

from rail_env.kernel.demand import deliver
from rail_env.kernel.jit import inlined
from rail_env.kernel.line import is_on_line
from rail_env.kernel.line_forecast import at_port_h, train_arrival_h
from rail_env.kernel.service import after_maintenance, base_after, stocked_h
from rail_env.kernel.state import (
    FILL,
    FREE,
    IN_RELEASE,
    IN_SERVICE,
    PARKED,
    QUEUEING,
    ROUNDING_H,
    STAGES,
    Record,
    State,
)
from rail_env.network import MINE, PORT, UNLIMITED, Network

VISIT = np.dtype(
    [("train", "i8"), ("stock", "i8"), ("load_t", "f8"), ("arrival_h", "f8"), ("start_h", "f8")]
)
MINE_TRIAL = np.dtype([("stock", "i8"), ("from_place", "i8"), ("result", "f8", 6)])
NO_TRIAL = -1  # in place of a `from_place`
_LATEST_START, _FIRST_SLOT = 0, 1  # columns of a status; the stocks follow the slots


class Forecast(NamedTuple):
    """Scratch arrays, which the railways of a batch use in turn."""

    visits: np.ndarray  # [terminal, place in its queue]
    visit_count: np.ndarray  # [terminal]
    statuses: np.ndarray  # [terminal, place in its queue, column]
    trial_status: np.ndarray  # [column]
    mine_trials: np.ndarray  # [terminal]: its latest `TrialVisit`, which other flows may share
    due_t: np.ndarray  # [flow]: delivered, or expected by the horizon
    fills: np.ndarray  # [row of demand]: the same
    trial_fills: np.ndarray
    free_h: np.ndarray  # [train]: when it is expected to need a flow


class TrialVisit(NamedTuple):
    """How one more train would fare at a terminal."""

    arrival_h: float
    start_h: float
    delay_h: float  # that it would cost later trains
    gap_h: float  # for which a slot would have stood free
    clearance_h: float  # to the next arrival, less its own share of the terminal's time
    stock_share: float  # of the stock's capacity, as its service starts


def blank_forecast(network: Network) -> Forecast:
    terminals, trains = network.terminals, len(network.trains)
    stocks = terminals["stop_stock"] - terminals["first_stock"]
    columns = _FIRST_SLOT + (terminals["slots"] + stocks).max()
    return Forecast(
        visits=np.zeros((len(terminals), trains), VISIT),
        visit_count=np.zeros(len(terminals), np.int64),
        statuses=np.zeros((len(terminals), trains + 1, columns)),
        trial_status=np.zeros(columns),
        mine_trials=np.zeros(len(terminals), MINE_TRIAL),
        due_t=np.zeros(len(network.flows)),
        fills=np.zeros(len(network.demand), FILL),
        trial_fills=np.zeros(len(network.demand), FILL),
        free_h=np.zeros(trains),
    )


@inlined
def update_forecast(network: Network, state: State, forecast: Forecast) -> None:
    for terminal in range(len(network.terminals)):
        _reset_terminal(network, state, forecast, terminal)
    for flow in range(len(network.flows)):
        forecast.due_t[flow] = state.flows[flow].delivered_t
    for row in range(len(state.fills)):
        forecast.fills[row] = state.fills[row]
    for train in range(len(network.trains)):
        _place_train(network, state, forecast, train)
    for end in range(MINE, PORT + 1):  # mines first: they decide when trains reach the ports
        for terminal in range(len(network.terminals)):
            if network.terminals[terminal].end == end:
                _play_queue(network, state, forecast, terminal, end)


@inlined
def try_visit(
    network: Network, forecast: Forecast, number: int, stock: int, load_t: float, arrival_h: float
) -> TrialVisit:
    terminal, visits, status = (
        network.terminals[number],
        forecast.visits[number],
        forecast.trial_status,
    )
    place = count = forecast.visit_count[number]
    while place > 0 and visits[place - 1].arrival_h > arrival_h:
        place -= 1
    before = forecast.statuses[number, place]
    _copy(before, status)
    start_h = _schedule_service(network, terminal, status, stock, load_t, arrival_h)
    gap_h = start_h - max(before[_LATEST_START], before[_first_free_slot(terminal, before)])
    clearance_h, stock_share = np.inf, 1.0
    if place < count:
        own_h = load_t * terminal.hours_per_t / terminal.slots
        clearance_h = visits[place].arrival_h - start_h - own_h
    if stock != UNLIMITED:
        own, base_t = network.stocks[stock], before[_stock_column(terminal, stock)]
        stock_share = min((base_t + own.refill_t_per_h * start_h) / own.capacity_t, 1.0)
    delay_h = 0.0
    for later in range(place, count):
        visit = visits[later]
        delayed_h = _schedule_service(
            network, terminal, status, visit.stock, visit.load_t, visit.arrival_h
        )
        delay_h += delayed_h - visit.start_h
        if delayed_h == visit.start_h and terminal.slots == 1 and stock == UNLIMITED:
            break  # the status is as it was, so no later train is delayed
    return TrialVisit(arrival_h, start_h, delay_h, gap_h, clearance_h, stock_share)


@inlined
def _reset_terminal(network: Network, state: State, forecast: Forecast, number: int) -> None:
    terminal, status = network.terminals[number], forecast.statuses[number, 0]
    forecast.visit_count[number] = 0
    forecast.mine_trials[number].from_place = NO_TRIAL
    status[_LATEST_START] = max(state.episode.now_h, state.terminals[number].reopens_h)
    for slot in range(terminal.slots):
        status[_FIRST_SLOT + slot] = 0.0
    for stock in range(terminal.first_stock, terminal.stop_stock):
        status[_stock_column(terminal, stock)] = state.stock_base_t[stock]


@inlined
def _place_train(network: Network, state: State, forecast: Forecast, number: int) -> None:
    """Add a train to the forecast of the next terminal that it will visit."""
    train = state.trains[number]
    due_h = max(train.due_h, state.episode.now_h)  # a late train is expected at any moment
    if train.phase >= FREE - 1:
        forecast.free_h[number] = np.inf if train.phase == PARKED else due_h
        return
    flow = network.flows[train.flow]
    end, stage = divmod(train.phase, STAGES)
    if stage == IN_SERVICE:
        terminal = network.terminals[flow.terminal[end]]
        status = forecast.statuses[flow.terminal[end], 0]
        status[_first_free_slot(terminal, status)] = due_h
        _follow_service(network, state, forecast, number, end, due_h)
    elif stage == IN_RELEASE:
        _add_visit(state, forecast, number, flow, PORT, at_port_h(network, state, flow, due_h))
    else:
        arrival_h = train.due_h if stage == QUEUEING else due_h
        if is_on_line(state, number):
            arrival_h = train_arrival_h(network, state, number, flow.terminal[end], due_h)
        _add_visit(state, forecast, number, flow, end, arrival_h)


@inlined
def _follow_service(
    network: Network, state: State, forecast: Forecast, train: int, end: int, finish_h: float
) -> None:
    """Forecast what follows a service: the arrival at the port, or the delivery."""
    number = state.trains[train].flow
    flow = network.flows[number]
    released_h = finish_h + network.terminals[flow.terminal[end]].release_h
    if end == MINE:
        _add_visit(state, forecast, train, flow, PORT, at_port_h(network, state, flow, released_h))
    else:
        forecast.free_h[train] = released_h
        if finish_h <= network.horizon_h + ROUNDING_H:
            forecast.due_t[number] += state.trains[train].load_t
            deliver(network.demand, forecast.fills, flow, state.trains[train].load_t, finish_h)


@inlined
def _add_visit(
    state: State, forecast: Forecast, train: int, flow: Record, end: int, arrival_h: float
) -> None:
    terminal = flow.terminal[end]
    turn = forecast.visit_count[terminal]
    forecast.visit_count[terminal] += 1
    visit = forecast.visits[terminal, turn]
    visit.train = train
    visit.stock = flow.stock[end]
    visit.load_t = state.trains[train].load_t
    visit.arrival_h = arrival_h
    visit.start_h = turn  # breaks ties in the sort, after which the start is worked out


@inlined
def _sort_visits(visits: np.ndarray, count: int) -> None:
    """Shell sort by arrival, since the kernel can't allocate and a queue may hold hundreds."""
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap:
        for first in range(gap, count):
            visit, place = visits[first], first
            train, stock, load_t = visit.train, visit.stock, visit.load_t
            key = visit.arrival_h, visit.start_h
            while (
                place >= gap and (visits[place - gap].arrival_h, visits[place - gap].start_h) > key
            ):
                visits[place] = visits[place - gap]
                place -= gap
            visit = visits[place]
            visit.train, visit.stock, visit.load_t = train, stock, load_t
            visit.arrival_h, visit.start_h = key
        gap //= 3


@inlined
def _play_queue(network: Network, state: State, forecast: Forecast, number: int, end: int) -> None:
    terminal, statuses = network.terminals[number], forecast.statuses[number]
    _sort_visits(forecast.visits[number], forecast.visit_count[number])
    for place in range(forecast.visit_count[number]):
        visit, status = forecast.visits[number, place], statuses[place + 1]
        _copy(statuses[place], status)
        start_h = _schedule_service(
            network, terminal, status, visit.stock, visit.load_t, visit.arrival_h
        )
        visit.start_h = start_h
        finish_h = start_h + visit.load_t * terminal.hours_per_t
        _follow_service(network, state, forecast, visit.train, end, finish_h)


@inlined
def _schedule_service(
    network: Network,
    terminal: Record,
    status: np.ndarray,
    stock: int,
    load_t: float,
    arrival_h: float,
) -> float:
    """Schedule a train's service, update the terminal's status, and return the start."""
    slot = _first_free_slot(terminal, status)
    start_h = max(arrival_h, status[_LATEST_START], status[slot])
    column = _stock_column(terminal, stock)
    if stock != UNLIMITED:
        # A stock that never refills gives a long but finite wait, so that sums stay finite.
        ready_h = stocked_h(network.stocks[stock], status[column], load_t)
        start_h = max(start_h, min(ready_h, 2 * network.horizon_h))
    start_h = after_maintenance(terminal, network.windows, start_h)
    if stock != UNLIMITED:
        status[column] = base_after(network.stocks[stock], status[column], load_t, start_h)
    status[_LATEST_START] = start_h
    status[slot] = start_h + load_t * terminal.hours_per_t
    return start_h


@inlined
def _first_free_slot(terminal: Record, status: np.ndarray) -> int:
    first = _FIRST_SLOT
    for slot in range(_FIRST_SLOT + 1, _FIRST_SLOT + terminal.slots):
        if status[slot] < status[first]:
            first = slot
    return first


@inlined
def _stock_column(terminal: Record, stock: int) -> int:
    return _FIRST_SLOT + terminal.slots + stock - terminal.first_stock


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for column in range(len(target)):
        target[column] = source[column]
