"""What a router sees of each flow, and the potential that shapes its reward."""

from typing import NamedTuple

import numpy as np

from rail_env.kernel.demand import NO_ROW, deliver, flow_value_t, is_dated, open_t
from rail_env.kernel.forecast import Forecast, TrialVisit, try_visit
from rail_env.kernel.jit import inlined
from rail_env.kernel.line_forecast import at_mine_h, at_port_h
from rail_env.kernel.state import Record, State
from rail_env.network import MINE, PORT, Network
from rail_env.program import Program

# Features within ±LINEAR_RANGE are unchanged, and larger ones squashed to within ±FEATURE_LIMIT.
LINEAR_RANGE = np.float32(2)
FEATURE_LIMIT = 2 * LINEAR_RANGE


class Features(NamedTuple):
    """The forecast for sending the free train on one flow."""

    empty_run: float  # hours
    mine_wait: float  # hours, on the line and in the queue
    port_wait: float  # the same
    delay_caused: float  # hours that later trains would lose
    idle: float  # the sum of those four
    trip: float  # hours to delivery
    slack: float  # hours from delivery to the due time or the horizon
    time_left: float  # hours
    uncommitted: float  # tonnes of demand
    planned: float  # 1 if the linear program makes this move
    lag: float  # loads behind the program's pace
    priority: float
    load: float  # tonnes
    gain: float  # the value that the load would add, times its chance of arriving in time


FEATURES = Features._fields


def feature_units(network: Network, program: Program) -> Features:
    """Each feature's scale: the amount that appears as 1 in an observation."""
    flows, load_t = network.flows, network.trains["load_t"].mean()
    round_trips_h = network.trip_h[:, -1]
    cycle_h = round_trips_h[np.isfinite(round_trips_h)].mean()
    priority = np.median(flows["priority"])
    return Features(
        empty_run=cycle_h / 4,
        mine_wait=cycle_h / 4,
        port_wait=cycle_h / 4,
        delay_caused=cycle_h / 4,
        idle=cycle_h / 2,
        trip=cycle_h,
        slack=cycle_h,
        time_left=network.horizon_h,
        uncommitted=flows["demand_t"].mean(),
        planned=1.0,
        lag=max(1.0, np.sqrt(program.planned_t.mean() / load_t) / 2),
        priority=priority,
        load=load_t,
        gain=load_t * priority,
    )


@inlined
def write_observation(
    network: Network,
    program: Program,
    state: State,
    forecast: Forecast,
    scales: np.ndarray,
    observation: np.ndarray,
) -> None:
    """Describe every flow to the train that awaits a decision. One it can't run reads as zeros."""
    train = state.episode.deciding
    trip_h = network.trip_h[network.trains[train].size_class, state.trains[train].origin]
    for flow, row in enumerate(observation):
        if trip_h[flow] == np.inf:
            row[:] = 0
            continue
        at_mine = visit_mine(network, state, forecast, flow)
        at_port = visit_port(network, state, forecast, flow, at_mine)
        features = describe(network, program, state, forecast, flow, at_mine, at_port)
        for column in range(len(features)):
            row[column] = squash(np.float32(features[column]) * scales[column])


@inlined
def visit_mine(network: Network, state: State, forecast: Forecast, number: int) -> TrialVisit:
    """Forecast the free train's visit to a flow's mine, cached by stock and empty run."""
    train, flow = state.episode.deciding, network.flows[number]
    mine, stock, origin = flow.terminal[MINE], flow.stock[MINE], state.trains[train].origin
    trial, from_place = forecast.mine_trials[mine], network.empty_from[origin, number]
    if trial.stock != stock or trial.from_place != from_place:
        arrival_h = at_mine_h(network, state, origin, number, state.episode.now_h)
        visit = try_visit(network, forecast, mine, stock, network.trains[train].load_t, arrival_h)
        trial.stock, trial.from_place = stock, from_place
        for field in range(len(visit)):
            trial.result[field] = visit[field]
        return visit
    kept = trial.result
    return TrialVisit(kept[0], kept[1], kept[2], kept[3], kept[4], kept[5])


@inlined
def visit_port(
    network: Network, state: State, forecast: Forecast, number: int, at_mine: TrialVisit
) -> TrialVisit:
    flow, load_t = network.flows[number], network.trains[state.episode.deciding].load_t
    arrival_h = at_port_h(network, state, flow, _released_h(network, flow, load_t, at_mine))
    return try_visit(network, forecast, flow.terminal[PORT], flow.stock[PORT], load_t, arrival_h)


@inlined
def _released_h(network: Network, flow: Record, load_t: float, at_mine: TrialVisit) -> float:
    mine = network.terminals[flow.terminal[MINE]]
    return at_mine.start_h + load_t * mine.hours_per_t + mine.release_h


@inlined
def describe(
    network: Network,
    program: Program,
    state: State,
    forecast: Forecast,
    number: int,
    at_mine: TrialVisit,
    at_port: TrialVisit,
) -> Features:
    now_h, flow, progress = state.episode.now_h, network.flows[number], state.flows[number]
    train = network.trains[state.episode.deciding]
    origin, load_t = state.trains[state.episode.deciding].origin, train.load_t

    empty_h = network.empty_h[origin, number]
    delivered_h = at_port.start_h + load_t * network.terminals[flow.terminal[PORT]].hours_per_t
    mine_wait_h = at_mine.start_h - (now_h + empty_h)
    port_wait_h = at_port.start_h - (_released_h(network, flow, load_t, at_mine) + flow.loaded_h)
    trip_h, slack_h = delivered_h - now_h, network.horizon_h - delivered_h
    uncommitted_t = max(progress.demand_t - progress.committed_t, 0.0)
    useful_t = min(load_t, uncommitted_t)
    if is_dated(flow):
        pace_t = program.planned_t[number] * _dated_pace(network, flow, now_h, trip_h)
        gain_t, slack_h = _dated_gain(network, forecast, flow, useful_t, delivered_h, trip_h)
    else:
        pace_t = program.planned_t[number] * now_h / network.horizon_h
        gain_t = flow.priority * useful_t * _chance_in_time(slack_h, trip_h)
    return Features(
        empty_run=empty_h,
        mine_wait=mine_wait_h,
        port_wait=port_wait_h,
        delay_caused=at_mine.delay_h + at_port.delay_h,
        idle=empty_h + mine_wait_h + port_wait_h + at_mine.delay_h + at_port.delay_h,
        trip=trip_h,
        slack=slack_h,
        time_left=network.horizon_h - now_h,
        uncommitted=uncommitted_t,
        planned=1.0 if program.uses[train.size_class, origin, number] else 0.0,
        lag=(pace_t - progress.committed_t) / load_t,
        priority=flow.priority,
        load=load_t,
        gain=gain_t,
    )


@inlined
def _chance_in_time(slack_h: float, trip_h: float) -> float:
    return min(max(0.5 + 5 * slack_h / trip_h, 0.0), 1.0)  # trips vary by about a tenth


@inlined
def _dated_pace(network: Network, flow: Record, now_h: float, trip_h: float) -> float:
    """The share of its demand that a flow should have sent by now, to meet every due time."""
    due_t = pace_t = 0.0
    for number in range(flow.first_row, flow.stop_row):
        row = network.demand[number]
        due_t += row.tonnes
        send_by_h = row.due_h - trip_h if row.due_h < network.horizon_h else network.horizon_h
        pace_t = max(pace_t, due_t * now_h / send_by_h if now_h < send_by_h else due_t)
    return pace_t / due_t if due_t else 0.0


@inlined
def _dated_gain(
    network: Network,
    forecast: Forecast,
    flow: Record,
    load_t: float,
    delivered_h: float,
    trip_h: float,
) -> tuple[float, float]:
    """What one more load would add after those under way, and its slack to the row it fills."""
    before, after = forecast.fills, forecast.trial_fills
    for number in range(flow.first_row, flow.stop_row):
        after[number] = before[number]
    first = deliver(network.demand, after, flow, load_t, delivered_h)
    to_horizon_h = network.horizon_h - delivered_h
    gain_t = 0.0
    for number in range(flow.first_row, flow.stop_row):
        taken_t = open_t(before[number]) - open_t(after[number])
        if taken_t > 0:
            row = network.demand[number]
            on_time = _chance_in_time(min(row.due_h - delivered_h, to_horizon_h), trip_h)
            late = _chance_in_time(to_horizon_h, trip_h) - on_time
            gain_t += taken_t * (on_time + late * row.late_share)
    to_due_h = np.inf if first == NO_ROW else network.demand[first].due_h - delivered_h
    return flow.priority * gain_t, min(to_due_h, to_horizon_h)


@inlined
def squash(value: np.float32) -> np.float32:
    """Squash large values monotonically, so that outliers don't dominate a network's input."""
    size = abs(value)
    squashed = FEATURE_LIMIT - LINEAR_RANGE * LINEAR_RANGE / size
    return value if size <= LINEAR_RANGE else np.copysign(squashed, value)


def unsquash(values: np.ndarray) -> np.ndarray:
    size = np.abs(values, dtype=np.float64)
    straight = LINEAR_RANGE**2 / np.maximum(FEATURE_LIMIT - size, np.finfo(np.float32).eps)
    return np.copysign(np.where(size <= LINEAR_RANGE, size, straight), values)


@inlined
def delivered_value_t(network: Network, state: State) -> float:
    value_t = 0.0
    for number, flow in enumerate(state.flows):
        value_t += flow_value_t(
            network.demand, state.fills, network.flows[number], min(flow.delivered_t, flow.demand_t)
        )
    return value_t


@inlined
def expected_value_t(network: Network, program: Program, state: State, forecast: Forecast) -> float:
    """The shaping potential: the value of loads expected on time, and of train hours left."""
    value_t = 0.0
    for number, flow in enumerate(state.flows):
        due_t = min(forecast.due_t[number], flow.demand_t)
        value_t += flow_value_t(network.demand, forecast.fills, network.flows[number], due_t)
    if program.value_per_train_h == 0:
        return value_t
    hours_per_t = program.bound_t / (program.value_per_train_h * program.planned_t.sum())
    for number, free_h in enumerate(forecast.free_h):
        train = network.trains[number]
        # On average the horizon cuts a train's last trip in half. Counting those hours would
        # make the potential drop sharply in the last days, which a network can't fit.
        working_h = network.horizon_h - train.available_h
        wasted_h = min(hours_per_t * train.load_t, working_h) / 2
        useful_h = network.horizon_h - free_h - wasted_h
        if useful_h > 0 and working_h > 0:
            value_t += useful_h * working_h / (working_h - wasted_h) * program.value_per_train_h
    return value_t
