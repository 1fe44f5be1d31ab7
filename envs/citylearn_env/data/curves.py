"""A battery's piecewise linear curves, as records that compiled code can read."""

from pathlib import Path
from typing import Any

import numpy as np

from rlp_common.jit import inlined

SOURCE = Path(__file__)  # for `compiled(sources=...)` in code that calls `interpolate`
MAX_KNOTS = 12
CURVE = np.dtype([("knots", np.int64), ("x", np.float64, MAX_KNOTS), ("y", np.float64, MAX_KNOTS)])

Knots = list[tuple[float, float]]


def curve(knots: Knots) -> tuple[int, np.ndarray, np.ndarray]:
    x, y = np.pad(np.array(knots, dtype=np.float64).T, [(0, 0), (0, MAX_KNOTS - len(knots))])
    return len(knots), x, y


@inlined
def interpolate(curve: Any, at: float) -> float:
    """The curve's value at a point. Beyond its ends, the outer segments continue."""
    x, y, left = curve.x, curve.y, 0
    while left < curve.knots - 2 and x[left + 1] < at:
        left += 1
    return y[left] + (y[left + 1] - y[left]) * (at - x[left]) / (x[left + 1] - x[left])
