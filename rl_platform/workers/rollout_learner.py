"""The learner of paired rollouts, which updates once it has a batch of trials."""

from collections import Counter
from collections.abc import Callable
from typing import cast

import numpy as np

from rl_platform.algorithms.base import Algorithm
from rl_platform.algorithms.paired_rollouts import PairedRollouts, Trial
from rl_platform.core.progress import Stopwatch
from rl_platform.policies.weights import WeightVector
from rl_platform.workers.algorithm_holder import AlgorithmHolder
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.rollout_worker import Batch

# Where trials are slow, a smaller batch is learned from whenever this share of the budget has gone.
LONGEST_WAIT, SMALLEST_BATCH = 0.02, 32

Request = tuple[np.ndarray, int]  # the weights and the horizon that the actors are to play with


class RolloutLearner(AlgorithmHolder):
    algorithm: PairedRollouts

    def __init__(self, make_algorithm: Callable[[], Algorithm], rank: int = 0) -> None:
        self.algorithm = cast(PairedRollouts, make_algorithm())
        self._weights = WeightVector(self.algorithm.policy)
        self._trials: list[Trial] = []
        self._updated_at = 0.0  # as a share of the budget

    def request(self) -> Request:
        return self._weights.read(), self.algorithm.horizon.steps

    def learn(self, batches: list[Batch], budget_spent: float) -> tuple[LearnResult, Request]:
        algorithm = self.algorithm
        self._trials += [trial for batch in batches for trial in batch.trials]
        stopwatch, updates_before, metrics = Stopwatch(), algorithm.updates, {}
        is_overdue = budget_spent >= self._updated_at + LONGEST_WAIT
        batch_size = algorithm.settings.batch
        if len(self._trials) >= (min(batch_size, SMALLEST_BATCH) if is_overdue else batch_size):
            metrics = algorithm.update(self._trials, budget_spent)
            self._trials, self._updated_at = [], budget_spent
        seconds = Counter(stopwatch.read("learning"))
        for batch in batches:
            seconds.update(batch.seconds)
        steps, updates = sum(batch.steps for batch in batches), algorithm.updates - updates_before
        episodes = [episode for batch in batches for episode in batch.episodes]
        return LearnResult(steps, updates, episodes, metrics, dict(seconds)), self.request()

    def close(self) -> None:
        pass
