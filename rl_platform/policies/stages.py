"""A policy's preprocessing of observations, and its scaling of continuous actions."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.policies.constants import add_constants
from rl_platform.policies.normaliser import ImageNormaliser, Normaliser
from rl_platform.policies.spec import PolicySpec


class Features(nn.Module):
    """Raw observations `[batch, agent, ...]` to network inputs `[batch, controller, ...]`."""

    linear: Tensor | None
    cyclic: Tensor
    frequencies: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        spaces, feature_map = spec.spaces, spec.feature_map
        self.images, self.packing = spaces.image_layout, spaces.packing
        self.are_bytes = spaces.observation_dtype == np.uint8
        self.central = spec.network.agents == "central"
        linear = torch.tensor(feature_map.linear) if feature_map else None
        periods = feature_map.periods if feature_map else {}
        # A tensor, since a list would be copied from the host each time, which breaks a CUDA graph.
        cyclic = torch.tensor(list(periods), dtype=torch.long)
        frequencies = math.tau / torch.tensor(list(periods.values()))
        add_constants(self, linear=linear, cyclic=cyclic, frequencies=frequencies)

        own = spaces.observation_shape if linear is None else (linear.shape[2] + 2 * len(periods),)
        own = (self.images.size,) if self.images else own
        self.shape = (spaces.agents * math.prod(own),) if self.central else own
        # A scorer compares its rows, so all must stay in the same units.
        measured = own[-1:] if spec.network.kind == "scorer" else own
        self.normaliser = Normaliser(measured) if spec.normalise else None
        if self.images:
            self.normaliser = ImageNormaliser(self.images.size, self.images.images)
        self.adapts, self.ignores_masked_rows = spec.normalise, spec.ignores_masked_rows
        # To know the leader's action, followers need the base action that its proposal corrects.
        self.scaling = Scaling(spec) if spec.is_led else None
        if self.scaling is not None:
            self.shape = (own[0] + spaces.action_size,)

    @property
    def only_normalises(self) -> bool:
        derives = self.linear is not None or self.scaling is not None
        return not (derives or self.central or self.are_bytes or self.images)

    def forward(self, observation: Tensor) -> Tensor:
        x = self._derive(observation)
        if self.normaliser is not None:
            x = self.normaliser(x)
        if self.scaling is not None:
            x = torch.cat([x, self.scaling.base(observation).expand(x.shape[0], -1, -1)], dim=-1)
        return x.flatten(1).unsqueeze(1) if self.central else x

    def adapt(self, observation: Tensor, valid: Tensor, mask: Tensor | None = None) -> None:
        """Update the running statistics from the agents that acted."""
        if self.normaliser is not None and self.adapts:
            counted = valid.expand(observation.shape[:2])
            if self.ignores_masked_rows and mask is not None:
                counted = counted.unsqueeze(-1) & mask
            acted = self._derive(observation)[counted]
            self.normaliser.update(acted.reshape(-1, *self.normaliser.mean.shape))

    def _derive(self, observation: Tensor) -> Tensor:
        if self.packing and observation.dtype == torch.uint8:
            pixels, others = observation.tensor_split([self.packing.byte_count], dim=-1)
            others = others.flatten().clone().view(torch.float32).view(*pixels.shape[:2], -1)
            return torch.cat([pixels.float(), others], dim=-1)
        if self.images:
            return observation.flatten(2).float()
        x = observation.float() / 255 if self.are_bytes else observation
        if self.linear is None:
            return x
        angles = x.index_select(-1, self.cyclic) * self.frequencies
        return torch.cat([for_each_agent(x, self.linear), angles.sin(), angles.cos()], dim=-1)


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
        if rule and rule.scale:
            scale = torch.tensor(rule.scale)
        self.dead_zone = rule.dead_zone if rule else 0.0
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
        # With so few actions, this is several times faster than a batched product.
        action = (observation.unsqueeze(-2) * self.rule.transpose(-1, -2)).sum(-1)
        return (self.centre + action).clamp(self.low, self.high)

    def corrected(self, base: Tensor, proposal: Tensor) -> Tensor:
        if zone := self.dead_zone:
            proposal = (proposal - proposal.clamp(-zone, zone)) / (1 - zone)
        return (base + self.scale * proposal).clamp(self.low, self.high)


def for_each_agent(x: Tensor, matrices: Tensor) -> Tensor:
    return (x.transpose(0, 1) @ matrices).transpose(0, 1)
