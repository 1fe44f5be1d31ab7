"""A few running totals for each episode, cheap enough to keep while training."""

import numpy as np

from citylearn_env.engine import COMFORT_RANGE
from rlp_common.jit import compiled

PAIRED = ("bill", "idle_bill", "peak", "idle_peak", "day_peak", "idle_day_peak")
TOTALS = np.dtype([(name, np.float64) for name in (*PAIRED, "comfort", "visits")])


@compiled
def add_step(
    totals: np.ndarray, flows: np.ndarray, rows: np.ndarray, day_steps: int, where: np.ndarray
) -> None:
    """Add a step to the totals, and write into `flows` how far it raised the day's peak."""
    buildings = flows.shape[1]
    for district in np.flatnonzero(where):
        total, net, idle_net = totals[district], 0.0, 0.0
        for building in range(buildings):
            flow = flows[district, building]
            net, idle_net = net + flow.net, idle_net + flow.idle_net
            total.bill += flow.bill
            total.idle_bill += flow.idle_bill
            if flow.occupied:
                total.visits += 1
                total.comfort += max(1 - (flow.too_hot + flow.too_cold) / COMFORT_RANGE, 0.0)
        total.peak, total.idle_peak = max(total.peak, net), max(total.idle_peak, idle_net)
        rise, idle_rise = max(net - total.day_peak, 0.0), max(idle_net - total.idle_day_peak, 0.0)
        for building in range(buildings):
            flow = flows[district, building]
            flow.peak_rise, flow.idle_peak_rise = rise / buildings, idle_rise / buildings
        total.day_peak += rise
        total.idle_day_peak += idle_rise
        if (rows[district] + 1) % day_steps == 0:  # days count from the first row, as in the KPIs
            total.day_peak = total.idle_day_peak = 0.0


def summarise(totals: np.ndarray, has_comfort: bool) -> dict[str, np.ndarray]:
    figures = {
        "cost_ratio": _ratio(totals["bill"], totals["idle_bill"]),
        "peak_ratio": _ratio(totals["peak"], totals["idle_peak"]),
    }
    if has_comfort:
        figures["comfort_score"] = _ratio(totals["comfort"], totals["visits"])
    return figures


def _ratio(amounts: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The ratios, with 1 where a reference isn't positive, so that a log's means stay finite."""
    return np.divide(amounts, references, out=np.ones(len(amounts)), where=references > 0)
