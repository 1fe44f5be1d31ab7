"""PPO that keeps the mean cost of a step under a limit, by a Lagrange multiplier.

The policy earns the reward less the multiplier times the cost's excess (Tessler et al., 2019). The
multiplier follows that excess as a proportional-integral controller does (Stooke et al., 2020).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.algorithms.base import Metrics
from rl_platform.algorithms.ppo import PPO
from rl_platform.config.learning import PPOSettings
from rl_platform.experience.fragment import Fragment
from rl_platform.policies.normaliser import Normaliser
from rl_platform.policies.policy import Policy

DAMPING_ROUNDS = 5  # the proportional term weighs as much as this many rounds of the integral


class Multiplier(nn.Module):
    """Works in typical rewards per typical cost, so that one rate suits any units."""

    integral: Tensor

    def __init__(self, limit: float, rate: float) -> None:
        super().__init__()
        self.limit, self.rate = limit, rate
        self.moments = Normaliser((2,))
        self.register_buffer("integral", torch.zeros(()))

    def update(self, reward: Tensor, cost: Tensor) -> float:
        """Take in a round's steps. Returns the price of a unit of cost, in reward."""
        self.moments.update(torch.stack([reward, cost], dim=1))
        typical = torch.hypot(self.moments.mean, self.moments.deviation)
        typical_reward, typical_cost = typical.clamp(min=1e-4)
        typical_cost = typical_cost.clamp(min=abs(self.limit))
        push = self.rate * (cost.mean() - self.limit) / typical_cost
        self.integral.add_(push).clamp_(min=0)
        return float((self.integral + DAMPING_ROUNDS * push).relu() * typical_reward / typical_cost)


class LagrangianPPO(PPO):
    def __init__(self, policy: Policy, settings: PPOSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        assert settings.cost_limit is not None
        multiplier = Multiplier(settings.cost_limit, settings.multiplier_rate)
        self.multiplier: Multiplier = self.add("multiplier", multiplier)

    def update(self, fragments: Sequence[Fragment]) -> Metrics:
        def where_valid(name: str) -> Tensor:
            return self.tensor(np.concatenate([getattr(f, name)[f.valid] for f in fragments]))

        reward, cost = where_valid("reward"), where_valid("cost")
        if not len(cost):
            return {}
        price = self.multiplier.update(reward, cost)
        metrics = super().update([self._charged(fragment, price) for fragment in fragments])
        return metrics | {"multiplier": price, "cost_per_step": cost.mean().item()}

    def _charged(self, fragment: Fragment, price: float) -> Fragment:
        assert fragment.cost is not None
        excess = fragment.cost - self.multiplier.limit
        return replace(fragment, reward=fragment.reward - price * excess)
