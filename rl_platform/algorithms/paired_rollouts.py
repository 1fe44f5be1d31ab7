"""Policy improvement by paired rollouts, for an environment that can be copied.

At a state that the policy visits, a few candidate actions are each followed by the policy on the
same random numbers. Their returns differ by what the action was worth, so no critic is needed.
This is rollout policy iteration with common random numbers, and a policy gradient as its step.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_platform.algorithms.base import Algorithm, Metrics
from rl_platform.algorithms.horizon import Horizon
from rl_platform.algorithms.ppo import PPO
from rl_platform.config.learning import ImproveSettings
from rl_platform.core.spaces import Spaces
from rl_platform.policies.heads import FORBIDDEN, Gaussian
from rl_platform.policies.normaliser import SETTLED_SAMPLES
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind

EPOCHS, MINIBATCHES = 2, 2
FIRST_DEVIATION = 0.3  # of continuous candidates, unless imitation sets it
# With no rule to imitate, the normaliser follows the latest states for this share of the budget.
ADAPTING_SHARE, ADAPTING_MEMORY = 0.25, 2000


class Trial(NamedTuple):
    """The candidates that were tried at one state."""

    observation: np.ndarray
    mask: np.ndarray | None
    candidates: np.ndarray  # [candidate, action], as the network proposes them
    tried: np.ndarray  # [candidate]; false for padding
    gains: np.ndarray  # [candidate, span]; its rewards less the first candidate's, by their delay
    effects: np.ndarray  # [candidate, value]; its next observation less the first candidate's


def most_candidates(spaces: Spaces, wanted: int) -> int:
    return max(2, min(wanted, max(spaces.choices, default=2)))


def draw_candidates(
    policy: Policy, outputs: np.ndarray, best: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Up to `count` actions that differ from `best` in one part, so that its worth shows alone.

    For a choice they are the best option, and others drawn without replacement (Gumbel top-k).
    For continuous values they are an antithetic pair.
    """
    spaces = policy.spaces
    parts = [outputs[i : i + n] for i, n in zip(spaces.first_options, spaces.choices, strict=True)]
    options = [int(np.count_nonzero(logits > FORBIDDEN)) for logits in parts]
    free = [part for part, n in enumerate(options) if n > 1] + [-1] * bool(spaces.box_size)
    if not free:
        return best[None]
    if (part := free[rng.integers(len(free))]) < 0:
        noise = np.zeros_like(best)
        noise[len(parts) :] = deviation_of(policy) * rng.standard_normal(spaces.box_size)
        return np.stack([best + noise, best - noise])
    keys = parts[part] + rng.gumbel(size=len(parts[part]))
    keys[int(best[part])] = np.inf
    candidates = np.tile(best, (min(count, options[part]), 1))
    candidates[:, part] = np.argsort(-keys)[: len(candidates)]
    return candidates


def deviation_of(policy: Policy) -> np.ndarray:
    return np.exp(_log_deviations(policy)[0].numpy()[0])


def _log_deviations(policy: Policy) -> list[Tensor]:
    return [head.log_deviation.data for head in policy.head.modules() if isinstance(head, Gaussian)]


class PairedRollouts(Algorithm):
    kind = "evolutionary"
    settings: ImproveSettings

    def __init__(self, policy: Policy, settings: ImproveSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        for log_deviation in _log_deviations(policy):
            log_deviation.fill_(math.log(FIRST_DEVIATION))
        self.optimiser, self.horizon = self.add_optimiser(policy.network), Horizon(settings.horizon)

    @staticmethod
    def head(settings: Any, spaces: Spaces) -> HeadKind:
        return PPO.head(settings, spaces)

    def update(self, trials: list[Trial], budget_spent: float) -> Metrics:
        self.anneal(budget_spent)
        batch = Trial(*(None if x[0] is None else np.stack(x) for x in zip(*trials, strict=True)))  # type: ignore[arg-type]
        self.horizon.observe(batch.effects, batch.gains)
        returns = batch.gains[..., : self.horizon.spans].sum(-1, dtype=np.float32)
        observation, mask, candidates, tried, advantages = self.policy.tensors(*batch[:4], returns)
        self._adapt_features(observation, mask, budget_spent)
        advantages = _centred(advantages, tried)
        spread = advantages[tried].square().mean().sqrt().item()
        arrays = self.policy.features(observation), candidates, tried, advantages / (spread or 1)
        for _ in range(EPOCHS):
            for rows in torch.from_numpy(self.rng.permutation(len(trials))).chunk(MINIBATCHES):
                loss = self._loss(None if mask is None else mask[rows], *(x[rows] for x in arrays))
                self.optimiser.minimise(loss, self.rate)
                self.count_update()
        return {"advantage_deviation": spread, "horizon": self.horizon.steps}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"horizon": self.horizon.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.horizon.load_state_dict(state["horizon"])

    def _loss(
        self,
        mask: Tensor | None,
        features: Tensor,
        candidates: Tensor,
        tried: Tensor,
        advantages: Tensor,
    ) -> Tensor:
        """Minus the expected advantage of the policy, restricted to the candidates.

        The penalty keeps it from becoming certain, where its gradient would vanish.
        """
        head: Any = self.policy.head
        outputs = self.policy.outputs(features, mask).expand(-1, candidates.shape[1], -1)
        actions = candidates if self.policy.spaces.box_size else candidates.long()
        logits = _centred(head.log_prob_and_entropy(outputs, actions)[0], tried)
        chances = torch.where(tried, logits, FORBIDDEN).softmax(-1)
        penalty = logits.square().sum(-1) / tried.sum(-1)
        return (self.settings.logit_penalty * penalty - (chances * advantages).sum(-1)).mean()

    def _adapt_features(self, observation: Tensor, mask: Tensor | None, spent: float) -> None:
        normaliser = self.policy.features.normaliser
        if normaliser is not None and normaliser.count < SETTLED_SAMPLES:
            normaliser.count.clamp_(max=ADAPTING_MEMORY)
            self.policy.features.adapt(observation, torch.tensor(True), mask)
            if spent >= ADAPTING_SHARE:
                normaliser.count.fill_(SETTLED_SAMPLES)


def _centred(values: Tensor, tried: Tensor) -> Tensor:
    """Subtract the mean over each state's tried candidates. Padding becomes 0."""
    mean = (values * tried).sum(-1, keepdim=True) / tried.sum(-1, keepdim=True)
    return (values - mean) * tried
