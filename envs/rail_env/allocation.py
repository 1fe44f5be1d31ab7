"""Which ships or quotas each delivery fills."""

from collections.abc import Sequence

import numpy as np

from rail_env.kernel.demand import deliver
from rail_env.kernel.jit import entry_point
from rail_env.kernel.state import ROUNDING_T
from rail_env.network import Network
from rail_env.scenario import Scenario
from rail_env.snapshot import blank_fills
from rail_env.work import initial_conditions


def rows_filled(
    scenario: Scenario, demand_t: np.ndarray, deliveries: Sequence[tuple[int, float, float]]
) -> list[dict[int, bool]]:
    """For each delivery, the rows of dated demand that it goes to, and whether each is then full.

    A delivery is a flow, a load and an hour, and they come in order of time. `demand_t` holds each
    row's tonnes in the episode. Flows and rows count from 0.
    """
    network, _, snapshot = initial_conditions(scenario)
    fills = (snapshot.fills if snapshot else blank_fills(network)).copy()
    fills["demand_t"] = demand_t[network.demand["row"]]
    return [_fill(network, fills, *delivery) for delivery in deliveries]


def _fill(
    network: Network, fills: np.ndarray, flow: int, load_t: float, hour: float
) -> dict[int, bool]:
    own = slice(network.flows["first_row"][flow], network.flows["stop_row"][flow])
    before = fills[own].copy()
    _deliver(network.demand, fills, network.flows, flow, load_t, hour)
    rows, after = network.demand["row"][own], fills[own]
    is_full = after["demand_t"] - after["on_time_t"] - after["late_t"] <= ROUNDING_T
    return {int(rows[each]): bool(is_full[each]) for each in np.flatnonzero(after != before)}


@entry_point
def _deliver(
    demand: np.ndarray, fills: np.ndarray, flows: np.ndarray, flow: int, load_t: float, hour: float
) -> None:
    deliver(demand, fills, flows[flow], load_t, hour)
