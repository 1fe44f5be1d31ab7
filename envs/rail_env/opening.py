"""A month that is already under way: as the kernel opens it, and as the program sees its rest."""

import numpy as np

from rail_env.kernel.state import IN_SERVICE, NOBODY, QUEUEING, STAGES, Rules, State, blank_states
from rail_env.network import MINE, PORT, Network
from rail_env.snapshot import Position, Snapshot


def opening_state(network: Network, rules: Rules, snapshot: Snapshot) -> State:
    """A batch of one railway, on nominal times. The kernel draws its future when it resumes."""
    batch = blank_states(network, rules, 1)
    trains, flows = batch.trains[0], batch.flows[0]
    batch.episode["now_h"] = snapshot.now_h
    batch.stock_base_t[0] = snapshot.stock_base_t
    for field in Position._fields:
        trains[field] = [getattr(position, field) for position in snapshot.trains]
    trains["nominal_h"] = trains["due_h"] - snapshot.now_h
    trains["began_h"] = np.nan
    batch.event_h[0, : len(trains)] = trains["due_h"]

    flows["demand_t"] = network.flows["demand_t"]
    flows["delivered_t"] = snapshot.delivered_t
    flows["committed_t"] = _tonnes_from_phase(snapshot, 0)
    flows["operated_t"] = _tonnes_from_phase(snapshot, PORT * STAGES)
    _fill_terminals(network, snapshot, batch)
    return batch


def _tonnes_from_phase(snapshot: Snapshot, first_phase: int) -> np.ndarray:
    """[flow]: what is delivered, and the loads that have come at least this far."""
    tonnes = snapshot.delivered_t.copy()
    for train in snapshot.trains:
        if train.flow != NOBODY and train.phase >= first_phase:
            tonnes[train.flow] += train.load_t
    return tonnes


def _fill_terminals(network: Network, snapshot: Snapshot, batch: State) -> None:
    trains, terminals, event_h = batch.trains[0], batch.terminals[0], batch.event_h[0]
    trains["behind"] = terminals["head"] = terminals["tail"] = NOBODY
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
            event_h[number] = np.inf
            if terminal["head"] == NOBODY:
                terminal["head"] = number
            else:
                trains["behind"][terminal["tail"]] = number
            terminal["tail"] = number
    # A queue without a free slot is woken by the end of a service.
    may_start = (terminals["head"] != NOBODY) & (
        terminals["busy_slots"] < network.terminals["slots"]
    )
    event_h[terminals["head"][may_start]] = snapshot.now_h


def rest_of_month(network: Network, snapshot: Snapshot) -> tuple[Network, float]:
    """The work still to be dispatched, and the value of the loads delivered or under way.

    Those loads count as in time, and as using no terminal or stock, so a bound stays a ceiling.
    """
    trains, flows, stocks = network.trains.copy(), network.flows.copy(), network.stocks.copy()
    trains["start"] = [train.origin for train in snapshot.trains]
    trains["available_h"] = [_earliest_free_h(network, snapshot, each) for each in snapshot.trains]
    secured_t = np.minimum(_tonnes_from_phase(snapshot, 0), flows["demand_t"])
    flows["demand_t"] -= secured_t
    stocks["initial_t"] = snapshot.stock_base_t
    rest = network._replace(trains=trains, flows=flows, stocks=stocks)
    return rest, float(secured_t @ flows["priority"])


def _earliest_free_h(network: Network, snapshot: Snapshot, train: Position) -> float:
    if train.flow == NOBODY:
        return train.due_h
    flow = network.flows[train.flow]
    ends = network.terminals[flow["terminal"]]
    hours = np.zeros((2, STAGES))  # by phase, with no waiting
    hours[PORT, 0] = flow["loaded_h"]
    for end in (MINE, PORT):
        hours[end, IN_SERVICE:] = train.load_t * ends[end]["hours_per_t"], ends[end]["release_h"]
    return max(train.due_h, snapshot.now_h) + hours.ravel()[train.phase + 1 :].sum()
