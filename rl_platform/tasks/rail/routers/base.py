"""The router interface, and routers that follow a score or a policy."""

import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TextIO

import numpy as np

from rail_env import Railways, Scenario

Act = Callable[[np.ndarray, np.ndarray], np.ndarray]  # observations and masks to actions


class Router(ABC):
    parking = True  # whether it keeps to the demand, and parks a train that has none left
    feature_set = 1  # the set of features that it observes
    usual_months = 200  # the default number of evaluation episodes

    def railways(self, scenario: Scenario, count: int, **options: Any) -> Railways:
        """A batch of railways with the options that this router needs."""
        options = {"parking": self.parking, "feature_set": self.feature_set} | options
        return Railways(scenario, count, **options)

    def begin(self, seeds: np.ndarray) -> None:  # noqa: B027 (most routers remember nothing)
        """Get ready for a batch of episodes."""

    @abstractmethod
    def choose(self, railways: Railways) -> np.ndarray: ...


class Scoring(Router):
    """Picks the allowed flow with the highest score. Ties go to the lowest flow."""

    def __init__(self, score: Callable[[Railways], np.ndarray], feature_set: int = 1) -> None:
        self._score, self.feature_set = score, feature_set

    def choose(self, railways: Railways) -> np.ndarray:
        return np.where(railways.mask, self._score(railways), -np.inf).argmax(axis=1)


class Learned(Router):
    """A policy, which is shown only the railways that are still running."""

    def __init__(self, act: Act, feature_set: int = 1) -> None:
        self._act, self.feature_set = act, feature_set

    def choose(self, railways: Railways) -> np.ndarray:
        running = ~railways.done
        actions = np.zeros(railways.count, np.int64)
        actions[running] = self._act(railways.observation[running], railways.mask[running])
        return actions


def ranked_flows(router: Router, railways: Railways, index: int, count: int) -> list[int]:
    """A router's first choices on one railway: each is what it picks with the earlier masked."""
    mask = railways.mask[index]
    flows: list[int] = []
    while mask.any() and len(flows) < count and mask[flow := int(router.choose(railways)[index])]:
        flows.append(flow)
        mask[flow] = False
    mask[flows] = True
    return flows


def note(text: str) -> None:
    """Print a note only once, even if each what-if opens the router again."""
    _print_once(f"Note: {text}", sys.stderr)


@functools.lru_cache(maxsize=16)
def _print_once(line: str, stream: TextIO) -> None:
    print(line, file=stream)
