"""Check each step against the limits on import, reserve and comfort."""

from typing import Any, NamedTuple

import numpy as np

from citylearn_env.data.dataset import Dataset
from citylearn_env.errors import DatasetError
from citylearn_env.settings import Limits
from rlp_common.jit import compiled

KINDS = ("import", "reserve", "comfort")
ROUNDING = 1e-4  # a controller that aims at a limit in float32 misses it by less than this


class Bounds(NamedTuple):
    """Limits in the units of a step's flows. One that isn't set is infinite."""

    import_kwh: float
    reserve: np.ndarray  # [buildings]
    comfort: float


class LimitChecker:
    def __init__(self, limits: Limits, whole: Dataset, batteries: np.ndarray) -> None:
        """If `batteries` covers only some buildings, they get their share of the import limit."""
        if limits.comfort is not None and not whole.has_comfort:
            raise DatasetError(
                f"limits.comfort: {whole.name} has no indoor temperature. Leave this limit out."
            )
        self._is_set = [
            each is not None for each in (limits.import_kw, limits.reserve, limits.comfort)
        ]
        kwh_per_kw = whole.step_hours * len(batteries) / len(whole.buildings)
        self.bounds = Bounds(
            import_kwh=np.inf if limits.import_kw is None else limits.import_kw * kwh_per_kw,
            reserve=np.where(batteries["capacity"] > 0, limits.reserve or -np.inf, -np.inf),
            comfort=np.inf if limits.comfort is None else limits.comfort,
        )

    def violations(self, flows: np.ndarray) -> np.ndarray:
        """[steps, buildings], with a bit for each kind. An import violation marks all buildings."""
        return _violations(flows, *self.bounds)

    def report(self, flows: np.ndarray) -> dict[str, float]:
        """For each limit that is set, the steps in which any building broke it."""
        by_step = np.bitwise_or.reduce(self.violations(flows), axis=1)
        figures = {
            f"{kind}_violations": float(np.count_nonzero(by_step & (1 << bit)))
            for bit, kind in enumerate(KINDS)
            if self._is_set[bit]
        }
        if np.isfinite(most := self.bounds.import_kwh):
            figures["import_excess_kwh"] = (flows["net"].sum(1) - most).clip(0).sum()
        return figures


@compiled
def _violations(flows: Any, import_kwh: float, reserve: np.ndarray, comfort: float) -> np.ndarray:
    found = np.zeros(flows.shape, np.uint8)
    for step in range(len(flows)):
        net = 0.0
        for building in range(len(reserve)):
            net += flows[step, building].net
        too_much = net > import_kwh + ROUNDING * max(import_kwh, 1.0)
        for building in range(len(reserve)):
            flow = flows[step, building]
            too_low = flow.soc < reserve[building] - ROUNDING
            too_far = flow.too_hot + flow.too_cold > comfort
            found[step, building] = too_much + 2 * too_low + 4 * too_far
    return found
