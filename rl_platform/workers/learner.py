"""The learner, which updates an algorithm with the fragments that it receives."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from rl_platform.algorithms.base import Algorithm, Metrics, OnPolicy
from rl_platform.algorithms.compiled.fixed_point import rounded_products
from rl_platform.algorithms.group import Meeting
from rl_platform.algorithms.optimiser import DivergenceError
from rl_platform.core.errors import UserError, WorkerFault
from rl_platform.core.progress import Budget, Progress, Stopwatch
from rl_platform.experience.fragment import INFO, Episode, Fragment
from rl_platform.policies.weights import WeightVector
from rl_platform.workers.algorithm_holder import AlgorithmHolder
from rl_platform.workers.divergence import likely_cause

STEPS_TO_ADAPT_TO = 1024  # the fewest steps of a fragment that update the normaliser


class LearnResult(NamedTuple):
    """The counts and metrics from one call of `Learner.learn`."""

    steps: int
    updates: int
    episodes: list[Episode]
    metrics: Metrics
    seconds: dict[str, float]  # by activity, summed over the workers
    info: Sequence[tuple[str, float, int]] = ()  # the name, sum and count of each info value


class Learner(AlgorithmHolder, ABC):
    """A data-parallel learner. Each in a group gets every fragment, and trains on its shard."""

    def __init__(self, algorithm: Algorithm, budget: Budget, has_users_code: bool) -> None:
        self.algorithm, self.group, self.budget = algorithm, algorithm.group, budget
        self._has_users_code = has_users_code
        self.steps = 0
        self._weights = WeightVector(algorithm.policy)
        self._free_since = time.time()

    def listen(self, address: str) -> int:
        return self.group.listen(address)

    def connect(self, own_address: str, meeting: Meeting, timeout_s: float) -> None:
        self.group.connect(own_address, meeting, timeout_s)

    def learn(
        self, progress: Progress, *fragments: Fragment
    ) -> tuple[LearnResult, np.ndarray] | None:
        """Train on fragments. Rank 0 returns the result and new weights, and the others None."""
        algorithm, updates_before = self.algorithm, self.algorithm.updates
        idle, stopwatch = self._idle_time(fragments), Stopwatch()
        steps = sum(fragment.steps for fragment in fragments)
        self.steps += steps
        algorithm.anneal(progress.share_of(self.budget))
        self._require_same_fragments(fragments)
        try:
            with _flushing_denormals(), rounded_products(), self._seeded_torch_generator():
                metrics = self._learn(fragments, steps)
            for optimiser in algorithm.optimisers:
                optimiser.require_finite()
        except DivergenceError as error:
            raise UserError(f"{error} {likely_cause(algorithm.policy, fragments)}") from None
        if self.group.rank:
            return None
        metrics = {name: float(value) for name, value in metrics.items()}
        episodes = [episode for fragment in fragments for episode in fragment.episodes]
        seconds = Counter(stopwatch.read("learning") | idle)
        self._free_since = time.time()
        for fragment in fragments:
            seconds.update(fragment.seconds)
        updates, info = algorithm.updates - updates_before, _info_sums(fragments)
        return LearnResult(steps, updates, episodes, metrics, dict(seconds), info), self.weights()

    def weights(self) -> np.ndarray:
        return self._weights.read()

    def state_dict(self) -> dict[str, Any]:
        """All ranks hold the same networks, so all but rank 0 save only their random state."""
        own = self.algorithm.random_state() if self.group.rank else self.algorithm.state_dict()
        return {"algorithm": own, "replay": None, "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        fresh = self.algorithm.random_state()
        self.algorithm.load_state_dict(state["algorithm"])
        if self.group.rank:  # a rank that the saved run didn't have keeps its fresh random state
            saved = state.get("other_learners", [])[self.group.rank - 1 :]
            self.algorithm.load_random_state(saved[0] if saved else fresh)
        self.steps = state["steps"]

    def close(self) -> None:
        pass

    @abstractmethod
    def _learn(self, fragments: Sequence[Fragment], steps: int) -> Metrics: ...

    def _require_same_fragments(self, fragments: Sequence[Fragment]) -> None:
        """Check that all learners got the same fragments, or they would diverge permanently."""
        if self.group.size > 1 and np.ptp(self.group.gather([fragments[0].position])):
            raise WorkerFault("a fragment reached only some of the learners.", lost=True)

    @contextmanager
    def _seeded_torch_generator(self) -> Iterator[None]:
        """Seed torch's generator, so that a user's code, such as dropout, is repeatable."""
        with torch.random.fork_rng(devices=[], enabled=self._has_users_code):
            if self._has_users_code:
                torch.default_generator.manual_seed(int(self.algorithm.rng.integers(2**63)))
            yield

    def _idle_time(self, fragments: Sequence[Fragment]) -> dict[str, float]:
        """Split the time since the last call into waiting for fragments and transferring them."""
        now = time.time()
        finished_at = max(self._free_since, *(fragment.finished_at for fragment in fragments))
        finished_at = min(finished_at, now)  # another machine's clock may run ahead
        return {"waiting": finished_at - self._free_since, "transfer": now - finished_at}

    def _adapt_features(self, fragments: Sequence[Fragment]) -> None:
        features, stack = self.algorithm.policy.features, self.algorithm.policy.spaces.frame_stack
        for fragment in fragments if features.adapts else ():
            # Neighbouring steps are so alike that a sample of them gives the same statistics.
            stride = max(1, fragment.steps // STEPS_TO_ADAPT_TO)
            seen, valid = fragment.observation[::stride], fragment.valid[::stride]
            seen = np.stack([seen] * stack.size, axis=3) if stack else seen
            arrays = [seen, valid] + ([] if fragment.mask is None else [fragment.mask[::stride]])
            features.adapt(*(self.algorithm.tensor(a.copy()).flatten(0, 1) for a in arrays))


class OnPolicyLearner(Learner):
    algorithm: OnPolicy

    def _learn(self, fragments: Sequence[Fragment], steps: int) -> Metrics:
        """Update the normaliser last, so that the update starts from the behaviour policy."""
        metrics = self.algorithm.update(fragments)
        self._adapt_features(fragments)
        return metrics


def _info_sums(fragments: Sequence[Fragment]) -> list[tuple[str, float, int]]:
    return [
        (name, float(values[given].sum()), int(given.sum()))
        for fragment in fragments
        for name, values in fragment.extras.items()
        if name.startswith(INFO) and (given := np.isfinite(values)).any()
    ]


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Flush denormal floats to zero. Adam's moments decay into them, and they are slow on a CPU."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
