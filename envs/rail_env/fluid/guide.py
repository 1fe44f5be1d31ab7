"""The fluid plan as the tables that the kernel looks up."""

import numpy as np

from rail_env.fluid.model import build_model, mean_round_trip_h
from rail_env.fluid.prices import solve
from rail_env.kernel.guidance import OVERSHOOT_LOADS, OVERSHOOT_STEPS_A_LOAD, Guide
from rail_env.network import Network


def make_guide(network: Network, under_way: np.ndarray) -> Guide:
    """Solve the fluid model for the trains as they next come free, after the trips `under_way`."""
    model = build_model(network, under_way)
    plan, loads = solve(model), network.load_t / model.load_t
    begun = np.bincount(under_way["flow"], under_way["load_t"], len(network.flows)) / model.load_t
    return Guide(
        steps_per_h=1 / model.step_h,
        loads_per_t=1 / model.load_t,
        longest_gap_h=mean_round_trip_h(network) / 4,
        free=plan.free,
        loading=plan.loading,
        worth=np.maximum(plan.worth / loads[:, None, None], 0),
        price=plan.site_price,
        sent=begun[:, None] + np.tensordot(loads, plan.sent, 1).cumsum(axis=1),
        overshoot=_least_overshoots(np.unique(loads)),
        flow_lag=np.zeros(len(network.flows)),
        terminal_lag=np.zeros(len(network.terminals)),
    )


def _least_overshoots(loads: np.ndarray) -> np.ndarray:
    """A table, by amount wanted, of the least excess that any mix of whole loads delivers."""
    sizes = np.maximum(np.round(loads * OVERSHOOT_STEPS_A_LOAD), 1).astype(int)
    overshoot = np.zeros(OVERSHOOT_LOADS * OVERSHOOT_STEPS_A_LOAD)
    for wanted in range(1, len(overshoot)):
        left = wanted - sizes
        overshoot[wanted] = np.where(left > 0, overshoot[left.clip(0)], -left).min()
    return overshoot / OVERSHOOT_STEPS_A_LOAD
