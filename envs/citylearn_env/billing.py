"""Turn each step's energy into each building's bill."""

import numpy as np

from citylearn_env.rates import Rates
from rlp_common.jit import compiled

# The highest imports so far in the calendar month being billed, in kWh a step.
PEAKS = np.dtype([("month", np.int64), ("actual", np.float64), ("idle", np.float64)])


class Billing:
    """A demand charge is paid as the month's peak rises, so that steps add up to the bill."""

    def __init__(self, rates: Rates, count: int, step_hours: float) -> None:
        self._rates, self._step_hours = rates, step_hours
        self._demand = rates.demand / step_hours
        self._peaks = np.zeros((count, rates.buy.shape[1], rates.demand.shape[1]), PEAKS)

    @property
    def state(self) -> np.ndarray:
        """The live peaks, a row for each district."""
        return self._peaks.reshape(len(self._peaks), -1)

    def reset(self, where: np.ndarray) -> None:
        self._peaks[where] = 0

    def carry_in(self, month: int, peak_kw: np.ndarray) -> None:
        """Each building's peak stands under every charge."""
        self._peaks["month"] = month
        self._peaks["actual"] = self._peaks["idle"] = peak_kw[:, None] * self._step_hours

    def charge(self, flows: np.ndarray, rows: np.ndarray, where: np.ndarray) -> None:
        _charge(flows, self._peaks, self._rates.buy, self._rates.sell, self._demand, rows, where)

    def peak_kw(self, rows: np.ndarray) -> np.ndarray:
        """[count, buildings, charges], as they stand before each district's row."""
        same_month = self._rates.month[rows] == self._rates.month[(rows - 1).clip(0)]
        return self._peaks["actual"] * same_month[:, None, None] / self._step_hours


@compiled
def _charge(
    flows: np.ndarray,
    peaks: np.ndarray,
    buy: np.ndarray,
    sell: np.ndarray,
    demand: np.ndarray,
    rows: np.ndarray,
    where: np.ndarray,
) -> None:
    _, buildings, charges = peaks.shape
    for district in np.flatnonzero(where):
        row = rows[district]
        for building in range(buildings):
            flow, paid, earned = flows[district, building], buy[row, building], sell[row, building]
            flow.bill = paid * max(flow.net, 0.0) + earned * min(flow.net, 0.0)
            flow.idle_bill = paid * max(flow.idle_net, 0.0) + earned * min(flow.idle_net, 0.0)
            for charge in range(charges):
                peak, rate = peaks[district, building, charge], demand[row, charge]
                if peak.month != flow.month:
                    peak.month, peak.actual, peak.idle = flow.month, 0.0, 0.0
                if rate > 0:
                    flow.bill += rate * max(flow.net - peak.actual, 0.0)
                    flow.idle_bill += rate * max(flow.idle_net - peak.idle, 0.0)
                    peak.actual = max(peak.actual, flow.net)
                    peak.idle = max(peak.idle, flow.idle_net)
