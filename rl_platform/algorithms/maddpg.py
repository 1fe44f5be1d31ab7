"""Multi-agent DDPG (Lowe et al., 2017): local actors, and critics that see every agent."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_platform.algorithms.base import Batch, Metrics, OffPolicy, require_bounded_box
from rl_platform.algorithms.explorer import Explorer
from rl_platform.config.learning import MADDPGSettings
from rl_platform.core.spaces import Spaces
from rl_platform.experience.fragment import Extras
from rl_platform.policies.networks import CentralCritic
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind


class NoisyActor(Explorer):
    def propose(self, outputs: np.ndarray, mask: np.ndarray | None) -> tuple[np.ndarray, Extras]:
        noise = self.sticky(self.rng.standard_normal(outputs.shape, np.float32))
        return np.clip(np.tanh(outputs) + self.settings.noise * noise, -1, 1), {}


def critic_input(features: Tensor, action: Tensor, acting: Tensor) -> Tensor:
    return torch.cat([features.flatten(2), action * acting.unsqueeze(-1)], dim=-1)


def acting_next(discount: Any, next_valid: Any) -> Any:
    """The agents that act in the next state: those not terminated, and any that have joined."""
    return discount > 0 if next_valid is None else (discount > 0) | next_valid


class MADDPG(OffPolicy):
    explorer = NoisyActor
    settings: MADDPGSettings

    def __init__(self, policy: Policy, settings: MADDPGSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        inputs = math.prod(policy.features.shape) + policy.head.scores
        self.critic = self.add("critic", CentralCritic(policy.networks, inputs))
        self.critic_optimiser = self.add_optimiser(self.critic)
        self.actor_optimiser = self.add_optimiser(policy)
        self.target_critic = self.add_target("target_critic", self.critic)
        self.target_actor = self.add_target("target_actor", policy.network)

    @staticmethod
    def head(settings: MADDPGSettings, spaces: Spaces) -> HeadKind:
        require_bounded_box("maddpg", spaces)
        return "deterministic"

    def update(self, batch: Batch) -> tuple[Metrics, Tensor]:
        settings, valid = self.settings, batch.valid
        target, x_tm1 = self.td_target(batch), self.policy.features(batch.observation)
        replayed = critic_input(x_tm1, batch.action, valid)
        q = self.critic(replayed, valid).squeeze(-1)
        errors = target - q
        critic_loss = batch.mean(errors.square())
        self.critic_optimiser.minimise(critic_loss, self.rate)

        # Each agent improves its own action, while the others keep their replayed ones.
        outputs = self.policy.outputs(x_tm1)
        proposed = critic_input(x_tm1, outputs.tanh(), valid)
        q_proposed = self.critic(proposed, valid, as_others_see=replayed).squeeze(-1)
        saturation = settings.saturation_penalty * outputs.square().mean(-1)
        actor_loss = batch.mean(saturation - q_proposed)
        self.actor_optimiser.minimise(actor_loss, self.rate)

        self.target_critic.soft_update(settings.target_rate)
        self.target_actor.soft_update(settings.target_rate)
        self.count_update()
        metrics = {
            "loss": critic_loss.detach(),
            "actor_loss": actor_loss.detach(),
            "q_mean": batch.unweighted_mean(q),
            "gradient_norm": self.critic_optimiser.norm,
        }
        return metrics, errors.detach()

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        """The TD target for the Q-value of each action taken, `[batch, agent]`."""
        x_t = self.policy.features(batch.next_observation)
        acting_t = acting_next(batch.discount, batch.next_valid)
        inputs_t = critic_input(x_t, self.target_actor.network(x_t).tanh(), acting_t)
        q_t = self.target_critic.network(inputs_t, acting_t).squeeze(-1)
        return batch.reward + batch.discount * q_t
