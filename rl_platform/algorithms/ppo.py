"""Proximal policy optimisation (Schulman et al., 2017); with a central critic, MAPPO."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_platform.algorithms.base import Algorithm, Metrics
from rl_platform.algorithms.explorer import Explorer, Extras
from rl_platform.config.learning import PPOSettings
from rl_platform.core.spaces import Spaces, best_of_each_part
from rl_platform.experience.advantages import generalised_advantages
from rl_platform.experience.fragment import Fragment
from rl_platform.policies.heads import Categorical, Gaussian
from rl_platform.policies.networks import CentralCritic
from rl_platform.policies.normaliser import Normaliser
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind


def clipped_gain(ratio_t: Tensor, advantage_t: Tensor, clip: float) -> Tensor:
    return torch.minimum(ratio_t * advantage_t, ratio_t.clamp(1 - clip, 1 + clip) * advantage_t)


class Sampler(Explorer):
    def propose(self, outputs: np.ndarray, mask: np.ndarray | None) -> tuple[np.ndarray, Extras]:
        head: Any = self.policy.head
        if isinstance(head, Gaussian):
            deviation = head.log_deviation.detach().exp().cpu().numpy()
            return outputs + deviation * self.rng.standard_normal(outputs.shape, np.float32), {}
        # The largest of logits plus Gumbel noise is a draw from their softmax.
        noisy = outputs + self.rng.gumbel(size=outputs.shape)
        return best_of_each_part(noisy, head.choices), {}


class Samples(NamedTuple):
    """Steps ready for the loss, `[batch, agent, ...]`."""

    features: Tensor
    mask: Tensor | None
    action: Tensor
    valid: Tensor
    log_prob: Tensor
    advantage: Tensor
    value_goal: Tensor

    def select(self, rows: Tensor) -> "Samples":
        parts: list[Any] = [None if part is None else part.index_select(0, rows) for part in self]
        return Samples(*parts)


class PPO(Algorithm):
    explorer = Sampler
    settings: PPOSettings

    def __init__(self, policy: Policy, settings: PPOSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        assert isinstance(policy.head, Categorical | Gaussian)
        self.distribution = policy.head
        if isinstance(policy.head, Gaussian):
            policy.head.log_deviation.data.fill_(math.log(settings.initial_deviation))
        make, shape = policy.networks, policy.features.shape
        central = settings.central_critic
        critic = CentralCritic(make, math.prod(shape)) if central else make.local(shape, values=1)
        self.critic = self.add("critic", critic)
        self.value_scale = self.add("value_scale", Normaliser())
        self.optimiser = self.add_optimiser(policy, critic)

    @staticmethod
    def head(settings: PPOSettings, spaces: Spaces) -> HeadKind:
        return "gaussian" if spaces.continuous else "categorical"

    def update(self, fragments: Sequence[Fragment]) -> Metrics:
        samples, metrics = self.prepare(fragments), {}
        steps = np.flatnonzero(samples.valid.any(dim=1).cpu().numpy())
        if len(steps) > 1:
            batches = max(1, round(len(steps) / self.settings.batch))
            for _ in range(self.settings.epochs):
                for rows in np.array_split(self.rng.permutation(steps), batches):
                    metrics = self.descend(samples, rows)
        return metrics

    @torch.no_grad()
    def prepare(self, fragments: Sequence[Fragment]) -> Samples:
        def joined(name: str, axis: int = 1) -> np.ndarray:
            return np.concatenate([getattr(fragment, name) for fragment in fragments], axis)

        def flat(array: np.ndarray) -> Tensor:
            return self.tensor(array).flatten(0, 1)

        policy, settings = self.policy, self.settings
        observation = np.concatenate([joined("observation"), joined("next_observation", 0)[None]])
        features = policy.features(flat(observation))
        valid_t = joined("valid")
        v_t = self.value_scale.undo(self.values(features)).cpu().numpy()
        v_t = v_t.reshape(-1, *valid_t.shape[1:])
        discount_t = np.float32(settings.gamma) * ~joined("terminated")
        advantage_t = generalised_advantages(
            joined("reward"), discount_t, valid_t, v_t, settings.gae_lambda
        )

        valid, action = flat(valid_t), flat(joined("action"))
        advantage, goal = flat(advantage_t), flat(advantage_t + v_t[:-1])
        if valid.sum() > 1:
            advantage = (advantage - advantage[valid].mean()) / (advantage[valid].std() + 1e-8)
        if settings.normalise_values:
            self.value_scale.update(goal[valid])
            goal = self.value_scale(goal)
        features = features[: len(valid)]
        mask = None if fragments[0].mask is None else flat(joined("mask"))
        log_prob, _ = self.distribution.log_prob_and_entropy(self.outputs(features, mask), action)
        return Samples(features, mask, action, valid, log_prob, advantage, goal)

    def values(self, features: Tensor) -> Tensor:
        return self.critic(features).squeeze(-1)

    def outputs(self, features: Tensor, mask: Tensor | None) -> Tensor:
        return self.policy.outputs(features, mask)

    def descend(self, samples: Samples, rows: np.ndarray) -> Metrics:
        samples = samples.select(self.tensor(rows))
        settings, share = self.settings, samples.valid / samples.valid.sum()
        outputs = self.outputs(samples.features, samples.mask)
        log_prob, entropy = self.distribution.log_prob_and_entropy(outputs, samples.action)
        ratio = ((log_prob - samples.log_prob) * samples.valid).exp()
        gain = clipped_gain(ratio, samples.advantage, settings.clip)
        if settings.entropy_weight:
            gain = gain + settings.entropy_weight * entropy
        value_error = self.values(samples.features) - samples.value_goal
        loss = ((0.5 * value_error.square() - gain) * share).sum()
        self.optimiser.descend(loss, self.rate)
        self.updates += 1
        return {"loss": loss.item(), "entropy": (entropy.detach() * share).sum().item()}
