"""Tonnes, times and trains as text."""

import math

import numpy as np

from rail_env import Scenario


def as_of_in_words(scenario: Scenario) -> str:
    """The moment for which a plan holds."""
    if scenario.hour_zero is None:
        return "as of hour 0"
    return f"as of {scenario.moment_of(scenario.now_h):%A %d %B %Y, %H:%M}"


def tonnes_in_words(tonnes: float) -> str:
    """Tonnes rounded to about three digits. A multiple of 100, such as a demand, stays exact."""
    if tonnes % 100:
        tonnes = round(tonnes, -3) if abs(tonnes) >= 100_000 else float(f"{tonnes:.3g}")
    return f"{tonnes:,.0f} t"


def time_in_words(scenario: Scenario, hour: float, unknown: str = "never") -> str:
    if not math.isfinite(hour):
        return unknown
    if scenario.hour_zero is None:
        return f"hour {hour:,.1f}"
    return f"{scenario.moment_of(hour):%a %d %b %H:%M}"


def trains_in_words(scenario: Scenario, trains: list[int]) -> str:
    """Trains counted from 0, such as 'train 2, 5 to 9', or by their names."""
    names = scenario.train_names
    if has_names(scenario):
        return "train " + ", ".join(names[train] for train in trains)
    runs = np.split(np.add(trains, 1), np.flatnonzero(np.diff(trains) > 1) + 1)
    return "train " + ", ".join(
        f"{run[0]} to {run[-1]}" if run[1:].size else f"{run[0]}" for run in runs
    )


def has_names(scenario: Scenario) -> bool:
    return any(group.names for group in scenario.fleet)
