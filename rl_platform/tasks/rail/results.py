"""Summaries of monthly results, as figures and as text."""

from typing import Any, NamedTuple

import numpy as np

from rl_platform.core.intervals import Estimate, estimate

Results = dict[str, np.ndarray]  # each result by month

BOUND_NOTE = "The bound is a linear program's ceiling on a calm month. No month played passed it."
NO_BOUND_NOTE = "No bound is shown: a lucky month passed the ceiling for a calm one."


class Unit(NamedTuple):
    name: str
    tonnes: float

    @classmethod
    def suited_to(cls, tonnes: float) -> "Unit":
        return cls("kt", 1000.0) if tonnes >= 20_000 else cls("t", 1.0)

    def mean(self, tonnes: np.ndarray | float) -> str:
        """The mean in this unit, with its interval if there are several samples."""
        return f"{estimate(np.divide(tonnes, self.tonnes)):,.1f}"

    def change(self, tonnes: np.ndarray) -> str:
        return f"{estimate(tonnes / self.tonnes):+,.1f}"


def summarise(results: dict[str, np.ndarray]) -> dict[str, Any]:
    """Each result's mean, and under `margins` half the width of its 95% interval."""
    if "late_t" in results:
        results = results | {"on_time_t": on_time_t(results), "on_time": on_time_share(results)}
    estimates: dict[str, Estimate] = {key: estimate(values) for key, values in results.items()}
    means = {key: each.mean for key, each in estimates.items()}
    return {**means, "margins": {key: each.margin for key, each in estimates.items()}}


def bound_that_holds(calm_bound_t: float, *played: Results) -> float | None:
    """The upper bound for a calm month, or None if a month that was played exceeded it."""
    highest_t = max(each["value_t"].max() for each in played)
    return calm_bound_t if highest_t <= calm_bound_t * (1 + 1e-6) + 1e-3 else None


def late_t(results: Results) -> np.ndarray:
    return results.get("late_t", np.zeros_like(results["demand_met_t"]))


def on_time_t(results: Results) -> np.ndarray:
    return results["demand_met_t"] - late_t(results)


def on_time_share(results: Results) -> np.ndarray:
    """By month: the share of all demand that was met on time."""
    return results["demand_met"] * on_time_t(results) / np.maximum(results["demand_met_t"], 1e-9)


def share_in_words(share: float) -> str:
    """Format a share as a percentage, never rounding up to 100%."""
    return f"{min(share, 0.999) if share < 1 - 1e-9 else share:.1%}"


def met_in_words(results: Results) -> str:
    """The share of demand that was met, such as '91.0%' or '88.9% on time, 11.1% late'."""
    on_time = on_time_share(results).mean()
    if not late_t(results).any():
        return share_in_words(on_time)
    return f"{share_in_words(on_time)} on time, {results['demand_met'].mean() - on_time:.1%} late"


def months_in_words(episodes: int, seed: int, calm: bool = False) -> str:
    month = "calm month" if calm else "month"
    if episodes == 1:
        return f"1 {month} (seed {seed})"
    return f"{episodes:,} {month}s (seeds {seed} to {seed + episodes - 1})"


def means_in_words(episodes: int, seed: int, calm: bool = False) -> str:
    return months_in_words(episodes, seed, calm) + (", with 95% intervals" if episodes > 1 else "")


def is_significant(differences: np.ndarray) -> bool:
    """Whether the mean difference is significant: its 95% interval excludes zero."""
    mean, margin = estimate(differences)
    return margin is not None and abs(mean) > margin
