"""Convert between a snapshot and the kernel's state, for episodes that start mid-month."""

import numpy as np

from rail_env.kernel.state import (
    FREE,
    IN_RELEASE,
    IN_SERVICE,
    MOVING,
    NOBODY,
    NOT_YET_AVAILABLE,
    PARKED,
    QUEUEING,
    STAGES,
    WAITING,
    Record,
    Rules,
    State,
    blank_states,
)
from rail_env.network import Network
from rail_env.snapshot import Position, Snapshot
from rail_env.track import NO_LANE


def opening_state(network: Network, rules: Rules, snapshot: Snapshot) -> State:
    """The kernel's state for one railway. Times are nominal until the kernel resumes it."""
    batch = blank_states(network, rules, 1)
    state = State(*(array[0] for array in batch))
    trains, flows = state.trains, state.flows
    batch.episode["now_h"] = snapshot.now_h
    state.stock_base_t[:] = snapshot.stock_base_t
    state.fills[:] = snapshot.fills
    for field in "phase", "due_h", "origin", "flow", "load_t":
        trains[field] = [getattr(position, field) for position in snapshot.trains]
    trains["nominal_h"] = trains["due_h"] - snapshot.now_h
    trains["began_h"] = np.nan
    trains["behind"] = NOBODY
    state.event_h[: len(trains)] = trains["due_h"]

    flows["demand_t"] = network.flows["demand_t"]
    flows["delivered_t"] = snapshot.delivered_t
    flows["committed_t"] = _tonnes_from_phase(snapshot, 0)
    flows["operated_t"] = _tonnes_from_phase(snapshot, IN_RELEASE)
    _fill_terminals(network, snapshot, state)
    if len(network.lanes):
        _fill_lanes(network, snapshot, state)
    return batch


def _tonnes_from_phase(snapshot: Snapshot, first_phase: int) -> np.ndarray:
    """[flow]: what is delivered, and the loads that have come at least this far."""
    tonnes = snapshot.delivered_t.copy()
    for train in snapshot.trains:
        if train.flow != NOBODY and train.phase >= first_phase:
            tonnes[train.flow] += train.load_t
    return tonnes


def _enqueue(state: State, queue: Record, number: int) -> None:
    state.event_h[number] = np.inf
    if queue["head"] == NOBODY:
        queue["head"] = number
    else:
        state.trains["behind"][queue["tail"]] = number
    queue["tail"] = number


def _fill_terminals(network: Network, snapshot: Snapshot, state: State) -> None:
    trains, terminals = state.trains, state.terminals
    terminals["head"] = terminals["tail"] = NOBODY
    for number in np.argsort(trains["due_h"], kind="stable"):
        train = snapshot.trains[number]
        if train.flow == NOBODY:
            continue
        end, stage = divmod(train.phase, STAGES)
        terminal = terminals[network.flows["terminal"][train.flow, end]]
        if stage == IN_SERVICE:
            terminal["busy_slots"] += 1
        elif stage == QUEUEING:
            trains["began_h"][number, train.phase] = train.due_h
            _enqueue(state, terminal, number)
    # A queue without a free slot is woken by the end of a service.
    may_start = (terminals["head"] != NOBODY) & (
        terminals["busy_slots"] < network.terminals["slots"]
    )
    state.event_h[terminals["head"][may_start]] = snapshot.now_h


def _fill_lanes(network: Network, snapshot: Snapshot, state: State) -> None:
    runs, lanes = state.runs, state.lanes
    lanes["head"] = lanes["tail"] = NOBODY
    runs["lane"] = [train.lane for train in snapshot.trains]
    runs["status"] = [train.status for train in snapshot.trains]
    runs["ready_h"] = runs["entered_h"] = np.nan
    for number in np.argsort(state.trains["due_h"], kind="stable"):
        train = snapshot.trains[number]
        if train.lane == NO_LANE:
            continue
        lane, queue = network.lanes[train.lane], lanes[train.lane]
        if train.status == MOVING:
            queue["loop_taken"] = lane["ahead"] != NO_LANE
            if lane["single_track"]:
                lanes["opens_h"][[train.lane, train.lane ^ 1]] = np.inf
        elif lane["behind"] != NO_LANE:
            lanes["loop_taken"][lane["behind"]] = True
        if train.status == WAITING:
            runs["ready_h"][number], runs["ticket"][number] = train.due_h, queue["joined"]
            queue["joined"] += 1
            _enqueue(state, queue, number)
    state.event_h[lanes["head"][lanes["head"] != NOBODY]] = snapshot.now_h


def take_snapshot(network: Network, states: State, index: int, now_h: float) -> Snapshot:
    """One railway of a batch, whose events up to `now_h` have been played, on nominal times."""
    state = State(*(array[index] for array in states))
    return Snapshot(
        now_h,
        [_position(network, state, number, now_h) for number in range(len(state.trains))],
        state.stock_base_t.copy(),
        state.flows["delivered_t"].copy(),
        state.fills.copy(),
    )


def _position(network: Network, state: State, number: int, now_h: float) -> Position:
    phase, flow, origin, load_t, due_h = (
        state.trains[field][number].item()
        for field in ("phase", "flow", "origin", "load_t", "due_h")
    )
    if flow != NOBODY:
        origin = network.flows["origin_after"][flow].item()
    if phase in (NOT_YET_AVAILABLE, FREE, PARKED):
        return Position(NOT_YET_AVAILABLE, max(due_h, now_h), origin)
    position = Position(phase, due_h, origin, flow, load_t)
    if len(state.runs) and (run := state.runs[number])["lane"] != NO_LANE:
        position = position._replace(lane=int(run["lane"]), status=int(run["status"]))
    if position.status == WAITING or phase % STAGES == QUEUEING:
        return position
    return position._replace(due_h=max(due_h, now_h))  # a late train is expected at any moment
