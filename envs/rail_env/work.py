"""A scenario's initial conditions, and the remaining problem for the linear program."""

import contextlib
import functools
from datetime import datetime
from typing import NamedTuple

import numpy as np

from rail_env.constraints import NONE_UNDER_WAY, UNDER_WAY
from rail_env.errors import ScenarioError
from rail_env.kernel.state import IN_RELEASE, IN_SERVICE, MOVING, NOBODY, STAGES
from rail_env.network import MINE, PORT, Network, build_network
from rail_env.schema import StateTable, Tables
from rail_env.snapshot import (
    Position,
    Snapshot,
    changed_links,
    read_snapshot,
    rest_of_run_h,
    state_table,
)
from rail_env.track import NO_LANE
from rail_env.warm_up import warm_up


class Work(NamedTuple):
    network: Network  # with the trains as they next come free, and the demand that is left
    under_way: np.ndarray = NONE_UNDER_WAY
    secured_t: float = 0.0  # the value of what is delivered


class InitialConditions(NamedTuple):
    network: Network
    running_start: Snapshot | None  # the end of the warm-up, if there is one
    snapshot: Snapshot | None  # the state, or else the running start


@functools.lru_cache(maxsize=8)
def initial_conditions(scenario: Tables) -> InitialConditions:
    network = build_network(scenario)
    running = _running_start(scenario, network) if scenario.warm_up_days else None
    given = read_snapshot(scenario, scenario.state, network) if scenario.state else running
    return InitialConditions(network, running, given)


def _running_start(scenario: Tables, network: Network) -> Snapshot:
    if original := scenario._original:
        with contextlib.suppress(ScenarioError):  # such as a train on a link that is gone
            return _start_of_original(scenario, network, original)
    return warm_up(network, 24 * scenario.warm_up_days)


def _start_of_original(scenario: Tables, network: Network, original: Tables) -> Snapshot:
    """The original's trains at hour 0, matched by name, since a change may renumber things."""
    theirs, start, _ = initial_conditions(original)
    assert start is not None
    dated = {"start": datetime(2000, 1, 1), "state": None}
    changed = (
        changed_links(original, scenario) if len(network.lanes) else range(len(original.links))
    )
    table = state_table(original.model_copy(update=dated), theirs, start, changed)
    fleet = dict(zip(scenario.train_names, network.trains, strict=True))
    trains = [
        row | {"load_t": row.get("load_t") and fleet[row["train"]]["load_t"]}
        for row in table["trains"]
        if row["train"] in fleet and fleet[row["train"]]["available_h"] == 0
    ]
    state = StateTable.model_validate({"now": table["now"], "trains": trains})
    return read_snapshot(scenario.model_copy(update=dated), state, network)


def remaining_work(network: Network, snapshot: Snapshot | None) -> Work:
    """What is left to do. Trips under way use no terminal or stock, so the bound stays valid."""
    if snapshot is None:
        return Work(network)
    trains, flows, stocks = network.trains.copy(), network.flows.copy(), network.stocks.copy()
    trains["start"] = [train.origin for train in snapshot.trains]
    trains["available_h"] = [_earliest_free_h(network, snapshot, each) for each in snapshot.trains]
    stocks["initial_t"] = snapshot.stock_base_t
    met_t = np.minimum(snapshot.delivered_t, flows["demand_t"])
    flows["demand_t"] -= met_t

    demand, fills = network.demand.copy(), snapshot.fills
    demand["tonnes"] = np.maximum(demand["tonnes"] - fills["on_time_t"] - fills["late_t"], 0)
    lost_t = np.bincount(demand["flow"], fills["late_t"] * (1 - demand["late_share"]), len(flows))
    last_release_h = network.terminals["release_h"][flows["terminal"][:, PORT]]
    under_way = []
    for train, free_h in zip(snapshot.trains, trains["available_h"], strict=True):
        if train.flow != NOBODY:
            times_h = max(train.due_h, snapshot.now_h), free_h - last_release_h[train.flow]
            under_way.append((train.flow, train.load_t, *times_h, _next_entries(network, train)))
    rest = network._replace(trains=trains, flows=flows, stocks=stocks, demand=demand)
    return Work(rest, np.array(under_way, UNDER_WAY), float((met_t - lost_t) @ flows["priority"]))


def _earliest_free_h(network: Network, snapshot: Snapshot, train: Position) -> float:
    if train.flow == NOBODY:
        return train.due_h
    flow = network.flows[train.flow]
    ends = network.terminals[flow["terminal"]]
    hours = np.zeros((2, STAGES))  # by phase, with no waiting
    hours[PORT, 0] = flow["loaded_h"]
    for end in (MINE, PORT):
        hours[end, IN_SERVICE:] = train.load_t * ends[end]["hours_per_t"], ends[end]["release_h"]
    later_h = rest_of_run_h(network, train) + hours.ravel()[train.phase + 1 :].sum()
    return max(train.due_h, snapshot.now_h) + later_h


def _next_entries(network: Network, train: Position) -> list[int]:
    """[end]: the lane by which it enters the first whole link still ahead on each run."""
    entries = [NO_LANE, NO_LANE]
    if not len(network.lanes):
        return entries
    end, terminals = train.phase // STAGES, network.flows["terminal"][train.flow]
    if train.phase <= MINE * STAGES + IN_RELEASE:
        entries[PORT] = network.routes[terminals[PORT], terminals[MINE]]
    if train.lane != NO_LANE:
        lane = network.lanes[train.lane]
        is_outside = train.status != MOVING and lane["behind"] == NO_LANE
        onward = network.routes[terminals[end], lane["far_place"]]
        entries[end] = train.lane if is_outside else onward
    return entries
