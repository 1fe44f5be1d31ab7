"""The learner: an algorithm, and for an off-policy one its replay."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from rl_platform.algorithms.base import Metrics, OffPolicy
from rl_platform.algorithms.ppo import PPO
from rl_platform.config.learning import OffPolicySettings
from rl_platform.core.progress import Progress, Stopwatch
from rl_platform.experience.fragment import Episode, Fragment
from rl_platform.experience.replay import Replay
from rl_platform.policies.weights import NamedWeights, WeightVector, load_weights, named_weights
from rl_platform.workers.factory import WorkerFactory

STEPS_TO_ADAPT_TO = 1024  # of a fragment, at least


class LearnResult(NamedTuple):
    """What came of learning from some fragments."""

    steps: int
    updates: int
    episodes: list[Episode]
    metrics: Metrics
    seconds: dict[str, float]  # by activity, summed over the workers


class Learner:
    def __init__(self, factory: WorkerFactory, envs: range, gpu: bool = False) -> None:
        self.budget = factory.settings.stop
        self.algorithm = factory.algorithm(envs, gpu)
        self._has_users_code = bool(factory.custom_network or factory.custom_algorithm)
        self.steps = 0
        self.owed_samples = 0.0
        self._weights = WeightVector(self.algorithm.policy)
        self._free_since = time.time()
        self.replay = None
        if isinstance(settings := factory.settings.algorithm, OffPolicySettings):
            fragment = factory.settings.collect.fragment
            self.replay = Replay(settings.replay, envs, settings.n_step, fragment)

    def learn(self, progress: Progress, *fragments: Fragment) -> tuple[LearnResult, np.ndarray]:
        """Also returns the policy's new weights."""
        algorithm, updates_before = self.algorithm, self.algorithm.updates
        idle, stopwatch = self._idle_time(fragments), Stopwatch()
        steps = sum(fragment.steps for fragment in fragments)
        self.steps += steps
        algorithm.anneal(progress.share_of(self.budget))
        with _tiny_numbers_as_zero(), self._repeatable_chance():
            for fragment in fragments:
                self._adapt_features(fragment)
            if isinstance(algorithm, PPO):
                metrics = algorithm.update(fragments)
            else:
                metrics = self._learn_by_replay(fragments, steps)
        episodes = [episode for fragment in fragments for episode in fragment.episodes]
        seconds = Counter(stopwatch.read("learning") | idle)
        self._free_since = time.time()
        for fragment in fragments:
            seconds.update(fragment.seconds)
        updates = algorithm.updates - updates_before
        metrics = {name: float(value) for name, value in metrics.items()}
        return LearnResult(steps, updates, episodes, metrics, dict(seconds)), self.weights()

    def weights(self) -> np.ndarray:
        return self._weights.read()

    def networks(self) -> NamedWeights:
        return named_weights(self.algorithm.networks)

    def load_networks(self, weights: NamedWeights) -> None:
        load_weights(self.algorithm.networks, weights)

    def state_dict(self) -> dict[str, Any]:
        return {
            "algorithm": self.algorithm.state_dict(),
            "replay": self.replay.state_dict() if self.replay else None,
            "steps": self.steps,
            "owed_samples": self.owed_samples,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.algorithm.load_state_dict(state["algorithm"])
        if self.replay:
            self.replay.load_state_dict(state["replay"])
        self.steps, self.owed_samples = state["steps"], state["owed_samples"]

    def close(self) -> None:
        self.replay = None

    @contextmanager
    def _repeatable_chance(self) -> Iterator[None]:
        """Only a user's code, with dropout for one, draws from torch's generator."""
        with torch.random.fork_rng(devices=[], enabled=self._has_users_code):
            if self._has_users_code:
                torch.default_generator.manual_seed(int(self.algorithm.rng.integers(2**63)))
            yield

    def _idle_time(self, fragments: tuple[Fragment, ...]) -> dict[str, float]:
        """Since the last lesson: until these fragments were finished, and then until they came."""
        now = time.time()
        finished_at = max(self._free_since, *(fragment.finished_at for fragment in fragments))
        finished_at = min(finished_at, now)  # another machine's clock may run ahead
        return {"waiting": finished_at - self._free_since, "transfer": now - finished_at}

    def _adapt_features(self, fragment: Fragment) -> None:
        features = self.algorithm.policy.features
        if features.normaliser is not None:
            # Neighbouring steps are so alike that a sample of them gives the same statistics.
            stride = max(1, fragment.steps // STEPS_TO_ADAPT_TO)
            arrays = (fragment.observation[::stride], fragment.valid[::stride])
            features.adapt(*(self.algorithm.tensor(a.copy()).flatten(0, 1) for a in arrays))

    def _learn_by_replay(self, fragments: tuple[Fragment, ...], steps: int) -> Metrics:
        algorithm, replay = self.algorithm, self.replay
        assert replay
        assert isinstance(algorithm, OffPolicy)
        settings: OffPolicySettings = algorithm.settings
        for fragment in fragments:
            replay.add(fragment)
        if replay.size:
            past_warm_up = min(steps, max(0, self.steps - settings.warm_up))
            self.owed_samples += past_warm_up * settings.samples_per_insert
        updates, self.owed_samples = divmod(self.owed_samples, settings.batch)

        metrics: Metrics = {}
        for _ in range(int(updates)):
            draw = replay.draw(settings.batch, algorithm.rng)
            metrics, errors = algorithm.learn(draw.arrays)
            replay.update(draw, errors)
        return metrics | {"replay_fill": replay.size / replay.capacity}


@contextmanager
def _tiny_numbers_as_zero() -> Iterator[None]:
    """Adam's moments for idle units decay into denormal numbers, on which a CPU crawls."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
