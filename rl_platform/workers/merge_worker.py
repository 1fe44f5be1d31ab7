"""A worker of the `merge` schedule, which collects and learns by itself."""

import time
from typing import Any, NamedTuple

from rl_platform.config.operation import MergeSettings
from rl_platform.core.progress import Progress
from rl_platform.policies.weights import NamedWeights
from rl_platform.workers.factory import WorkerFactory
from rl_platform.workers.learner import Learner, LearnResult

SHIFT_S = 0.5  # it reports this often, so that the run can be watched and stopped mid-order


class MergeResult(NamedTuple):
    networks: NamedWeights
    steps: int


class MergeWorker:
    """Only its networks are replaced by an order. Its replay and optimiser carry on."""

    def __init__(
        self, factory: WorkerFactory, first_step: int, gpu: bool, index: int, restarts: int
    ) -> None:
        assert isinstance(factory.settings.schedule, MergeSettings)
        self.terms = factory.settings.schedule
        envs = factory.env_groups[index]
        self.learner = Learner(factory, envs, gpu)
        self.collector = factory.collector(envs, (first_step, restarts), gpu)
        self.steps = self.games = 0
        self.deadline = 0.0

    def work(
        self, progress: Progress, order: NamedWeights | None
    ) -> tuple[list[LearnResult], MergeResult | None]:
        """One shift, on a new order or the one in hand. Delivers once that is done or overdue."""
        if order is not None:
            self.learner.load_networks(order)
            self.steps = self.games = 0
            self.deadline = time.monotonic() + self.terms.order_s
        results, weights = [], self.learner.weights()
        shift_end = time.monotonic() + SHIFT_S
        while time.monotonic() < shift_end:
            result, weights = self.learner.learn(
                progress, self.collector.collect(weights, progress)
            )
            results.append(result)
            progress = progress.plus(result.steps, len(result.episodes), 0)
            self.steps += result.steps
            self.games += len(result.episodes)
            if self.games >= self.terms.games or time.monotonic() >= self.deadline:
                return results, self.hand_in()[1]
            if progress.share_of(self.learner.budget) >= 1:
                break
        return results, None

    def hand_in(self) -> tuple[list[LearnResult], MergeResult]:
        """What it has so far, in the form of a shift's report."""
        return [], MergeResult(self.learner.networks(), self.steps)

    def state_dict(self) -> dict[str, Any]:
        return self.learner.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state)

    def close(self) -> None:
        self.collector.close()
