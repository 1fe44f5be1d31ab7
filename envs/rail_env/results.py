"""The totals of a batch of railways."""

import numpy as np

from rail_env.kernel.state import ROUNDING_T, State
from rail_env.network import Network
from rail_env.schema import Tables


def totals(
    scenario: Tables, network: Network, states: State, selected: np.ndarray
) -> dict[str, np.ndarray]:
    flows, priority = states.flows[selected], network.flows["priority"]
    met_t = np.minimum(flows["delivered_t"], flows["demand_t"])
    figures = {
        "value_t": (met_t * priority).sum(axis=1),
        "operated_t": flows["operated_t"].sum(axis=1),
        "delivered_t": flows["delivered_t"].sum(axis=1),
        "demand_met_t": met_t.sum(axis=1),
        "demand_met": met_t.sum(axis=1) / flows["demand_t"].sum(axis=1),
    }
    if scenario.demand:
        rows, late_t = network.demand, states.fills["late_t"][selected]
        figures["value_t"] -= late_t @ (priority[rows["flow"]] * (1 - rows["late_share"]))
        figures["late_t"] = late_t.sum(axis=1)
    return figures


def demand_totals(scenario: Tables, network: Network, states: State) -> dict[str, np.ndarray]:
    """Results by row of dated demand. A row that opens after the horizon stays unfilled."""
    fills = np.zeros((len(states.fills), len(scenario.demand)), states.fills.dtype)
    fills["demand_t"] = [row.tonnes for row in scenario.demand]
    fills[:, network.demand["row"]] = states.fills
    figures = {name: fills[name] for name in fills.dtype.names or ()}
    unfilled_t = fills["demand_t"] - fills["on_time_t"] - fills["late_t"]
    return figures | {"shortfall_t": np.where(unfilled_t > ROUNDING_T, unfilled_t, 0.0)}
