"""The interface of a schedule, and the parts that `sync` and `apex` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rl_platform.config.operation import FaultSettings
from rl_platform.core.progress import Progress
from rl_platform.policies.weights import NamedWeights
from rl_platform.workers.factory import WorkerFactory
from rl_platform.workers.host import Host, Role
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.learner_pool import LearnerPool
from rl_platform.workers.pool import WorkerPool

MakeWorker = Callable[[int, bool, int, int], Any]


class Context(NamedTuple):
    """What any schedule starts its workers with."""

    host: Host
    factory: WorkerFactory
    faults: FaultSettings
    learners: int
    first_step: int
    announce: Callable[[str], None]

    def start_pool(self, role: Role, stem: str, make: MakeWorker) -> WorkerPool:
        """Start a worker for each group of environments.

        `make` takes the run's first step, whether the worker has a GPU, its index and its restarts.
        """
        names = [f"{stem}-{index}" for index in range(len(self.factory.env_groups))]
        make_here = partial(make, self.first_step, self.host.has_gpu(role))
        return WorkerPool(self.host, role, names, make_here, self.faults, self.announce)


class Schedule(ABC):
    """Drives actors and learners. It replaces failed actors, and raises if a learner fails."""

    pool: WorkerPool
    finished = False  # set when it reaches a limit of its own, such as `schedule.orders`
    merges = 0

    def __init__(self, settings: Any, context: Context) -> None:
        """`settings` is the `schedule` section alone."""
        self.settings, self.context, self.host = settings, context, context.host

    @abstractmethod
    def advance(self, progress: Progress) -> list[LearnResult]:
        """Collect and learn a little. Returns the results of the updates that have finished."""

    def flush(self) -> list[LearnResult]:
        """Wait for pending updates, so that a checkpoint matches the metrics reported so far."""
        return []

    def final_flush(self) -> list[LearnResult]:
        """Flush at the end of a run, so that `networks` includes everything that was learned."""
        return self.flush()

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


class ActorLearner(Schedule):
    """Collectors that all feed the same group of learners."""

    def __init__(self, settings: Any, context: Context, make_collector: MakeWorker) -> None:
        super().__init__(settings, context)
        make_learner = partial(context.factory.learner, self.host.has_gpu("learner"))
        self.learners = LearnerPool(
            self.host, make_learner, context.learners, context.faults.timeout_s
        )
        self.pool = context.start_pool("collector", "environments", make_collector)
        self._weights: np.ndarray | None = None

    @property
    def weights(self) -> np.ndarray:
        if self._weights is None:
            self._weights = self.learners.ask_first("weights")
        return self._weights

    def networks(self) -> NamedWeights:
        return self.learners.ask_first("networks")

    def load_networks(self, weights: NamedWeights) -> None:
        self.learners.call("load_networks", weights).results()
        self._weights = None

    def state_dict(self) -> dict[str, Any]:
        return {"learner": self.learners.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learners.load_state_dict(state["learner"])
        self._weights = None

    def close(self) -> None:
        super().close()
        self.learners.stop()
