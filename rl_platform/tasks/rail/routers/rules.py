"""Dispatching rules that need no fitting."""

import numpy as np

from rail_env import Railways
from rl_platform.tasks.rail.routers.base import Router


class Dedicated(Router):
    """Assigns the flows to the trains round-robin, permanently."""

    parking = False

    def choose(self, railways: Railways) -> np.ndarray:
        return railways.train % len(railways.scenario.flows)


class Random(Router):
    """Any allowed flow. Each episode has its own generator, so its batch doesn't matter."""

    def begin(self, seeds: np.ndarray) -> None:
        self._generators = [np.random.default_rng(seed) for seed in seeds]

    def choose(self, railways: Railways) -> np.ndarray:
        draws = np.array([generator.random() for generator in self._generators])
        allowed_so_far = railways.mask.cumsum(axis=1)
        return (allowed_so_far > draws[:, None] * allowed_so_far[:, -1:]).argmax(axis=1)


def most_behind(railways: Railways) -> np.ndarray:
    return railways.feature("uncommitted")


def earliest(railways: Railways) -> np.ndarray:
    return -railways.feature("trip")


def least_idle(railways: Railways) -> np.ndarray:
    return -railways.feature("idle")


def lp_guided(railways: Railways) -> np.ndarray:
    """A planned move is worth 10 idle hours, and each load behind the plan 12."""
    return least_idle(railways) + 10 * railways.feature("planned") + 12 * railways.feature("lag")
