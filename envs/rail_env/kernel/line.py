"""Trains on the line, one section at a time.

A train enters a section only with its own track in the next loop reserved. So it waits only for a
moving train or for the one ahead of it, and no deadlock can form.
"""

import numpy as np

from rail_env.kernel import draws, tournament
from rail_env.kernel.jit import inlined
from rail_env.kernel.service import after_maintenance
from rail_env.kernel.state import (
    APPROACHING,
    MOVING,
    NOBODY,
    ROUNDING_H,
    STAGES,
    WAITING,
    Rules,
    State,
)
from rail_env.network import Network
from rail_env.track import NO_LANE


@inlined
def clear(state: State) -> None:
    for run in state.runs:
        run.lane = NO_LANE
        run.traced = 0
    for lane in state.lanes:
        lane.head = lane.tail = NOBODY
        lane.joined = lane.admitted = lane.loop_taken = 0
        lane.opens_h = 0.0


@inlined
def is_on_line(state: State, number: int) -> bool:
    return len(state.runs) > 0 and state.runs[number].lane != NO_LANE


@inlined
def draw_pace(rules: Rules, state: State, number: int) -> None:
    draw = draws.of_phase(state.episode.seed, number, state.trains[number])
    state.runs[number].pace = draws.factor(rules.transit_spread, draw)


@inlined
def begin_run(rules: Rules, state: State, number: int, lane: int) -> None:
    draw_pace(rules, state, number)
    _approach(state, number, lane)


@inlined
def _approach(state: State, number: int, lane: int) -> None:
    """Bring a train to the entrance of a lane now. With NO_LANE, its run ends now."""
    train, run = state.trains[number], state.runs[number]
    run.lane, run.status = lane, APPROACHING
    train.nominal_h = 0.0
    train.due_h = state.event_h[number] = state.episode.now_h


@inlined
def play(network: Network, rules: Rules, state: State, passages: np.ndarray) -> None:
    """Play events for as long as the next one is of a train on the line."""
    until_h = rules.end_h + ROUNDING_H
    for outage in range(len(state.trains), len(state.event_h)):
        until_h = min(until_h, state.event_h[outage])
    tournament.rebuild(state.tree, state.event_h)
    first = state.tree[tournament.ROOT]
    while first.time_h <= until_h and state.runs[first.train].lane != NO_LANE:
        number, state.episode.now_h = first.train, first.time_h
        _move(network, state, passages, number)
        tournament.update(state.tree, number, state.event_h[number])


@inlined
def _move(network: Network, state: State, passages: np.ndarray, number: int) -> None:
    """Play a train's event: it leaves a section, comes to one, or tries one that was closed."""
    run, left = state.runs[number], NO_LANE
    if run.status == MOVING:
        left = run.lane
        if passages.shape[1]:
            _trace(state, passages, number)
        _leave(network, state, number)
    if run.lane != NO_LANE:
        state.event_h[number] = np.inf
        if run.status == APPROACHING:
            _join_queue(state, number)
    # Admit this train first, since that may free a loop for a train that waits behind it.
    for lane in (run.lane, left):
        while lane != NO_LANE:
            lane, called = _admit(network, state, lane)
            if called != NOBODY and called != number:
                tournament.update(state.tree, called, state.event_h[called])


@inlined
def _leave(network: Network, state: State, number: int) -> None:
    train, left = state.trains[number], state.runs[number].lane
    lane = network.lanes[left]
    _close_until(state, left, state.episode.now_h + lane.clearance_h)
    onward = lane.ahead
    if onward == NO_LANE:
        terminal = network.flows[train.flow].terminal[train.phase // STAGES]
        onward = network.routes[terminal, lane.far_place]
    _approach(state, number, onward)


@inlined
def _join_queue(state: State, number: int) -> None:
    run = state.runs[number]
    queue = state.lanes[run.lane]
    run.status, run.ready_h, run.ticket = WAITING, state.episode.now_h, queue.joined
    queue.joined += 1
    state.trains[number].behind = NOBODY
    if queue.head == NOBODY:
        queue.head = number
    else:
        state.trains[queue.tail].behind = number
    queue.tail = number


@inlined
def _admit(network: Network, state: State, either: int) -> tuple[int, int]:
    """Let one train into a lane's section, or wake it when it may enter.

    Returns the lane to try next, and that train.
    """
    opens_h, now_h = state.lanes[either].opens_h, state.episode.now_h
    number = NOBODY if opens_h == np.inf else _first_in_turn(state, either)
    if number == NOBODY:
        return NO_LANE, NOBODY
    train, run = state.trains[number], state.runs[number]
    lane, queue = network.lanes[run.lane], state.lanes[run.lane]
    start_h = after_maintenance(lane, network.windows, max(now_h, opens_h))
    if start_h > now_h:
        state.event_h[number] = start_h
        return NO_LANE, number

    queue.head = train.behind
    queue.admitted += 1
    run.status, run.entered_h = MOVING, now_h
    train.nominal_h = hours = lane.hours[train.phase // STAGES]
    train.due_h = now_h + hours
    state.event_h[number] = now_h + hours * run.pace
    if not lane.single_track:
        return either, number
    _close_until(state, run.lane, np.inf)
    queue.loop_taken = lane.ahead != NO_LANE
    if lane.behind != NO_LANE:
        state.lanes[lane.behind].loop_taken = False
    return lane.behind, number


@inlined
def _first_in_turn(state: State, lane: int) -> int:
    """The train that enters next: the longest waiting whose next loop is free, then the lowest."""
    ours, theirs = state.lanes[lane], state.lanes[lane ^ 1]
    one = NOBODY if ours.loop_taken else ours.head
    other = NOBODY if theirs.loop_taken else theirs.head
    if one == NOBODY or other == NOBODY:
        return max(one, other)
    one_h, other_h = state.runs[one].ready_h, state.runs[other].ready_h
    return one if one_h < other_h or (one_h == other_h and one < other) else other


@inlined
def _close_until(state: State, lane: int, time_h: float) -> None:
    state.lanes[lane].opens_h = state.lanes[lane ^ 1].opens_h = time_h


@inlined
def _trace(state: State, passages: np.ndarray, number: int) -> None:
    train, run = state.trains[number], state.runs[number]
    passage = passages[number, run.traced]
    run.traced += 1
    passage.lane, passage.flow, passage.loaded = run.lane, train.flow, train.phase // STAGES
    passage.ready_h, passage.enter_h = run.ready_h, run.entered_h
    passage.leave_h = state.episode.now_h
