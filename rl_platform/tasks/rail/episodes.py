"""Play months with a router."""

from collections.abc import Iterator

import numpy as np

from rail_env import Railways, Scenario
from rl_platform.tasks.rail.routers.base import Router

_BATCH = 256  # railways at a time, so that memory doesn't grow with the number of episodes


def decisions(railways: Railways, router: Router, seeds: np.ndarray) -> Iterator[None]:
    """Play an episode on each railway, pausing before every round of decisions."""
    railways.reset(seeds)
    router.begin(seeds)
    while not railways.done.all():
        yield
        railways.step(router.choose(railways))


def play_out(railways: Railways, router: Router, seeds: np.ndarray) -> int:
    """Play an episode on each railway. Returns the number of decisions in the longest."""
    return sum(1 for _ in decisions(railways, router, seeds))


def finished_months(
    scenario: Scenario, router: Router, episodes: int, seed: int, calm: bool = False
) -> Iterator[Railways]:
    """Batches of railways at the end of their months. Month i has the seed `seed + i`."""
    for first in range(0, episodes, _BATCH):
        seeds = seed + np.arange(first, min(first + _BATCH, episodes))
        railways = router.railways(scenario, len(seeds), calm=calm, shaping=False)
        play_out(railways, router, seeds)
        yield railways


def monthly_results(
    scenario: Scenario, router: Router, episodes: int, seed: int, calm: bool = False
) -> dict[str, np.ndarray]:
    batches = finished_months(scenario, router, episodes, seed, calm)
    return joined([railways.results() for railways in batches])


def joined(batches: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


def affordable_months(scenario: Scenario, trips: int, work: float, fewest: int, most: int) -> int:
    """How many months of `trips` trips fit in a budget of `work`. 20 million is about a second.

    Work is counted and not timed, so that any machine gives the same answer.
    """
    return int(min(max(work / (max(trips, 1) * work_per_trip(scenario)), fewest), most))


def work_per_trip(scenario: Scenario) -> float:
    sections = sum(link.loops + 1 for link in scenario.links if link.loops is not None)
    return (len(scenario.trains) + len(scenario.flows)) * (1 + sections / 10)
