"""Actors each evaluate part of a generation, and the driver updates from their returns.

The actors are stateless, so a run is the same with any number of them, and any of them can play
the share of one that is late or lost.
"""

from collections import Counter
from typing import Any

import numpy as np

from rl_platform.algorithms.es import ES
from rl_platform.core.progress import Progress, Stopwatch
from rl_platform.experience.fragment import INFO
from rl_platform.policies.normaliser import SETTLED_SAMPLES
from rl_platform.policies.weights import WeightVector
from rl_platform.schedules.base import Context, Schedule
from rl_platform.workers.algorithm_holder import AlgorithmHolder
from rl_platform.workers.evolution_worker import Rollouts
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.stragglers import SharedRounds


class Evolution(AlgorithmHolder, Schedule):
    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        factory = context.factory
        self.pool = context.start_pool("collector", "environments", factory.evolution_worker)
        self.algorithm: ES = factory.evolution_strategy()
        self._weights = WeightVector(self.algorithm.policy)
        self._rounds, self._members = SharedRounds(self.pool), factory.member_groups
        self.pool.ask_each("ready", [()] * len(self.pool))  # so that starting costs no budget

    def advance(self, progress: Progress) -> list[LearnResult]:
        algorithm, normaliser = self.algorithm, self.algorithm.policy.features.normaliser
        sampling = normaliser is not None and bool(normaliser.count < SETTLED_SAMPLES)
        request = algorithm.updates, self._weights.read(), sampling
        played = self._rounds.play(
            lambda actor, share: self.pool.call(actor, "play", self._members[share], *request)
        )
        if played is None:
            return []
        results: list[Rollouts] = [rollouts for _, rollouts in played]
        stopwatch = Stopwatch()
        episodes = [episode for result in results for episode in result.episodes]
        algorithm.anneal(progress.share_of(self.context.factory.settings.stop))
        metrics = algorithm.update(np.reshape([each["return"] for each in episodes], (-1, 2)))
        self._adapt_features(results)
        seconds = Counter(stopwatch.read("learning"))
        for result in results:
            seconds.update(result.seconds)
        steps = int(sum(episode["length"] for episode in episodes))
        metrics = {name: float(value) for name, value in metrics.items()}
        sums = (each for result in results for each in result.info.items())
        given = [(INFO + name, total, count) for name, (total, count) in sums if count]
        return [LearnResult(steps, 1, episodes, metrics, dict(seconds), given)]

    def _adapt_features(self, results: list[Rollouts]) -> None:
        if samples := [each for result in results for each in result.samples]:
            policy = self.algorithm.policy
            policy.features.adapt(*policy.tensors(*map(np.stack, zip(*samples, strict=True))))
