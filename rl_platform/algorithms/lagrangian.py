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

DAMPING_ROUNDS = 20  # the proportional term weighs as much as this many rounds of the integral


class Multiplier(nn.Module):
    """The Lagrange multiplier, in typical rewards per typical excess cost.

    One rate then suits any units. The excess is measured from the limit, not from 0, or the
    multiplier would barely move where the limit is close to the highest possible cost.
    """

    integral: Tensor

    def __init__(self, limit: float, rate: float) -> None:
        super().__init__()
        self.limit, self.rate = limit, rate
        self.moments = Normaliser((2,))
        self.register_buffer("integral", torch.zeros(()))

    def update(self, reward: Tensor, cost: Tensor) -> float:
        """Update from a round's steps. Returns the price of a unit of cost, in reward."""
        self.moments.update(torch.stack([reward, cost], dim=1))
        means = self.moments.mean - reward.new_tensor([0, self.limit])
        typical_reward, typical_excess = torch.hypot(means, self.moments.deviation).clamp(min=1e-4)
        step = self.rate * (cost.mean() - self.limit) / typical_excess
        self.integral.add_(step).clamp_(min=0)
        multiplier = (self.integral + DAMPING_ROUNDS * step).relu()
        return float(multiplier * typical_reward / typical_excess)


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
