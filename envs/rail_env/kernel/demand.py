"""A month's demand: how it is drawn, and how deliveries fill dated rows."""

import numpy as np

from rail_env.kernel import draws
from rail_env.kernel.jit import inlined
from rail_env.kernel.state import ROUNDING_H, ROUNDING_T, Record, Rules, State
from rail_env.network import Network

NO_ROW = -1


@inlined
def draw_demand(network: Network, rules: Rules, state: State) -> None:
    """Draw the episode's demand. One random factor scales all the dated rows of a flow."""
    for number, flow in enumerate(network.flows):
        draw = draws.uniform(state.episode.seed, draws.DEMAND, number, 0)
        factor = draws.factor(rules.demand_spread, draw)
        state.flows[number].demand_t = flow.demand_t * factor
        for row in range(flow.first_row, flow.stop_row):
            fill = state.fills[row]
            fill.demand_t = network.demand[row].tonnes * factor
            fill.on_time_t = fill.late_t = fill.late_h = 0.0


@inlined
def is_dated(flow: Record) -> bool:
    return flow.first_row < flow.stop_row


@inlined
def open_t(fill: Record) -> float:
    return fill.demand_t - fill.on_time_t - fill.late_t


@inlined
def deliver(
    demand: np.ndarray, fills: np.ndarray, flow: Record, load_t: float, time_h: float
) -> int:
    """Fill a flow's rows with a load. Returns the first row that it went to."""
    first = NO_ROW
    while load_t > ROUNDING_T:
        row = _next_row(demand, fills, flow, time_h)
        if row == NO_ROW:
            break
        fill, late_h = fills[row], time_h - demand[row].due_h
        taken_t = min(load_t, open_t(fill))
        load_t -= taken_t
        if late_h > ROUNDING_H:
            fill.late_t += taken_t
            fill.late_h = late_h
        else:
            fill.on_time_t += taken_t
        if first == NO_ROW:
            first = row
    return first


@inlined
def _next_row(demand: np.ndarray, fills: np.ndarray, flow: Record, time_h: float) -> int:
    """The row to fill: an open one that is on time, else a late one, else the next to open.

    An early load would wait in the port for that row to open, so it counts for it at once.
    """
    late = early = NO_ROW
    for row in range(flow.first_row, flow.stop_row):
        if open_t(fills[row]) <= ROUNDING_T:
            continue
        if demand[row].from_h > time_h + ROUNDING_H:
            if early == NO_ROW or demand[row].from_h < demand[early].from_h:
                early = row
        elif time_h - demand[row].due_h <= ROUNDING_H:
            return row
        elif late == NO_ROW:
            late = row
    return early if late == NO_ROW else late


@inlined
def flow_value_t(demand: np.ndarray, fills: np.ndarray, flow: Record, met_t: float) -> float:
    """The value of the demand met on a flow, less what its late tonnes lose."""
    for row in range(flow.first_row, flow.stop_row):
        met_t -= fills[row].late_t * (1 - demand[row].late_share)
    return flow.priority * met_t
