"""The second feature set: the first, plus features from the month's fluid plan."""

from typing import NamedTuple

import numpy as np

from rail_env.kernel.features import Features, describe, squash, visit_mine, visit_port
from rail_env.kernel.forecast import Forecast, TrialVisit
from rail_env.kernel.jit import inlined, store
from rail_env.kernel.state import State
from rail_env.network import MINE, PORT, Network
from rail_env.program import Program

OVERSHOOT_LOADS, OVERSHOOT_STEPS_A_LOAD = 8, 64
MOST_LOADS_LEFT = 3.0


class Guidance(NamedTuple):
    """Values and prices are in mean loads of the median priority."""

    advantage: float  # the plan's value of this trip and all after it, less that of its best
    wait_cost: float  # the train's later value that is lost to this trip's waits
    worth: float  # of the load, less the price of the demand that it fills
    mine_price: float  # of a service when this one would start
    port_price: float
    plan_lag: float  # loads behind the plan
    mine_lag: float  # the same, over all the terminal's flows
    port_lag: float
    plan_left: float  # loads that the plan has yet to send
    loads_left: float  # uncommitted, up to three
    overshoot: float  # the rise in the unavoidable excess over demand, in loads
    in_time: float  # from -1, surely late, to 1, surely in time
    line_wait: float  # hours lost to single track and possessions
    mine_gap: float  # hours for which the mine would have stood ready
    port_gap: float
    mine_clearance: float  # hours until the next train comes, once there is room for it
    mine_stock: float  # the share of its capacity that is cargo
    port_stock: float  # the share that is room


COLUMNS = len(Features._fields) + len(Guidance._fields)


def guidance_units(units: Features) -> Guidance:
    """Each feature's scale: the amount that appears as 1 in an observation."""
    hours = dict.fromkeys(["line_wait", "mine_gap", "port_gap", "mine_clearance"], units.mine_wait)
    loads = dict.fromkeys(["mine_lag", "port_lag", "plan_left"], 2 * units.lag)
    others = {"advantage": 0.2, "wait_cost": 0.2, "plan_lag": units.lag}
    return Guidance(**dict.fromkeys(Guidance._fields, 1.0) | hours | loads | others)


class Guide(NamedTuple):
    """What `rail_env.fluid` planned, in mean loads."""

    steps_per_h: float
    loads_per_t: float
    longest_gap_h: float
    free: np.ndarray  # [size, origin, step]: the value of a train that comes free
    loading: np.ndarray  # [size, flow, step]: of one that starts to load
    worth: np.ndarray  # [size, flow, step]
    price: np.ndarray  # [terminal, step]
    sent: np.ndarray  # [flow, step]: so far
    overshoot: np.ndarray  # by the amount wanted
    flow_lag: np.ndarray  # scratch space, as is `terminal_lag`
    terminal_lag: np.ndarray


NO_GUIDE = Guide(0.0, 0.0, 0.0, *(np.zeros((0,) * axes) for axes in (3, 3, 3, 2, 2, 1, 1, 1)))


@inlined
def write_guided_observation(
    network: Network,
    program: Program,
    guide: Guide,
    state: State,
    forecast: Forecast,
    scales: np.ndarray,
    mask: np.ndarray,
    observation: np.ndarray,
) -> None:
    """Describe every allowed flow to the train that awaits a decision. The rest read as zeros."""
    _update_lags(network, guide, state)
    origin = state.trains[state.episode.deciding].origin
    size = network.trains[state.episode.deciding].size_class
    best = _read(guide, guide.free[size, origin], state.episode.now_h)
    for number in range(len(observation)):
        row = observation[number]
        if not mask[number]:
            row[:] = 0
            continue
        at_mine = visit_mine(network, state, forecast, number)
        at_port = visit_port(network, state, forecast, number, at_mine)
        features = describe(network, program, state, forecast, number, at_mine, at_port)
        guidance = _guidance(network, guide, state, number, size, best, features, at_mine, at_port)
        store(row, features)
        store(row[len(features) :], guidance)
    for number in range(len(observation)):  # a separate loop, so that it is vectorised
        for column in range(COLUMNS):
            observation[number, column] = squash(observation[number, column] * scales[column])


@inlined
def _update_lags(network: Network, guide: Guide, state: State) -> None:
    for terminal in range(len(guide.terminal_lag)):
        guide.terminal_lag[terminal] = 0
    for number, flow in enumerate(network.flows):
        sent = _read(guide, guide.sent[number], state.episode.now_h)
        guide.flow_lag[number] = lag = sent - state.flows[number].committed_t * guide.loads_per_t
        guide.terminal_lag[flow.terminal[MINE]] += lag
        guide.terminal_lag[flow.terminal[PORT]] += lag


@inlined
def _guidance(
    network: Network,
    guide: Guide,
    state: State,
    number: int,
    size: int,
    best: float,
    features: Features,
    at_mine: TrialVisit,
    at_port: TrialVisit,
) -> Guidance:
    now_h, flow, progress = state.episode.now_h, network.flows[number], state.flows[number]
    mine, port, after = (
        flow.terminal[MINE],
        flow.terminal[PORT],
        guide.free[size, flow.origin_after],
    )

    free_h = now_h + features.trip + network.terminals[port].release_h
    queueing_h = at_mine.start_h - at_mine.arrival_h + at_port.start_h - at_port.arrival_h
    loading, unloading = _step(guide, at_mine.start_h), _step(guide, at_port.start_h)
    extra_demand_t = progress.demand_t - flow.demand_t
    left, load = features.uncommitted * guide.loads_per_t, features.load * guide.loads_per_t
    return Guidance(
        advantage=_read(guide, guide.loading[size, number], at_mine.arrival_h) - best,
        wait_cost=_read(guide, after, free_h - queueing_h) - _read(guide, after, free_h),
        worth=guide.worth[size, number, loading],
        mine_price=guide.price[mine, loading],
        port_price=guide.price[port, unloading],
        plan_lag=guide.flow_lag[number],
        mine_lag=guide.terminal_lag[mine],
        port_lag=guide.terminal_lag[port],
        plan_left=guide.sent[number, -1]
        + (extra_demand_t - progress.committed_t) * guide.loads_per_t,
        loads_left=min(left / load, MOST_LOADS_LEFT),
        overshoot=_overshoot(guide, left - load) - _overshoot(guide, left),
        in_time=min(max(5 * features.slack / features.trip, -1.0), 1.0),
        line_wait=features.mine_wait + features.port_wait - queueing_h,
        mine_gap=min(at_mine.gap_h, guide.longest_gap_h),
        port_gap=min(at_port.gap_h, guide.longest_gap_h),
        mine_clearance=min(max(at_mine.clearance_h, -guide.longest_gap_h), guide.longest_gap_h),
        mine_stock=at_mine.stock_share,
        port_stock=at_port.stock_share,
    )


@inlined
def _step(guide: Guide, time_h: float) -> np.uint32:
    return np.uint32(min(time_h * guide.steps_per_h + 0.5, guide.price.shape[1] - 1.0))


@inlined
def _read(guide: Guide, by_step: np.ndarray, time_h: float) -> float:
    time = min(time_h * guide.steps_per_h, len(by_step) - 1.001)
    step = np.uint32(time)
    return by_step[step] + (time - step) * (by_step[step + np.uint32(1)] - by_step[step])


@inlined
def _overshoot(guide: Guide, wanted: float) -> float:
    if wanted <= 0:
        return -wanted
    place = wanted * OVERSHOOT_STEPS_A_LOAD + 0.5
    return guide.overshoot[int(place)] if place < len(guide.overshoot) else 0.0
