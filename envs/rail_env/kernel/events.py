"""The simulation of one railway: trains run, queue and are served, one event at a time."""

import numpy as np

from rail_env.kernel import draws, line
from rail_env.kernel.demand import deliver
from rail_env.kernel.jit import inlined
from rail_env.kernel.service import after_maintenance, base_after, stocked_h
from rail_env.kernel.state import (
    FREE,
    IN_RELEASE,
    IN_SERVICE,
    MOVING,
    NOBODY,
    NOT_YET_AVAILABLE,
    PARKED,
    QUEUEING,
    ROUNDING_H,
    ROUNDING_T,
    RUNNING,
    STAGES,
    Rules,
    State,
)
from rail_env.network import MINE, PORT, UNLIMITED, Network


@inlined
def begin_episode(network: Network, rules: Rules, state: State, seed: int) -> None:
    state.episode.seed = seed
    state.episode.now_h = 0.0
    for number, train in enumerate(state.trains):
        train.phase = NOT_YET_AVAILABLE
        train.flow = train.behind = NOBODY
        train.origin = network.trains[number].start
        train.trips = 0
        train.due_h = state.event_h[number] = network.trains[number].available_h
        train.began_h[:] = np.nan
    for number, terminal in enumerate(state.terminals):
        terminal.head = terminal.tail = NOBODY
        terminal.busy_slots = terminal.outages = 0
        terminal.reopens_h = 0.0
        if np.isfinite(rules.outage_every_h):
            _schedule_outage(rules, state, number)
    line.clear(state)
    for flow in state.flows:
        flow.committed_t = flow.operated_t = flow.delivered_t = 0.0
    for number, stock in enumerate(network.stocks):
        state.stock_base_t[number] = stock.initial_t


@inlined
def redraw_future(rules: Rules, state: State, seed: int) -> None:
    """Resample all future events from `seed`, conditioned on what has been observed so far."""
    state.episode.seed = seed
    for number, train in enumerate(state.trains):
        stage = train.phase % STAGES
        held = False
        if line.is_on_line(state, number):
            line.draw_pace(rules, state, number)
            held = state.runs[number].status != MOVING
        if train.phase < FREE and stage in (RUNNING, IN_SERVICE) and not held:
            spread = rules.transit_spread if stage == RUNNING else rules.service_spread
            # The end is uniform about its nominal time, and known not to have come yet.
            earliest_h = max(train.due_h - spread * train.nominal_h, state.episode.now_h)
            latest_h = max(train.due_h + spread * train.nominal_h, earliest_h)
            draw = draws.of_phase(seed, number, train)
            state.event_h[number] = earliest_h + (latest_h - earliest_h) * draw
    for terminal in range(len(state.event_h) - len(state.trains)):
        _schedule_outage(rules, state, terminal)  # a Poisson process has no memory


@inlined
def may_serve(network: Network, rules: Rules, state: State, number: int, flow: int) -> bool:
    """Whether a free train may be sent on a flow. A must-keep order leaves it no other."""
    built, train = network.trains[number], state.trains[number]
    order = built.first_order + train.trips
    if order < built.stop_order:
        return flow == network.orders[order]
    trip_h = network.trip_h[built.size_class, train.origin, flow]
    wanted = state.flows[flow].committed_t < state.flows[flow].demand_t - ROUNDING_T
    return (trip_h < np.inf) & (wanted | (not rules.parking))


@inlined
def first_allowed(network: Network, rules: Rules, state: State, number: int) -> int:
    for flow in range(len(network.flows)):
        if may_serve(network, rules, state, number, flow):
            return flow
    return NOBODY


@inlined
def dispatch(network: Network, rules: Rules, state: State, flow: int) -> None:
    """Send the train that awaits a decision on a flow."""
    number = state.episode.deciding
    train = state.trains[number]
    train.flow = flow
    train.trips += 1
    train.began_h[:] = np.nan
    train.load_t = network.trains[number].load_t
    state.flows[flow].committed_t += train.load_t
    empty_h = network.empty_h[train.origin, flow]
    _enter(state, number, MINE * STAGES + RUNNING, empty_h, rules.transit_spread)
    if len(network.lanes):
        mine = network.flows[flow].terminal[MINE]
        line.begin_run(
            rules, state, number, network.routes[mine, network.empty_from[train.origin, flow]]
        )


@inlined
def park(state: State, number: int) -> None:
    state.trains[number].phase = PARKED
    state.event_h[number] = np.inf


@inlined
def run_to_decision(network: Network, rules: Rules, state: State, passages: np.ndarray) -> None:
    """Play events until a train needs a flow. If none will, `deciding` becomes NOBODY."""
    episode = state.episode
    while True:
        number, time_h = _next_event(state.event_h)
        if time_h > rules.end_h + ROUNDING_H:
            episode.deciding = NOBODY
            return
        episode.now_h = time_h
        if number >= len(state.trains):
            _begin_outage(rules, state, number - len(state.trains))
        elif line.is_on_line(state, number):
            line.play(network, rules, state, passages)
        elif state.trains[number].phase < FREE - 1:
            _end_phase(network, rules, state, number)
        elif _come_free(network, rules, state, number):
            episode.deciding = number
            return


@inlined
def _next_event(event_h: np.ndarray) -> tuple[int, float]:
    """The earliest event. A tie goes to the lowest train."""
    first, first_h = 0, np.inf
    for number, time_h in enumerate(event_h):
        if time_h < first_h:
            first, first_h = number, time_h
    return first, first_h


@inlined
def _enter(state: State, number: int, phase: int, hours: float, spread: float) -> None:
    """Put a train in a phase that lasts `hours`, give or take the spread."""
    train, now_h = state.trains[number], state.episode.now_h
    train.phase = phase
    train.began_h[phase] = now_h
    train.nominal_h = hours
    train.due_h = now_h + hours
    if spread > 0:
        hours *= draws.factor(spread, draws.of_phase(state.episode.seed, number, train))
    state.event_h[number] = now_h + hours


@inlined
def _end_phase(network: Network, rules: Rules, state: State, number: int) -> None:
    train = state.trains[number]
    flow = network.flows[train.flow]
    end, stage = divmod(train.phase, STAGES)
    terminal = flow.terminal[end]
    if stage == RUNNING:
        _join_queue(state, number, terminal)
    elif stage == IN_SERVICE:
        _finish_service(network, state, number, end, terminal)
    elif stage == IN_RELEASE:
        _enter(state, number, PORT * STAGES + RUNNING, flow.loaded_h, rules.transit_spread)
        if len(network.lanes):
            line.begin_run(rules, state, number, network.routes[flow.terminal[PORT], terminal])
        return
    _serve_queue(network, rules, state, end, terminal)


@inlined
def _join_queue(state: State, number: int, terminal: int) -> None:
    train, queue = state.trains[number], state.terminals[terminal]
    _enter(state, number, train.phase + (QUEUEING - RUNNING), 0.0, 0.0)
    state.event_h[number] = np.inf
    train.behind = NOBODY
    if queue.head == NOBODY:
        queue.head = number
    else:
        state.trains[queue.tail].behind = number
    queue.tail = number


@inlined
def _serve_queue(network: Network, rules: Rules, state: State, end: int, number: int) -> None:
    """Start every service that can start now, and wake the queue's head when it next might."""
    terminal, queue, now_h = network.terminals[number], state.terminals[number], state.episode.now_h
    while queue.head != NOBODY and queue.busy_slots < terminal.slots:
        head = queue.head
        load_t = state.trains[head].load_t
        stock = network.flows[state.trains[head].flow].stock[end]
        start_h = max(now_h, queue.reopens_h)
        if stock != UNLIMITED:
            start_h = max(
                start_h, stocked_h(network.stocks[stock], state.stock_base_t[stock], load_t)
            )
        start_h = after_maintenance(terminal, network.windows, start_h)
        if start_h > now_h:
            state.event_h[head] = start_h
            return
        if stock != UNLIMITED:
            base_t = state.stock_base_t[stock]
            state.stock_base_t[stock] = base_after(network.stocks[stock], base_t, load_t, now_h)
        queue.head = state.trains[head].behind
        queue.busy_slots += 1
        service_h = load_t * terminal.hours_per_t
        _enter(state, head, end * STAGES + IN_SERVICE, service_h, rules.service_spread)


@inlined
def _finish_service(network: Network, state: State, number: int, end: int, terminal: int) -> None:
    train = state.trains[number]
    if end == MINE:
        state.flows[train.flow].operated_t += train.load_t
    else:
        state.flows[train.flow].delivered_t += train.load_t
        flow = network.flows[train.flow]
        deliver(network.demand, state.fills, flow, train.load_t, state.episode.now_h)
    state.terminals[terminal].busy_slots -= 1
    _enter(state, number, end * STAGES + IN_RELEASE, network.terminals[terminal].release_h, 0.0)


@inlined
def _come_free(network: Network, rules: Rules, state: State, number: int) -> bool:
    """End a train's trip. Returns whether it has a choice to make; if not, it parks for good."""
    train = state.trains[number]
    _enter(state, number, FREE, 0.0, 0.0)
    if train.flow != NOBODY:
        train.origin = network.flows[train.flow].origin_after
    in_time = state.episode.now_h < rules.end_h
    if in_time and first_allowed(network, rules, state, number) != NOBODY:
        return True
    park(state, number)
    return False


@inlined
def _begin_outage(rules: Rules, state: State, terminal: int) -> None:
    state.terminals[terminal].reopens_h = state.episode.now_h + rules.outage_h
    state.terminals[terminal].outages += 1
    _schedule_outage(rules, state, terminal)


@inlined
def _schedule_outage(rules: Rules, state: State, terminal: int) -> None:
    turn = state.terminals[terminal].outages
    draw = draws.uniform(state.episode.seed, draws.OUTAGE, terminal, turn)
    gap_h = -rules.outage_every_h * np.log1p(-draw)
    state.event_h[len(state.trains) + terminal] = state.episode.now_h + gap_h
