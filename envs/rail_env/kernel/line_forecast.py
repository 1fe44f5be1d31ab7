"""When a run is expected to end, with the meets, queues and possessions on its way.

Each link adds the wait for meets that its planned traffic causes. Its present queue, and the one
that a possession will leave, drain like a fluid at the rate of the link's spare capacity.
"""

from rail_env.kernel.jit import inlined
from rail_env.kernel.service import latest_window
from rail_env.kernel.state import MOVING, WAITING, Record, State
from rail_env.network import MINE, PORT, Network
from rail_env.track import NO_LANE


@inlined
def at_mine_h(network: Network, state: State, origin: int, flow: int, start_h: float) -> float:
    if not len(network.lanes):
        return start_h + network.empty_h[origin, flow]
    mine = network.flows[flow].terminal[MINE]
    lane = network.routes[mine, network.empty_from[origin, flow]]
    return _run_end_h(network, state, lane, mine, start_h)


@inlined
def at_port_h(network: Network, state: State, flow: Record, start_h: float) -> float:
    if not len(network.lanes):
        return start_h + flow.loaded_h
    lane = network.routes[flow.terminal[PORT], flow.terminal[MINE]]
    return _run_end_h(network, state, lane, flow.terminal[PORT], start_h)


@inlined
def train_arrival_h(
    network: Network, state: State, number: int, terminal: int, due_h: float
) -> float:
    """When a train on the line reaches `terminal`. `due_h` is its next event's nominal time."""
    run = state.runs[number]
    lane, queue = network.lanes[run.lane], state.lanes[run.lane]
    sections, ahead = lane.sections_ahead + 1, queue.joined - queue.admitted
    if run.status == MOVING:
        sections, ahead = lane.sections_ahead, 0
    elif run.status == WAITING:
        ahead = run.ticket - queue.admitted
    if sections:
        end = network.terminals[terminal].end
        due_h = _link_end_h(network, lane, end, sections, ahead, state.episode.now_h, due_h)
    return _run_end_h(network, state, network.routes[terminal, lane.far_place], terminal, due_h)


@inlined
def _run_end_h(network: Network, state: State, entry: int, terminal: int, time_h: float) -> float:
    end = network.terminals[terminal].end
    while entry != NO_LANE:
        lane, queue = network.lanes[entry], state.lanes[entry]
        ahead = queue.joined - queue.admitted
        time_h = _link_end_h(network, lane, end, lane.sections, ahead, state.episode.now_h, time_h)
        entry = network.routes[terminal, lane.far_place]
    return time_h


@inlined
def _link_end_h(
    network: Network, lane: Record, end: int, sections: int, ahead: int, now_h: float, time_h: float
) -> float:
    """When a train leaves a link, if it comes at `time_h` and `ahead` trains wait there now."""
    section_h, busy = lane.hours[end] + lane.meeting_h, lane.busy_share
    # The queue that it finds is the present one, and what comes meanwhile.
    enters_h = max(time_h, busy * time_h + ((1 - busy) * now_h + ahead * lane.headway_h))
    number = latest_window(lane, network.windows, time_h + (sections - 1) * section_h)
    if number >= lane.first_window:
        window = network.windows[number]
        start_h = max(window.start_h, now_h)
        enters_h += max(window.end_h - start_h - (1 - busy) * max(time_h - start_h, 0.0), 0.0)
    return enters_h + sections * section_h
