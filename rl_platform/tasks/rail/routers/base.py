"""The router interface, and routers that follow a score or a policy."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from rail_env import Railways, Scenario

Act = Callable[[np.ndarray, np.ndarray], np.ndarray]  # observations and masks to actions


class Router(ABC):
    parking = True  # whether it keeps to the demand, and parks a train that has none left
    usual_months = 200  # to judge it on, unless the user asks for another number

    def railways(self, scenario: Scenario, count: int, **options: Any) -> Railways:
        """A batch of railways as this router needs to see them."""
        return Railways(scenario, count, parking=self.parking, **options)

    def begin(self, seeds: np.ndarray) -> None:  # noqa: B027 (most routers remember nothing)
        """Get ready for a batch of episodes."""

    @abstractmethod
    def choose(self, railways: Railways) -> np.ndarray: ...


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
