"""Turn each step's energy into each building's bill."""

import numpy as np

from citylearn_env.tariffs.rates import Rates
from rlp_common.jit import compiled

# The highest imports so far in the calendar month being billed, in kWh a step.
PEAKS = np.dtype([("month", np.int64), ("actual", np.float64), ("idle", np.float64)])


def bills(rates: Rates, rows: np.ndarray, net: np.ndarray) -> np.ndarray:
    """Each step's bill, [rows, buildings], for `net` of that shape. A month has one peak."""
    bill = rates.buy[rows] * net.clip(min=0) + rates.sell[rows] * net.clip(max=0)
    bill += rates.standing[rows, None]
    prices, month = rates.peak_prices(rows)[:, None], rates.month[rows]
    for steps in (month == each for each in np.unique(month)):
        peaks = np.maximum.accumulate(net[steps, :, None].clip(0) * (prices[steps] > 0))
        bill[steps] += (prices[steps] * np.diff(peaks, axis=0, prepend=0)).sum(2)
    return bill


def charges_from_elsewhere(rates: Rates, rows: np.ndarray, net: np.ndarray) -> np.ndarray:
    """[rows, buildings]: these rows' share of demand charges from peaks elsewhere in their month.

    `net` is of the whole dataset. With this added to `bills`, a month's parts add up to its bill.
    """
    extra, month = np.zeros((len(rows), net.shape[1])), rates.month[: len(net)]
    for each in np.unique(month[rows]):
        is_own = month[rows] == each
        whole, own = (
            (net[steps, :, None].clip(0) * rates.demand[steps, None]).max(0).sum(1)
            for steps in (np.flatnonzero(month == each), rows[is_own])
        )
        extra[is_own] = (whole - own) / rates.step_hours / rates.month_steps[each]
    return extra


class Billing:
    """Bills episodes step by step. A demand charge is paid as the month's peak rises.

    An episode pays the share of the month's charge that it covers of the month.
    """

    def __init__(self, rates: Rates, count: int) -> None:
        self._rates, self._step_hours = rates, rates.step_hours
        month_starts = np.searchsorted(rates.month, np.arange(len(rates.month_steps) + 1))
        self._months = rates.month, month_starts, rates.month_steps
        self._prices = rates.buy, rates.sell, rates.demand / rates.step_hours, rates.standing
        self._peaks = np.zeros((count, rates.buy.shape[1], rates.demand.shape[1]), PEAKS)

    @property
    def state(self) -> np.ndarray:
        """A writable view of the peaks, with a row for each district."""
        return self._peaks.reshape(len(self._peaks), -1)

    def reset(self, where: np.ndarray) -> None:
        self._peaks[where] = 0

    def set_peaks(self, month: int, peak_kw: np.ndarray) -> None:
        """Start from each building's peak so far this month, for every demand charge."""
        self._peaks["month"] = month
        self._peaks["actual"] = self._peaks["idle"] = peak_kw[:, None] * self._step_hours

    def charge(
        self, flows: np.ndarray, rows: np.ndarray, spans: np.ndarray, where: np.ndarray
    ) -> None:
        """Write this step's bills into `flows`. `spans` has each episode's first and stop row."""
        _charge(flows, self._peaks, *self._prices, *self._months, rows, spans, where)

    def peak_kw(self, rows: np.ndarray) -> np.ndarray:
        """[count, buildings, charges]: the month's peaks before each district's row."""
        same_month = self._rates.month[rows] == self._rates.month[(rows - 1).clip(0)]
        return self._peaks["actual"] * same_month[:, None, None] / self._step_hours


@compiled
def _charge(
    flows: np.ndarray,
    peaks: np.ndarray,
    buy: np.ndarray,
    sell: np.ndarray,
    demand: np.ndarray,
    standing: np.ndarray,
    months: np.ndarray,
    month_starts: np.ndarray,
    month_steps: np.ndarray,
    rows: np.ndarray,
    spans: np.ndarray,
    where: np.ndarray,
) -> None:
    _, buildings, charges = peaks.shape
    for district in np.flatnonzero(where):
        row = rows[district]
        month = months[row]
        first = max(spans[district, 0], month_starts[month])
        share = (min(spans[district, 1], month_starts[month + 1]) - first) / month_steps[month]
        for building in range(buildings):
            flow, paid, earned = flows[district, building], buy[row, building], sell[row, building]
            flow.bill = paid * max(flow.net, 0.0) + earned * min(flow.net, 0.0)
            flow.idle_bill = paid * max(flow.idle_net, 0.0) + earned * min(flow.idle_net, 0.0)
            flow.bill += standing[row]
            flow.idle_bill += standing[row]
            for charge in range(charges):
                peak, rate = peaks[district, building, charge], share * demand[row, charge]
                if peak.month != flow.month:
                    peak.month, peak.actual, peak.idle = flow.month, 0.0, 0.0
                if rate > 0:
                    flow.bill += rate * max(flow.net - peak.actual, 0.0)
                    flow.idle_bill += rate * max(flow.idle_net - peak.idle, 0.0)
                    peak.actual = max(peak.actual, flow.net)
                    peak.idle = max(peak.idle, flow.idle_net)
