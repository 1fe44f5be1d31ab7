"""What a policy does before its network, and after it."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.models.blueprint import Blueprint
from rl_platform.models.normaliser import Normaliser


class Features(nn.Module):
    """Raw observations `[batch, agent, ...]` to network inputs `[batch, controller, ...]`."""

    linear: Tensor | None
    frequencies: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        spaces, feature_map = blueprint.spaces, blueprint.feature_map
        self.are_bytes = spaces.observation_dtype == np.uint8
        self.central = blueprint.network.agents == "central"
        linear = torch.tensor(feature_map.linear) if feature_map else None
        periods = feature_map.periods if feature_map else {}
        self.cyclic = list(periods)
        _constant(self, "linear", linear)
        _constant(self, "frequencies", math.tau / torch.tensor(list(periods.values())))

        own = spaces.observation_shape if linear is None else (linear.shape[2] + 2 * len(periods),)
        self.shape = (spaces.agents * math.prod(own),) if self.central else own
        self.normaliser = Normaliser(own) if blueprint.normalise else None

    def forward(self, observation: Tensor) -> Tensor:
        x = self._derive(observation)
        if self.normaliser is not None:
            x = self.normaliser(x)
        return x.flatten(1).unsqueeze(1) if self.central else x

    def adapt(self, observation: Tensor, valid: Tensor) -> None:
        """Update the running statistics from the agents that acted."""
        if self.normaliser is not None:
            self.normaliser.update(self._derive(observation)[valid.expand(observation.shape[:2])])

    def _derive(self, observation: Tensor) -> Tensor:
        x = observation.float() / 255 if self.are_bytes else observation
        if self.linear is None:
            return x
        angles = x[..., self.cyclic] * self.frequencies
        return torch.cat([_each_agent(x, self.linear), angles.sin(), angles.cos()], dim=-1)


class ActionStages(nn.Module):
    """A continuous proposal, -1 to 1, as an action in the environment's units and bounds."""

    low: Tensor
    high: Tensor
    centre: Tensor
    scale: Tensor
    rule: Tensor | None

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        low, high = map(torch.from_numpy, blueprint.spaces.bounds)
        bounded, rule = (high - low).isfinite(), blueprint.base_rule
        scale = torch.where(bounded, (high - low) / 2, 1.0)
        _constant(self, "low", low)
        _constant(self, "high", high)
        _constant(self, "centre", torch.where(bounded, (high + low) / 2, 0.0))
        _constant(self, "scale", scale * torch.tensor(rule.reach) if rule else scale)
        _constant(self, "rule", torch.tensor(rule.linear) if rule else None)

    def forward(self, proposal: Tensor, observation: Tensor) -> Tensor:
        base = self.centre
        if self.rule is not None:
            base = (base + _each_agent(observation, self.rule)).clamp(self.low, self.high)
        return (base + self.scale * proposal).clamp(self.low, self.high)


def _each_agent(x: Tensor, matrices: Tensor) -> Tensor:
    return (x.transpose(0, 1) @ matrices).transpose(0, 1)


def _constant(module: nn.Module, name: str, value: Tensor | None) -> None:
    """It follows the module between devices, but comes from the blueprint, not the weights."""
    module.register_buffer(name, value, persistent=False)
