"""Means with 95% confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: float
    margin: float | None  # half the interval's width; one sample has none

    def __format__(self, spec: str) -> str:
        if self.margin is None:
            return format(self.mean, spec)
        return f"{self.mean:{spec}} ± {self.margin:{spec.lstrip('+')}}"


def estimate(samples: ArrayLike) -> Estimate:
    """The mean of independent samples, with Student's interval."""
    values = np.asarray(samples, dtype=np.float64)
    if values.size < 2:
        return Estimate(float(values.mean()), None)
    standard_error = values.std(ddof=1) / math.sqrt(values.size)
    return Estimate(float(values.mean()), float(stdtrit(values.size - 1, 0.975) * standard_error))
