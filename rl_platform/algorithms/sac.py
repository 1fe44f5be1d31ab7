"""Soft actor-critic with a tuned entropy weight (Haarnoja et al., 2018)."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.algorithms.base import Batch, Metrics, OffPolicy, require_bounded_box
from rl_platform.algorithms.explorer import Explorer
from rl_platform.algorithms.optimiser import BETA_1
from rl_platform.config.learning import CrossQSettings, EntropySettings, SACSettings
from rl_platform.core.spaces import Spaces
from rl_platform.experience.fragment import Extras
from rl_platform.policies.heads import LOG_DEVIATIONS, SquashedGaussian
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind


class SquashedSampler(Explorer):
    def propose(self, outputs: np.ndarray, mask: np.ndarray | None) -> tuple[np.ndarray, Extras]:
        head = self.policy.head
        assert isinstance(head, SquashedGaussian)
        noise = self.sticky(self.rng.standard_normal((*outputs.shape[:2], head.size), np.float32))
        mean, log_deviation = outputs[..., : head.size], outputs[..., head.size :]
        return np.tanh(mean + np.exp(log_deviation.clip(*LOG_DEVIATIONS)) * noise), {}


class TwinCritics(nn.ModuleList):
    """Two estimates of Q. Taking the lower one counters overestimation (clipped double Q)."""

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        x = torch.cat([features.flatten(2), action], dim=-1)
        return torch.cat([critic(x) for critic in self], dim=-1)


class SoftActorCritic(OffPolicy):
    """What SAC and CrossQ share: twin critics, the actor's step, and a tuned entropy weight."""

    explorer = SquashedSampler
    settings: EntropySettings
    beta_1 = BETA_1

    def __init__(self, policy: Policy, settings: EntropySettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        assert isinstance(policy.head, SquashedGaussian)
        self.distribution = policy.head
        inputs = math.prod(policy.features.shape) + policy.head.size
        self.critics = self.add("critics", TwinCritics(self.make_critic(inputs) for _ in range(2)))
        # α is the setting times exp(tuning), so that a setting of 0 works too.
        self.tuning = self.add("tuning", nn.ParameterList([torch.zeros(())]))
        self.critic_optimiser = self.add_optimiser(self.critics, beta_1=self.beta_1)
        self.actor_optimiser = self.add_optimiser(policy, self.tuning, beta_1=self.beta_1)

    @staticmethod
    def head(settings: SACSettings | CrossQSettings, spaces: Spaces) -> HeadKind:
        require_bounded_box(settings.name, spaces)
        return "squashed"

    def make_critic(self, inputs: int) -> nn.Module:
        return self.policy.networks.local((inputs,), values=1)

    def step_critics(self, batch: Batch, q: Tensor, target: Tensor) -> tuple[Metrics, Tensor]:
        """Move both critics' Q towards the target. Returns metrics and the TD errors."""
        errors = target.unsqueeze(-1) - q
        loss = batch.mean(errors.square().mean(-1))
        self.critic_optimiser.minimise(loss, self.rate)
        metrics = {
            "loss": loss.detach(),
            "q_mean": batch.unweighted_mean(q.mean(-1)),
            "gradient_norm": self.critic_optimiser.norm,
        }
        return metrics, errors.detach().mean(-1)

    def step_actor(self, batch: Batch, features: Tensor) -> Metrics:
        """Raise the policy's soft value, and move α towards the target entropy."""
        alpha, (action, log_p) = self.alpha(), self.sample(features)
        loss = actor_loss = batch.mean(alpha * log_p - self.critics(features, action).amin(-1))
        if self.settings.target_entropy is not None:
            excess_entropy = -log_p.detach() - self.settings.target_entropy * self.distribution.size
            loss = actor_loss + self.tuning[0] * batch.mean(excess_entropy)
        self.actor_optimiser.minimise(loss, self.rate)
        return {
            "actor_loss": actor_loss.detach(),
            "entropy": -batch.unweighted_mean(log_p),
            "entropy_weight": alpha,
        }

    def alpha(self) -> Tensor:
        return self.settings.entropy_weight * self.tuning[0].detach().exp()

    def sample(self, features: Tensor) -> tuple[Tensor, Tensor]:
        noise = self.normal(*features.shape[:2], self.distribution.size)
        return self.distribution.sample(self.policy.outputs(features), noise)


class SAC(SoftActorCritic):
    settings: SACSettings

    def __init__(self, policy: Policy, settings: SACSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        self.target = self.add_target("target", self.critics)

    def update(self, batch: Batch) -> tuple[Metrics, Tensor]:
        target, x_tm1 = self.td_target(batch), self.policy.features(batch.observation)
        metrics, errors = self.step_critics(batch, self.critics(x_tm1, batch.action), target)
        metrics |= self.step_actor(batch, x_tm1)
        self.target.soft_update(self.settings.target_rate)
        self.count_update()
        return metrics, errors

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        """The soft TD target for the Q-value of each action taken, `[batch, agent]`."""
        x_t = self.policy.features(batch.next_observation)
        a_t, log_p_t = self.sample(x_t)
        soft_value_t = self.target.network(x_t, a_t).amin(-1) - self.alpha() * log_p_t
        return batch.reward + batch.discount * soft_value_t
