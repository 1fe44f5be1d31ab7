"""How anchored Q-learning acts: it draws among the few best actions, and values each state."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from rl_platform.algorithms.anchored_dqn import AnchoredDQN
from rl_platform.algorithms.compiled.context_scorer import CompiledContextScorer
from rl_platform.algorithms.history_critic import History
from rl_platform.core.jit import compiled
from rl_platform.policies.heads import FORBIDDEN
from rl_platform.policies.skip_scorer import ContextScorer
from rl_platform.policies.weights import WeightVector


class Choice(NamedTuple):
    """One step of each environment. The first five fields are those of `Choices`."""

    inputs: np.ndarray
    context: np.ndarray
    candidates: np.ndarray
    anchors: np.ndarray
    choice: np.ndarray
    action: np.ndarray
    surprise: np.ndarray  # the length of the choice's one-hot vector less the probabilities
    value: np.ndarray


class AnchoredActor:
    def __init__(
        self, algorithm: AnchoredDQN, envs: int, round_steps: float, rng: np.random.Generator
    ) -> None:
        self.policy, self.anchor, self.rng = algorithm.policy.eval(), algorithm.anchor, rng
        self.horizon = max(1.0, algorithm.horizon * round_steps)  # in steps
        self.history = History(algorithm.critic, envs, round_steps)
        choices = self.policy.spaces.choices[0]
        self._candidates = min(self.anchor.candidates, choices)
        self._full_mask = np.ones((envs, choices), bool)
        self._weights = WeightVector(algorithm.networks)
        self._score: Callable[..., tuple[np.ndarray, ...]] = self._score_by_torch

    def prepare(self, weights: np.ndarray) -> None:
        self._weights.write(weights)
        self.history.refresh()
        if CompiledContextScorer.suits(self.policy):
            self._score = CompiledContextScorer(self.policy)

    def act(self, observation: np.ndarray, mask: np.ndarray | None) -> tuple[Choice, np.ndarray]:
        """Choose actions. Also returns the critic's inputs, which the next call overwrites."""
        mask = self._full_mask if mask is None else mask[:, 0]
        x, mean, scores = self._score(observation, mask)
        uniform = self.rng.random(len(x), np.float32)
        candidates, *drawn = _draw(scores, mask, uniform, self._candidates, self.anchor.temperature)
        rows = x.reshape(len(x), -1, mean.shape[1])
        critic_inputs = self.history.inputs(rows, mask, mean, candidates[:, 0])
        is_by_row = isinstance(self.policy.network, ContextScorer)
        seen = (_rows_of(x, candidates), mean) if is_by_row else (x, mask)
        value = self.history.values(critic_inputs)
        return Choice._make((*seen, candidates, *drawn, value)), critic_inputs

    @torch.inference_mode()
    def _score_by_torch(self, observation: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, ...]:
        policy = self.policy
        seen, allowed = policy.tensors(observation, mask[:, None])
        x, *_ = policy.networks.arguments(policy.network, policy.features(seen), allowed)
        mean = x.reshape(len(x), -1, x.shape[-1]).mean(dim=1)
        arrays = x[:, 0], mean, policy.outputs(x, allowed)[:, 0]
        return tuple(each.contiguous().cpu().numpy() for each in arrays)


@compiled
def _draw(
    scores: np.ndarray, mask: np.ndarray, uniform: np.ndarray, count: int, temperature: float
) -> tuple[np.ndarray, ...]:
    """Sample a top action. Returns the fields of `Choice` from `candidates` to `surprise`."""
    envs = len(scores)
    candidates = np.zeros((envs, count), np.int64)
    anchors = np.full((envs, count), FORBIDDEN, np.float32)
    choice, action = np.zeros(envs, np.int64), np.zeros(envs, np.int64)
    surprise, odds = np.zeros(envs, np.float32), np.empty(count, np.float32)
    for env in range(envs):
        found = 0
        for option in range(scores.shape[1]):
            score = scores[env, option]
            if mask[env, option] and (found < count or score > anchors[env, -1]):
                place = min(found, count - 1)
                while place and score > anchors[env, place - 1]:
                    anchors[env, place] = anchors[env, place - 1]
                    candidates[env, place] = candidates[env, place - 1]
                    place -= 1
                anchors[env, place], candidates[env, place] = score, option
                found = min(found + 1, count)
        total = np.float32(0)
        for k in range(found):
            odds[k] = np.exp((anchors[env, k] - anchors[env, 0]) / np.float32(temperature))
            total += odds[k]
        left = uniform[env] * total
        for k in range(found):
            if odds[k] > 0 and left >= 0:
                choice[env] = k
            left -= odds[k]
        for k in range(found):
            surprise[env] += ((k == choice[env]) - odds[k] / total) ** 2
        action[env] = candidates[env, choice[env]]
    return candidates, anchors, choice, action, np.sqrt(surprise)


@compiled
def _rows_of(x: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    rows = np.empty((len(x), candidates.shape[1], x.shape[2]), np.float32)
    for env in range(len(x)):
        for k in range(candidates.shape[1]):
            for i in range(x.shape[2]):
                rows[env, k, i] = x[env, candidates[env, k], i]
    return rows
