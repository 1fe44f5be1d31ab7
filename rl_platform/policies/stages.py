"""What a policy does before its network, and after it."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.policies.constants import add_constants
from rl_platform.policies.district.shield import ComfortGuard, Settlement
from rl_platform.policies.normaliser import Normaliser
from rl_platform.policies.spec import PolicySpec


class Features(nn.Module):
    """Raw observations `[batch, agent, ...]` to network inputs `[batch, controller, ...]`."""

    linear: Tensor | None
    frequencies: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        spaces, feature_map = spec.spaces, spec.feature_map
        self.are_bytes = spaces.observation_dtype == np.uint8
        self.central = spec.network.agents == "central"
        linear = torch.tensor(feature_map.linear) if feature_map else None
        periods = feature_map.periods if feature_map else {}
        self.cyclic = list(periods)
        frequencies = math.tau / torch.tensor(list(periods.values()))
        add_constants(self, linear=linear, frequencies=frequencies)

        own = spaces.observation_shape if linear is None else (linear.shape[2] + 2 * len(periods),)
        self.shape = (spaces.agents * math.prod(own),) if self.central else own
        # A scorer compares its rows, so all must stay in the same units.
        measured = own[-1:] if spec.network.kind == "scorer" else own
        self.normaliser = Normaliser(measured) if spec.normalise else None
        # Followers can't tell what a leader's correction amounts to without what it corrects.
        self.scaling = Scaling(spec) if spec.is_led else None
        if self.scaling is not None:
            self.shape = (own[0] + spaces.action_size,)

    def forward(self, observation: Tensor) -> Tensor:
        x = self._derive(observation)
        if self.normaliser is not None:
            x = self.normaliser(x)
        if self.scaling is not None:
            x = torch.cat([x, self.scaling.base(observation).expand(x.shape[0], -1, -1)], dim=-1)
        return x.flatten(1).unsqueeze(1) if self.central else x

    def adapt(self, observation: Tensor, valid: Tensor) -> None:
        """Update the running statistics from the agents that acted."""
        if self.normaliser is not None:
            acted = self._derive(observation)[valid.expand(observation.shape[:2])]
            self.normaliser.update(acted.reshape(-1, *self.normaliser.mean.shape))

    def _derive(self, observation: Tensor) -> Tensor:
        x = observation.float() / 255 if self.are_bytes else observation
        if self.linear is None:
            return x
        angles = x[..., self.cyclic] * self.frequencies
        return torch.cat([_each_agent(x, self.linear), angles.sin(), angles.cos()], dim=-1)


class Scaling(nn.Module):
    """A continuous proposal, -1 to 1, as an action in the environment's units and bounds."""

    low: Tensor
    high: Tensor
    centre: Tensor
    scale: Tensor
    rule: Tensor | None

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        low, high = map(torch.from_numpy, spec.spaces.bounds)
        bounded, rule = (high - low).isfinite(), spec.base_rule
        scale = torch.where(bounded, (high - low) / 2, 1.0)
        add_constants(
            self,
            low=low,
            high=high,
            centre=torch.where(bounded, (high + low) / 2, 0.0),
            scale=scale * torch.tensor(rule.reach) if rule else scale,
            rule=torch.tensor(rule.linear) if rule else None,
        )

    def forward(self, proposal: Tensor, observation: Tensor) -> Tensor:
        return self.corrected(self.base(observation), proposal)

    def base(self, observation: Tensor) -> Tensor:
        """The action for a proposal of 0."""
        if self.rule is None:
            return self.centre
        return (self.centre + _each_agent(observation, self.rule)).clamp(self.low, self.high)

    def corrected(self, base: Tensor, proposal: Tensor) -> Tensor:
        return (base + self.scale * proposal).clamp(self.low, self.high)


class ActionStages(nn.Module):
    """From a proposal to the action taken: scaling, and then whatever keeps a district's limits."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        cooperation, self.scaling = spec.cooperation, Scaling(spec)
        self.guard = self.settlement = None
        if cooperation and cooperation.thermostat:
            self.guard = ComfortGuard(cooperation.thermostat, self.scaling.low, self.scaling.high)
        if cooperation and cooperation.batteries:
            self.settlement = Settlement(spec)

    def forward(self, proposal: Tensor, observation: Tensor) -> Tensor:
        action = self._intended(proposal, observation)
        return action if self.settlement is None else self.settlement(action, observation)

    def market_accounts(self, proposal: Tensor, observation: Tensor) -> dict[str, Tensor]:
        assert self.settlement
        return self.settlement.market_accounts(self._intended(proposal, observation), observation)

    def _intended(self, proposal: Tensor, observation: Tensor) -> Tensor:
        action = self.scaling(proposal, observation)
        return action if self.guard is None else self.guard(action, observation)


def _each_agent(x: Tensor, matrices: Tensor) -> Tensor:
    return (x.transpose(0, 1) @ matrices).transpose(0, 1)
