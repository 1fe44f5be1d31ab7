"""The learner of anchored Q-learning."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from rl_platform.algorithms.anchored_dqn import AnchoredDQN, Choices
from rl_platform.algorithms.base import Metrics
from rl_platform.core.progress import Budget
from rl_platform.experience.counted_replay import CountedReplay
from rl_platform.experience.scored_steps import ScoredFragment
from rl_platform.policies.weights import WeightVector
from rl_platform.workers.learner import Learner


class AnchoredLearner(Learner):
    """Learns by anchored Q-learning. In a group, all hold the same replay and split batches."""

    algorithm: AnchoredDQN

    def __init__(self, algorithm: AnchoredDQN, budget: Budget, has_users_code: bool) -> None:
        super().__init__(algorithm, budget, has_users_code)
        self.settings = settings = algorithm.settings
        capacity = 0 if settings.replay.kind == "none" else settings.replay.capacity
        self.choices, self.states = CountedReplay(capacity), CountedReplay(0)
        self._weights = WeightVector(algorithm.networks)  # the actors need the critic too

    def state_dict(self) -> dict[str, Any]:
        replays = {"choices": self.choices.state_dict(), "states": self.states.state_dict()}
        return super().state_dict() | replays

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.choices.load_state_dict(state["choices"])
        self.states.load_state_dict(state["states"])

    def _learn(self, fragments: Sequence[Any], steps: int) -> Metrics:
        algorithm, batch = self.algorithm, self.algorithm.batch
        metrics: Metrics = {}
        for fragment in fragments:
            self._take_in(fragment)
            metrics |= fragment.metrics
        rng = np.random.default_rng(self.steps)  # the same in every learner
        critic_batch = max(self.group.size, batch // 2)
        for states in self._batches(self.states, critic_batch, rng):
            metrics |= algorithm.update_critic(states["inputs"], states["returns"])
        for choices in self._batches(self.choices, batch, rng):
            metrics |= algorithm.update(Choices(**choices))
        return metrics | {"replay_fill": self.choices.fill}

    def _take_in(self, fragment: ScoredFragment) -> None:
        algorithm, critic = self.algorithm, self.algorithm.critic
        sample = fragment.observation, fragment.valid, fragment.mask
        tensors = (algorithm.tensor(a.copy()).flatten(0, 1) for a in sample if a is not None)
        algorithm.policy.features.adapt(*tensors)
        if states := fragment.states:
            critic.totals.update(algorithm.tensor(states["totals"].copy()))
            critic.returns.update(algorithm.tensor(states["returns"].copy()))
            self.states.add(states, np.ones(len(states["returns"]), np.int64))
        self.choices.add(fragment.choices, fragment.counts)

    def _batches(
        self, replay: CountedReplay, size: int, rng: np.random.Generator
    ) -> Iterator[dict[str, Tensor]]:
        for rows in replay.batches(size, rng):
            ours = rows[self.group.rank :: self.group.size]
            self.group.samples = len(ours)
            yield {name: self.algorithm.tensor(a) for name, a in replay.take(ours).items()}
