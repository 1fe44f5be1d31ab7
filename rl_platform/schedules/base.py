"""What the driver asks of a schedule, and the parts that `sync` and `apex` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rl_platform.core.progress import Progress
from rl_platform.experience.collector import Collector
from rl_platform.policies.weights import NamedWeights
from rl_platform.workers.factory import WorkerFactory
from rl_platform.workers.host import Host
from rl_platform.workers.learner import Learner, LearnResult
from rl_platform.workers.pool import WorkerPool


class Schedule(ABC):
    """A schedule replaces actors itself. A WorkerFault from it means that the learner is gone."""

    pool: WorkerPool
    finished = False  # by a limit of its own
    merges = 0

    def __init__(
        self, host: Host, factory: WorkerFactory, first_step: int, announce: Callable[[str], None]
    ) -> None:
        self.host, self.factory = host, factory

    @abstractmethod
    def advance(self, progress: Progress) -> list[LearnResult]: ...

    def settle(self) -> list[LearnResult]:
        """Finish the learning under way, so that `state_dict` holds just what was reported."""
        return []

    def conclude(self) -> list[LearnResult]:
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
        self.pool.stop()


class OneLearner(Schedule):
    """Collectors that all feed the same learner."""

    def __init__(
        self, host: Host, factory: WorkerFactory, first_step: int, announce: Callable[[str], None]
    ) -> None:
        super().__init__(host, factory, first_step, announce)
        settings = factory.settings
        make_learner = partial(
            Learner, factory, range(settings.collect.envs), host.has_gpu("learner")
        )
        self.learner = host.start("learner", "learner", make_learner)
        names = [f"environments-{index}" for index in range(len(factory.env_groups))]
        make = partial(_make_collector, factory, first_step, host.has_gpu("collector"))
        self.pool = WorkerPool(host, "collector", names, make, settings.faults, announce)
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
    factory: WorkerFactory, first_step: int, gpu: bool, index: int, restarts: int
) -> Collector:
    return factory.collector(factory.env_groups[index], (first_step, restarts), gpu)
