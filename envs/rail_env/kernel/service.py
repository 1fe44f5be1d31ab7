"""When a terminal can serve a train. The simulation and the forecast share these rules.

A stock is kept as one number, its base: at time t it holds min(capacity, base + refill × t).
"""

import numpy as np

from rail_env.kernel.jit import inlined
from rail_env.kernel.state import ROUNDING_T, Record


@inlined
def stocked_h(stock: Record, base_t: float, load_t: float) -> float:
    """The time from which a stock holds a full load."""
    shortfall_t = load_t - base_t
    if shortfall_t <= ROUNDING_T:
        return 0.0
    return shortfall_t / stock.refill_t_per_h if stock.refill_t_per_h > 0 else np.inf


@inlined
def base_after(stock: Record, base_t: float, load_t: float, start_h: float) -> float:
    """A stock's base once a load has been taken from it."""
    return min(base_t, stock.capacity_t - stock.refill_t_per_h * start_h) - load_t


@inlined
def after_maintenance(site: Record, windows: np.ndarray, time_h: float) -> float:
    """The first moment from `time_h` on that lies in no window of a terminal or a lane."""
    number = latest_window(site, windows, time_h)
    return time_h if number < site.first_window else max(time_h, windows[number].end_h)


@inlined
def latest_window(site: Record, windows: np.ndarray, time_h: float) -> int:
    """The last of its windows to start by `time_h`, or else the row before its first."""
    low, high = site.first_window, site.stop_window
    while low < high:
        middle = (low + high) >> 1
        if windows[middle].start_h <= time_h:
            low = middle + 1
        else:
            high = middle
    return low - 1
