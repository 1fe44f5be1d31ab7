"""What the driver asks of a schedule, and the parts that `sync` and `apex` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rl_platform.experience.collector import Collector
from rl_platform.hosting import Host
from rl_platform.models.weights import NamedWeights
from rl_platform.progress import Progress
from rl_platform.schedules.crew import Crew
from rl_platform.schedules.learner import Learner, Lesson
from rl_platform.schedules.recipe import Recipe


class Schedule(ABC):
    """A schedule replaces actors itself. A WorkerFault from it means that the learner is gone."""

    crew: Crew
    finished = False  # by a limit of its own
    merges = 0

    def __init__(
        self, host: Host, recipe: Recipe, first_step: int, announce: Callable[[str], None]
    ) -> None:
        self.host, self.recipe = host, recipe

    @abstractmethod
    def advance(self, progress: Progress) -> list[Lesson]: ...

    def settle(self) -> list[Lesson]:
        """Finish the learning under way, so that `state_dict` holds just what was reported."""
        return []

    def conclude(self) -> list[Lesson]:
        """Settle for the last time, leaving nothing learned out of `networks`."""
        return self.settle()

    @abstractmethod
    def networks(self) -> NamedWeights: ...

    @abstractmethod
    def load_networks(self, weights: NamedWeights) -> None: ...

    @abstractmethod
    def state_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def close(self) -> None:
        self.crew.stop()


class OneLearner(Schedule):
    """Collectors that all feed the same learner."""

    def __init__(
        self, host: Host, recipe: Recipe, first_step: int, announce: Callable[[str], None]
    ) -> None:
        super().__init__(host, recipe, first_step, announce)
        settings = recipe.settings
        make_learner = partial(
            Learner, recipe, range(settings.collect.envs), host.has_gpu("learner")
        )
        self.learner = host.start("learner", "learner", make_learner)
        names = [f"environments-{index}" for index in range(len(recipe.env_groups))]
        make = partial(_make_collector, recipe, first_step, host.has_gpu("collector"))
        self.crew = Crew(host, "collector", names, make, settings.faults, announce)
        self._weights: np.ndarray | None = None

    @property
    def weights(self) -> np.ndarray:
        if self._weights is None:
            self._weights = self.learner.call("weights").result()
        return self._weights

    def networks(self) -> NamedWeights:
        return self.learner.call("networks").result()

    def load_networks(self, weights: NamedWeights) -> None:
        self.learner.call("load_networks", weights).result()
        self._weights = None

    def state_dict(self) -> dict[str, Any]:
        return {"learner": self.learner.call("state_dict").result()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.call("load_state_dict", state["learner"]).result()
        self._weights = None

    def close(self) -> None:
        super().close()
        self.learner.stop()


def _make_collector(
    recipe: Recipe, first_step: int, gpu: bool, index: int, restarts: int
) -> Collector:
    return recipe.collector(recipe.env_groups[index], (first_step, restarts), gpu)
