"""The metrics that are relative to no battery: an amount with the controller, over that without.

An amount may have several terms, such as one for each building. The metric is then the mean of
their ratios, and leaves out a term that is NaN.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from citylearn_env.simulation.rollout import Rollout

MONTH_HOURS = 730
NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Load:
    """A rollout's net load and bills, [steps, buildings], with its controller or without."""

    rollout: Rollout
    net: np.ndarray
    bill: np.ndarray

    @classmethod
    def controlled(cls, rollout: Rollout) -> "Load":
        return cls(rollout, rollout.flows["net"], rollout.flows["bill"])

    @classmethod
    def idle(cls, rollout: Rollout) -> "Load":
        return cls(rollout, rollout.flows["idle_net"], rollout.flows["idle_bill"])

    @cached_property
    def total(self) -> np.ndarray:
        return self.net.sum(1)

    def emissions(self) -> np.ndarray:
        return (self.net * self.rollout.flows["carbon_intensity"]).clip(0).mean(0)

    def ramps(self) -> np.ndarray:
        """Each step's change in the district's load. It is 0 where a period begins."""
        rows, ramps = self.rollout.rows, np.zeros_like(self.total)
        ramps[1:] = (self.total[1:] - self.total[:-1]) * (rows[1:] == rows[:-1] + 1)
        return ramps

    def peaks(self, hours: int) -> np.ndarray:
        return np.maximum.reduceat(self.total, self._span_starts(hours))

    def unevenness(self, hours: int) -> float:
        """1 less the load factor, averaged over spans of so many hours."""
        starts = self._span_starts(hours)
        means = np.add.reduceat(self.total, starts) / np.add.reduceat(
            np.ones(len(self.net)), starts
        )
        return mean_of_known(1 - means / self.peaks(hours))

    def _span_starts(self, hours: int) -> np.ndarray:
        return np.arange(0, len(self.net), self.rollout.districts.dataset.steps_in(hours))


def _challenge_terms(load: Load) -> list[float]:
    """The 2022 challenge's score: a third each for cost, carbon and the strain on the grid.

    Its cost is of the district's summed load, at import prices.
    """
    flows = load.rollout.flows
    cost = (load.net * flows["price"]).sum(1).clip(0).mean()
    carbon = load.emissions().sum() if flows["carbon_intensity"].any() else math.nan
    return [cost, cost, carbon, carbon, np.abs(load.ramps()).mean(), load.unevenness(MONTH_HOURS)]


# Amounts are means over time, so that an episode's can be set beside a year's.
AMOUNTS: dict[str, Callable[[Load], ArrayLike]] = {
    "cost_total": lambda load: load.bill.mean(0),
    "carbon_emissions_total": Load.emissions,
    "electricity_consumption_total": lambda load: load.net.clip(0).mean(0),
    "zero_net_energy": lambda load: load.net.mean(0),
    "ramping_average": lambda load: load.ramps().clip(0).mean(),
    "daily_peak_average": lambda load: load.peaks(24).mean(),
    "all_time_peak_average": lambda load: load.total.max(),
    "daily_one_minus_load_factor_average": lambda load: load.unevenness(24),
    "monthly_one_minus_load_factor_average": lambda load: load.unevenness(MONTH_HOURS),
    "challenge_score": _challenge_terms,
}


def amounts(name: str, load: Load) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.array(AMOUNTS[name](load), np.float64, ndmin=1)


def relative_metric(name: str, rollout: Rollout) -> float:
    """The metric of this name, or NaN if it has nothing to be compared with."""
    own, idle = amounts(name, Load.controlled(rollout)), amounts(name, Load.idle(rollout))
    return mean_ratio(name, own, idle)


def mean_ratio(name: str, own: np.ndarray, idle: np.ndarray) -> float:
    """0 / 0 is 1, as in citylearn. A bill below 0 is left out, as it would reverse the ranking."""
    ratios = np.where(np.abs(own) <= NEGLIGIBLE, 1.0, np.nan)
    np.divide(own, idle, out=ratios, where=np.abs(idle) > NEGLIGIBLE)
    return mean_of_known(ratios[idle >= 0] if name == "cost_total" else ratios)


def mean_of_known(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return known.mean() if known.size else math.nan
