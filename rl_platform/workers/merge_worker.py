"""A worker of the `merge` schedule, which collects and learns by itself."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from rl_platform.config.operation import MergeSettings
from rl_platform.core.progress import Progress
from rl_platform.experience.collector import Collector
from rl_platform.policies.weights import NamedWeights
from rl_platform.workers.anchored_collector import AnchoredCollector
from rl_platform.workers.learner import Learner, LearnResult

REPORT_EVERY_S = 0.5  # it returns this often, so that metrics and a stop need not wait


class MergeResult(NamedTuple):
    networks: NamedWeights
    steps: int


class MergeWorker:
    """Collects and learns alone. A work request replaces its networks, not replay or optimiser."""

    def __init__(
        self, learner: Learner, collector: Collector | AnchoredCollector, settings: MergeSettings
    ) -> None:
        self.learner, self.collector, self.settings = learner, collector, settings
        self.steps = self.episodes = 0
        self.deadline = 0.0

    def work(
        self, progress: Progress, model: NamedWeights | None
    ) -> tuple[list[LearnResult], MergeResult | None]:
        """Train briefly, on a new work request if `model` is given and else on the current one.

        The second value is the request's result, once its episodes are played or its time is up.
        """
        if model is not None:
            self.learner.load_networks(model)
            self.steps = self.episodes = 0
            self.deadline = time.monotonic() + self.settings.order_s
        results, weights = [], self.learner.weights()
        report_at = time.monotonic() + REPORT_EVERY_S
        while time.monotonic() < report_at:
            learned = self.learner.learn(progress, self.collector.collect(weights, progress))
            assert learned
            result, weights = learned
            results.append(result)
            progress = progress.plus(result.steps, len(result.episodes), 0)
            self.steps += result.steps
            self.episodes += len(result.episodes)
            if self.episodes >= self.settings.games or time.monotonic() >= self.deadline:
                return results, self.result_so_far()[1]
            if progress.share_of(self.learner.budget) >= 1:
                break
        return results, None

    def result_so_far(self) -> tuple[list[LearnResult], MergeResult]:
        """End the current request early. Returns the same form as `work`."""
        return [], MergeResult(self.learner.networks(), self.steps)

    def set_env_attributes(self, values: Mapping[str, Any]) -> None:
        self.collector.set_env_attributes(values)

    def abandon_episodes(self) -> None:
        self.collector.abandon_episodes()

    def state_dict(self) -> dict[str, Any]:
        return self.learner.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state)

    def close(self) -> None:
        self.collector.close()
