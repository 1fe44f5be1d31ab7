"""Routers: each picks the next flow for the free train of every railway in a batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from rail_env import Railways

Act = Callable[[np.ndarray, np.ndarray], np.ndarray]  # observations and masks to actions


class Router(ABC):
    parking = True  # whether it keeps to the demand, and parks a train that has none left
    usual_months = 200  # to judge it on, unless the user asks for another number

    def begin(self, seeds: np.ndarray) -> None:  # noqa: B027 (most routers remember nothing)
        """Get ready for a batch of episodes."""

    @abstractmethod
    def choose(self, railways: Railways) -> np.ndarray: ...


class Dedicated(Router):
    """Deals the flows out to the trains in turn, once and for all."""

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


class Scoring(Router):
    """The allowed flow with the highest score. Of equals, the lowest flow."""

    def __init__(self, score: Callable[[Railways], np.ndarray]) -> None:
        self._score = score

    def choose(self, railways: Railways) -> np.ndarray:
        return np.where(railways.mask, self._score(railways), -np.inf).argmax(axis=1)


class Learned(Router):
    """A policy, which is shown only the railways that are still running."""

    def __init__(self, act: Act) -> None:
        self._act = act

    def choose(self, railways: Railways) -> np.ndarray:
        running = ~railways.done
        actions = np.zeros(railways.count, np.int64)
        actions[running] = self._act(railways.observation[running], railways.mask[running])
        return actions


def most_behind(railways: Railways) -> np.ndarray:
    return railways.feature("uncommitted")


def earliest(railways: Railways) -> np.ndarray:
    return -railways.feature("trip")


def least_idle(railways: Railways) -> np.ndarray:
    return -railways.feature("idle")


def lp_guided(railways: Railways) -> np.ndarray:
    """A planned move is worth 10 idle hours, and each load behind the plan 12."""
    return least_idle(railways) + 10 * railways.feature("planned") + 12 * railways.feature("lag")
