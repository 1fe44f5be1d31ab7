"""Monthly results as the figures that reports share."""

from typing import Any, NamedTuple

import numpy as np

from rl_platform.core.intervals import Estimate, estimate

BOUND_NOTE = "The bound is a linear program's ceiling on the value of a calm month."


class Unit(NamedTuple):
    name: str
    tonnes: float

    @classmethod
    def suited_to(cls, tonnes: float) -> "Unit":
        return cls("kt", 1000.0) if tonnes >= 20_000 else cls("t", 1.0)

    def mean(self, tonnes: np.ndarray | float) -> str:
        """The mean in this unit, with its interval if there are several samples."""
        return f"{estimate(np.divide(tonnes, self.tonnes)):,.1f}"


def summarise(results: dict[str, np.ndarray]) -> dict[str, Any]:
    """Each result's mean, and under `margins` half the width of its 95% interval."""
    estimates: dict[str, Estimate] = {key: estimate(values) for key, values in results.items()}
    means = {key: each.mean for key, each in estimates.items()}
    return {**means, "margins": {key: each.margin for key, each in estimates.items()}}


def months_in_words(episodes: int, seed: int, calm: bool = False) -> str:
    month = "calm month" if calm else "month"
    if episodes == 1:
        return f"1 {month} (seed {seed})"
    return f"{episodes:,} {month}s (seeds {seed} to {seed + episodes - 1})"


def means_in_words(episodes: int, seed: int, calm: bool = False) -> str:
    return months_in_words(episodes, seed, calm) + (", with 95% intervals" if episodes > 1 else "")
