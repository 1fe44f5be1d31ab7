"""Actors try candidate actions in copies of their environments, and the driver learns from them."""

from collections import Counter
from typing import Any, cast

from rl_platform.algorithms.paired_rollouts import PairedRollouts, Trial
from rl_platform.core.progress import Progress, Stopwatch
from rl_platform.policies.weights import WeightVector
from rl_platform.schedules.base import Context, DriverLearns
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.rollout_worker import Batch
from rl_platform.workers.stragglers import OpenRounds


class RolloutSchedule(DriverLearns):
    algorithm: PairedRollouts

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        factory = context.factory
        self.pool = context.start_pool("collector", "environments", factory.rollout_worker)
        self.algorithm = cast(PairedRollouts, factory.algorithm(factory.env_groups[0]))
        self._weights = WeightVector(self.algorithm.policy)
        self._trials: list[Trial] = []
        self._rounds = OpenRounds(self.pool)
        self.pool.ask_each("ready", [()] * len(self.pool))  # so that starting costs no budget

    def advance(self, progress: Progress) -> list[LearnResult]:
        algorithm, settings = self.algorithm, self.context.factory.settings
        request = self._weights.read(), algorithm.horizon.steps, settings.collect.fragment
        batches = self._collect(*request)
        self._trials += [trial for batch in batches for trial in batch.trials]
        stopwatch, updates, metrics = Stopwatch(), algorithm.updates, {}
        if len(self._trials) >= algorithm.settings.batch:
            metrics = algorithm.update(self._trials, progress.share_of(settings.stop))
            self._trials = []
        seconds = Counter(stopwatch.read("learning"))
        for batch in batches:
            seconds.update(batch.seconds)
        steps = sum(batch.steps for batch in batches)
        episodes = [episode for batch in batches for episode in batch.episodes]
        return [LearnResult(steps, algorithm.updates - updates, episodes, metrics, dict(seconds))]

    def _collect(self, *request: Any) -> list[Batch]:
        """A repeatable run waits for every actor, as no other has the trials that it has begun."""
        if self.context.factory.is_repeatable:
            return self.pool.ask_each("collect", [request] * len(self.pool))
        return self._rounds.play("collect", *request)
