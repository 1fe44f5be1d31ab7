"""An algorithm from nothing: TD3 (Fujimoto et al., 2018)."""

import math

import numpy as np
import torch

from rl_platform.algorithms.base import OffPolicy, require_bounded_box
from rl_platform.algorithms.explorer import Explorer

TARGET_RATE, TARGET_NOISE, NOISE_LIMIT, ACTOR_EVERY = 0.005, 0.2, 0.5, 2


class GaussianNoise(Explorer):
    def propose(self, outputs, mask):
        """From the network's outputs to an action within -1 and 1, and extras to keep with it."""
        noise = self.settings.args.get("noise", 0.1) * self.rng.standard_normal(outputs.shape)
        return np.clip(np.tanh(outputs) + noise, -1, 1).astype(np.float32), {}


class TD3(OffPolicy):
    explorer = GaussianNoise

    @staticmethod
    def head(settings, spaces):
        require_bounded_box("TD3", spaces)
        return "deterministic"

    def __init__(self, policy, settings, rng):
        super().__init__(policy, settings, rng)
        inputs = (math.prod(policy.features.shape) + policy.spaces.action_size,)
        twins = torch.nn.ModuleList(policy.networks.local(inputs, values=1) for _ in range(2))
        self.critics = self.add("critics", twins)
        self.critic_optimiser = self.add_optimiser(self.critics)
        self.actor_optimiser = self.add_optimiser(policy)
        self.target_critics = self.add_target("target_critics", self.critics)
        self.target_actor = self.add_target("target_actor", policy.network)

    def update(self, batch):
        with torch.no_grad():
            now, then = map(self.policy.features, (batch.observation, batch.next_observation))
            noise = (TARGET_NOISE * self.normal(*batch.action.shape)).clip(
                -NOISE_LIMIT, NOISE_LIMIT
            )
            next_action = (self.target_actor.network(then).tanh() + noise).clip(-1, 1)
            next_q = q_values(self.target_critics.network, then, next_action).amin(-1)
            td_target = batch.reward + batch.discount * next_q
        errors = td_target[..., None] - q_values(self.critics, now, batch.action)
        loss = batch.mean(errors.square().sum(-1))
        self.critic_optimiser.minimise(loss, self.rate)

        if self.updates % ACTOR_EVERY == 0:
            q = q_values(self.critics[:1], now, self.policy.outputs(now).tanh())
            self.actor_optimiser.minimise(-batch.mean(q[..., 0]), self.rate)
            self.target_critics.soft_update(TARGET_RATE)
            self.target_actor.soft_update(TARGET_RATE)
        self.count_update()
        return {"loss": loss.detach()}, errors[..., 0].detach()


def q_values(critics, features, action):
    inputs = torch.cat([features.flatten(2), action], dim=-1)
    return torch.cat([critic(inputs) for critic in critics], dim=-1)
