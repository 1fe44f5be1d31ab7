"""Turn each step's energy into each building's bill."""

import numpy as np

from citylearn_env.settings import Prices, Tariff
from rlp_common.jit import compiled, inlined

# The highest imports so far in the month being billed.
PEAKS = np.dtype([("month", np.int64), ("actual", np.float64), ("idle", np.float64)])


def by_hour(prices: Prices) -> np.ndarray:
    return np.full(24, prices, dtype=np.float64)


class Billing:
    """A demand charge is paid as the month's peak rises, so that steps add up to the bill."""

    def __init__(self, tariff: Tariff, shape: tuple[int, ...], step_hours: float) -> None:
        self.peaks = np.zeros(shape, PEAKS)
        self._rates = (
            by_hour(tariff.export_price),
            tariff.demand_charge / step_hours,
            tariff.carbon_tax,
        )

    def reset(self, where: np.ndarray) -> None:
        self.peaks[where] = 0

    def charge(self, flows: np.ndarray, where: np.ndarray) -> None:
        _charge(flows, self.peaks, *self._rates, where)


@compiled
def _charge(
    flows: np.ndarray,
    peaks: np.ndarray,
    export_prices: np.ndarray,
    demand_charge: float,
    carbon_tax: float,
    where: np.ndarray,
) -> None:
    for district in np.flatnonzero(where):
        for building in range(flows.shape[1]):
            flow, peak = flows[district, building], peaks[district, building]
            if peak.month != flow.month:
                peak.month, peak.actual, peak.idle = flow.month, 0.0, 0.0
            buy = flow.price + carbon_tax * flow.carbon_intensity
            sell = export_prices[(flow.hour - 1) % 24]
            flow.bill = _bill(flow.net, peak.actual, buy, sell, demand_charge)
            flow.idle_bill = _bill(flow.idle_net, peak.idle, buy, sell, demand_charge)
            peak.actual, peak.idle = max(peak.actual, flow.net), max(peak.idle, flow.idle_net)


@inlined
def _bill(net: float, peak: float, buy: float, sell: float, demand_charge: float) -> float:
    return buy * max(net, 0.0) + sell * min(net, 0.0) + demand_charge * max(net - peak, 0.0)
