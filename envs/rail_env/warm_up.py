"""The warm-up: simulate the railway before hour 0, undisturbed and at the rate of demand."""

import numpy as np

from rail_env.engine import Engine
from rail_env.kernel.batch import BEGIN, DISPATCH, GO_ON, PARK
from rail_env.kernel.state import NOBODY, NOT_YET_AVAILABLE, Rules
from rail_env.network import Network
from rail_env.opening import take_snapshot
from rail_env.program import blank_program
from rail_env.snapshot import Snapshot, blank_fills, fleet_positions


def warm_up(network: Network, hours: float) -> Snapshot:
    """The trains at hour 0. Nothing is delivered yet, and the stocks hold their `initial_t`."""
    takes_part = network.trains["available_h"] == 0
    before = _before_hour_zero(network, takes_part)
    rules = Rules(end_h=hours)
    engine = Engine(before, blank_program(before), rules, np.zeros(0, np.float32), 1)
    _dispatch_at_demand_rate(network, engine, hours)

    played = take_snapshot(before, engine.states, 0, hours).trains
    trains = [
        train._replace(due_h=train.due_h - hours) if ran else idle
        for ran, train, idle in zip(takes_part, played, fleet_positions(network, 0), strict=True)
    ]
    nothing_t = np.zeros(len(network.flows))
    return Snapshot(0.0, trains, network.stocks["initial_t"], nothing_t, blank_fills(network))


def _before_hour_zero(network: Network, takes_part: np.ndarray) -> Network:
    """The network without maintenance and orders, which apply only from hour 0."""
    terminals, lanes, trains = network.terminals.copy(), network.lanes.copy(), network.trains.copy()
    for sites in (terminals, lanes):
        sites["stop_window"] = sites["first_window"]
    trains["stop_order"] = trains["first_order"]
    trains["available_h"][~takes_part] = np.inf
    return network._replace(terminals=terminals, lanes=lanes, trains=trains)


def _dispatch_at_demand_rate(network: Network, engine: Engine, end_h: float) -> None:
    """Dispatch at each flow's rate of demand: a free train waits for the next departure due."""
    episode, trains = engine.states.episode[0], engine.states.trains[0]
    t_per_h = _pace_t_per_h(network)
    next_h = np.where(t_per_h > 0, 0.0, np.inf)  # [flow]: when its next train sets out
    booked = np.full(len(trains), NOBODY)

    def advance(command: int, value: int = 0) -> None:
        engine.advance(np.ones(1, bool), np.array([value], np.int64), command)

    advance(BEGIN)
    while not engine.outputs.done[0]:
        number = episode["deciding"]
        if (flow := booked[number]) != NOBODY:
            booked[number] = NOBODY
            advance(DISPATCH, flow)
            continue
        allowed = engine.outputs.mask[0] & _leads_to_orders(network, number)
        at_mine_h = np.where(allowed, next_h + network.empty_h[trains["origin"][number]], np.inf)
        if np.isinf(at_mine_h[flow := at_mine_h.argmin()]):
            advance(PARK)
            continue
        booked[number], trains["phase"][number] = flow, NOT_YET_AVAILABLE
        leaves_h = np.clip(next_h[flow], episode["now_h"], end_h)
        trains["due_h"][number] = engine.states.event_h[0, number] = leaves_h
        next_h[flow] += network.trains["load_t"][number] / t_per_h[flow]
        advance(GO_ON)


def _pace_t_per_h(network: Network) -> np.ndarray:
    """[flow]: its demand, spread up to the horizon or to a later due time."""
    until_h = np.full(len(network.flows), network.horizon_h)
    np.maximum.at(until_h, network.demand["flow"], network.demand["due_h"])
    return network.flows["demand_t"] / until_h


def _leads_to_orders(network: Network, number: int) -> np.ndarray:
    """[flow]: whether the train could reach its first order after a trip on that flow."""
    train = network.trains[number]
    if train["first_order"] == train["stop_order"]:
        return np.ones(len(network.flows), bool)
    first = network.orders[train["first_order"]]
    return np.isfinite(network.empty_h[network.flows["origin_after"], first])
