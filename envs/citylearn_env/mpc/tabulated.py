"""A fast stand-in for the planner, for training that visits each row thousands of times."""

import numpy as np

from citylearn_env.data import columns
from citylearn_env.mpc.planner import OBSERVATIONS, Planner
from rlp_common.jit import compiled

LEVELS = 17  # of charge, from empty to full
BY_CHARGE = 3  # the last so many of OBSERVATIONS depend on the charge


class TabulatedPlanner:
    """Plans each row once, at a few levels of charge, and interpolates between them.

    It always plans as at the start of a month, with no peak paid for yet.
    """

    def __init__(
        self, planner: Planner, observation_names: list[str], rows: int, buildings: int
    ) -> None:
        self._planner, self._soc = planner, np.equal(observation_names, columns.SOC).argmax()
        self._is_planned = np.zeros(rows, bool)
        self._forecasts = np.zeros((rows, buildings, len(OBSERVATIONS) - BY_CHARGE), np.float32)
        self._advice = np.zeros((rows, buildings, LEVELS, BY_CHARGE), np.float32)

    def plan(
        self,
        out: np.ndarray,
        observation: np.ndarray,
        rows: np.ndarray,
        month_peak_kw: np.ndarray,
        where: np.ndarray,
    ) -> None:
        """As `Planner.plan`."""
        if (new := rows[where & ~self._is_planned[rows]]).size:
            self._tabulate(np.unique(new), observation.shape[1:], month_peak_kw.shape[1:])
        _look_up(out, observation, self._soc, self._forecasts, self._advice, rows, where)

    def _tabulate(self, rows: np.ndarray, shape: tuple[int, ...], peaks: tuple[int, ...]) -> None:
        count = len(rows) * LEVELS
        seen = np.zeros((count, *shape), np.float32)
        seen[..., self._soc] = np.tile(np.linspace(0, 1, LEVELS), len(rows))[:, None]
        no_peaks, everywhere = np.zeros((count, *peaks)), np.ones(count, bool)
        self._planner.plan(seen, seen, rows.repeat(LEVELS), no_peaks, everywhere)
        planned = seen.reshape(len(rows), LEVELS, *shape).swapaxes(1, 2)
        self._forecasts[rows] = planned[:, :, 0, -len(OBSERVATIONS) : -BY_CHARGE]
        self._advice[rows] = planned[..., -BY_CHARGE:]
        self._is_planned[rows] = True


@compiled
def _look_up(
    out: np.ndarray,
    observation: np.ndarray,
    soc: int,
    forecasts: np.ndarray,
    advice: np.ndarray,
    rows: np.ndarray,
    where: np.ndarray,
) -> None:
    _, buildings, features = out.shape
    for district in np.flatnonzero(where):
        row = rows[district]
        for building in range(buildings):
            for k in range(forecasts.shape[2]):
                place = features - len(OBSERVATIONS) + k
                out[district, building, place] = forecasts[row, building, k]
            level = observation[district, building, soc] * (LEVELS - 1)
            below = min(max(int(level), 0), LEVELS - 2)
            for k in range(BY_CHARGE):
                low, high = advice[row, building, below, k], advice[row, building, below + 1, k]
                place = features - BY_CHARGE + k
                out[district, building, place] = low + (level - below) * (high - low)
