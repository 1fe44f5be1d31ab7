"""A policy: from all agents' raw observations to their joint action."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces as gym_spaces
from gymnasium.vector.utils import batch_space, iterate
from torch import Tensor, nn

from rl_platform.core.errors import UserError
from rl_platform.core.spaces import find_mask
from rl_platform.policies.district.channels import informed_network
from rl_platform.policies.heads import make_head
from rl_platform.policies.networks import CustomNetwork, Networks
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.stages import ActionStages, Features


class Policy(nn.Module):
    """Features, a network, a head and action stages. Programs need only `act` and the spaces."""

    def __init__(self, spec: PolicySpec, custom: CustomNetwork | None = None) -> None:
        super().__init__()
        self.spec, self.spaces = spec, spec.spaces
        self.networks = Networks(spec.network, spec.controllers, custom)
        self.features = Features(spec)
        head = make_head(spec)
        make = partial(self.networks.local, scores=head.scores, values=head.values, gain=head.gain)
        self.network = informed_network(spec, self.features.shape, make)
        self.head = head
        self.stages = ActionStages(spec) if self.spaces.continuous else None

    @property
    def observation_space(self) -> gym_spaces.Space:
        """With several agents, a Dict by their names."""
        return self._by_name(self.spaces.observations)

    @property
    def action_space(self) -> gym_spaces.Space:
        return self._by_name(self.spaces.actions)

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The best action for an observation as the environment gives it, or for a batch.

        With several agents, observations, masks and actions are dictionaries by agent.
        """
        spaces = self.spaces
        if spaces.names is not None:
            if not (isinstance(observation, Mapping) and observation.keys() <= set(spaces.names)):
                raise UserError(
                    f"Give observations in a dictionary by agent: {list(spaces.names)}."
                )
            present = {spaces.names.index(name): name for name in observation}
            seen = {i: (observation[name], (mask or {}).get(name)) for i, name in present.items()}
            action = self._act_on([seen])[0]
            return {name: spaces.decode_action(i, action[i]) for i, name in present.items()}
        if (count := _batch_size(spaces.observations[0], observation)) is None:
            return spaces.decode_action(0, self._act_on([{0: (observation, mask)}])[0, 0])
        batch = iterate(batch_space(spaces.observations[0], 1), observation)
        masks = [None] * count if mask is None else mask
        actions = self._act_on([{0: pair} for pair in zip(batch, masks, strict=True)])
        return np.array([spaces.decode_action(0, action[0]) for action in actions])

    def forward(self, observation: Tensor, mask: Tensor | None = None) -> Tensor:
        """The best joint action, with every tensor shaped `[batch, agent, ...]`."""
        outputs = self.outputs(self.features(observation), mask)
        return self.finish(self.head.best(outputs), observation)

    def outputs(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is not None and self.features.central:
            mask = mask.flatten(1).unsqueeze(1)
        return self.head(self.network(features), mask)

    def finish(self, proposal: Tensor, observation: Tensor) -> Tensor:
        """The joint action that the controllers' proposal leads to."""
        if self.features.central:
            proposal = proposal.reshape(-1, self.spaces.agents, self.spaces.action_size)
        return proposal if self.stages is None else self.stages(proposal, observation)

    @torch.inference_mode()
    def joint_action(self, observation: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """`forward`, for arrays."""
        device = next(self.parameters()).device
        masks = None if mask is None else torch.as_tensor(mask, device=device)
        return self(torch.as_tensor(observation, device=device), masks).cpu().numpy()

    def _act_on(self, batch: list[dict[int, tuple[Any, Any]]]) -> np.ndarray:
        spaces, shape = self.spaces, (len(batch), self.spaces.agents)
        observations: np.ndarray = np.zeros(
            shape + spaces.observation_shape, spaces.observation_dtype
        )
        masks = None if spaces.full_mask is None else np.tile(spaces.full_mask, (len(batch), 1, 1))
        for row, agents in enumerate(batch):
            for agent, (observation, mask) in agents.items():
                if not spaces.fits(agent, observation):
                    raise _misfit(spaces.observations[agent])
                spaces.encode_observation(agent, observation, observations[row, agent])
                mask = find_mask(observation, {}) if mask is None else mask
                if masks is not None:
                    spaces.encode_mask(agent, mask, masks[row, agent])
                    if spaces.has_masks and (mask is None or not masks[row, agent].any()):
                        raise UserError("This policy needs a mask that allows some action.")
                elif mask is not None and not spaces.has_masks:
                    raise UserError("This policy was trained without action masks. Pass none.")
        if not np.isfinite(observations).all():
            raise UserError("The observation holds NaN or infinity.")
        return self.joint_action(observations, masks)

    def _by_name(self, spaces: tuple[gym_spaces.Space, ...]) -> gym_spaces.Space:
        names: Any = self.spaces.names
        return (
            spaces[0] if names is None else gym_spaces.Dict(list(zip(names, spaces, strict=True)))
        )


def _batch_size(space: gym_spaces.Space, observation: Any) -> int | None:
    """None for a single observation."""
    try:
        if isinstance(space, gym_spaces.Dict | gym_spaces.Tuple):
            first: Any = next(iter(space)) if isinstance(space, Mapping) else 0
            return _batch_size(space[first], observation[first])
        shape = np.shape(observation)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise _misfit(space) from error
    if shape == space.shape:
        return None
    if shape[1:] != space.shape:
        raise UserError(f"The policy takes observations of shape {space.shape}, not {shape}.")
    return shape[0]


def _misfit(space: gym_spaces.Space) -> UserError:
    return UserError(f"That is not an observation from {space}. Pass one, without its info.")
