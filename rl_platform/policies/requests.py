"""Validates and encodes the arguments of `Policy.act`, and decodes its actions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces as gym_spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.core.spaces.conformance import checker
from rl_platform.core.spaces.masks import find_mask


class Request:
    """One observation, a batch of them, or a dictionary by agent."""

    def __init__(self, spaces: Spaces, observation: Any, mask: Any) -> None:
        self.spaces, self.is_batch = spaces, False
        self._checks = [checker(space) for space in spaces.observations]
        rows = self._by_agent(observation, mask)
        shape, full = (len(rows), spaces.agents), spaces.full_mask
        self.observation: np.ndarray = np.zeros(
            shape + spaces.observation_shape, spaces.observation_dtype
        )
        self.mask = None if full is None else np.tile(full, (len(rows), 1, 1))
        self.present = np.zeros(shape, bool)
        for row, agents in enumerate(rows):
            for agent, pair in agents.items():
                self._encode(row, agent, *pair)
        if not np.isfinite(spaces.unpacked(self.observation)).all():
            raise UserError("The observation holds NaN or infinity.")

    def answer(self, action: np.ndarray) -> Any:
        spaces, space = self.spaces, self.spaces.actions[0]
        if spaces.names is not None:
            acting = np.flatnonzero(self.present[0]).tolist()
            return {spaces.names[i]: spaces.decode_action(i, action[0, i]) for i in acting}
        actions = [spaces.decode_action(0, row[0]) for row in action]
        if not self.is_batch:
            return actions[0]
        if isinstance(space, gym_spaces.Dict | gym_spaces.Tuple):
            return concatenate(space, actions, create_empty_array(space, len(actions)))
        return np.array(actions)

    def checked_state(self, state: Any, initial: np.ndarray | None) -> np.ndarray | None:
        if state is None:
            return initial
        if initial is None:
            raise UserError("This policy has no memory. Pass no state.")
        try:
            state = np.array(state, np.float32)
        except (TypeError, ValueError) as error:
            raise UserError("The state must be the array that the last step gave.") from error
        if state.shape != initial.shape:
            raise UserError(f"The state must have shape {initial.shape}, not {state.shape}.")
        if not np.isfinite(state).all():
            raise UserError("The state holds NaN or infinity.")
        return state

    def next_state(self, state: np.ndarray | None) -> np.ndarray | None:
        """Zero the recurrent state of absent agents, as in training."""
        if state is None or state.shape[1] < self.spaces.agents:
            return state
        return state * self.present[..., None]

    def _by_agent(self, observation: Any, mask: Any) -> list[dict[int, tuple[Any, Any]]]:
        names, space = self.spaces.names, self.spaces.observations[0]
        if names is not None:
            if not (isinstance(observation, Mapping) and observation.keys() <= set(names)):
                raise UserError(f"Give observations in a dictionary by agent: {list(names)}.")
            if not (mask is None or isinstance(mask, Mapping)):
                raise UserError(f"Give masks in a dictionary by agent: {list(names)}.")
            masks = mask or {}
            return [{names.index(n): (seen, masks.get(n)) for n, seen in observation.items()}]
        if (count := _batch_size(space, observation)) is None:
            return [{0: (observation, mask)}]
        self.is_batch, batch = True, iterate(batch_space(space, 1), observation)
        return [{0: pair} for pair in zip(batch, _mask_rows(mask, count), strict=True)]

    def _encode(self, row: int, agent: int, observation: Any, mask: Any) -> None:
        spaces = self.spaces
        if self._checks[agent](observation):
            raise _wrong_observation(spaces.observations[agent])
        self.present[row, agent] = True
        spaces.encode_observation(agent, observation, self.observation[row, agent])
        mask = find_mask(observation, {}) if mask is None else mask
        if self.mask is not None:
            spaces.encode_mask(agent, mask, self.mask[row, agent])
            if spaces.has_masks and (mask is None or not self.mask[row, agent].any()):
                raise UserError("This policy needs a mask that allows some action.")
            firsts = np.cumsum(spaces.choices) - spaces.choices
            if not np.logical_or.reduceat(self.mask[row, agent], firsts).all():
                raise UserError("The mask should allow an option in each part of the action.")
        elif mask is not None and not spaces.has_masks:
            raise UserError("This policy was trained without action masks. Pass none.")


def _mask_rows(mask: Any, count: int) -> Any:
    """A batch's masks come one for each row, or with each part batched as in a vector env."""
    if mask is None:
        return [None] * count
    if isinstance(mask, Mapping):
        parts = {key: _mask_rows(part, count) for key, part in mask.items()}
        return [{key: rows[row] for key, rows in parts.items()} for row in range(count)]
    if isinstance(mask, tuple) and any(getattr(part, "ndim", 0) > 1 for part in mask):
        return list(zip(*(_mask_rows(part, count) for part in mask), strict=True))
    if not hasattr(mask, "__len__") or len(mask) != count:
        raise UserError(f"A batch of {count} observations needs {count} masks.")
    return mask


def _batch_size(space: gym_spaces.Space, observation: Any) -> int | None:
    """The number of observations in a batch, or None for a single observation."""
    try:
        if isinstance(space, gym_spaces.Dict | gym_spaces.Tuple):
            first: Any = next(iter(space)) if isinstance(space, Mapping) else 0
            return _batch_size(space[first], observation[first])
        shape = np.shape(observation)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise _wrong_observation(space) from error
    if shape == space.shape:
        return None
    if shape[1:] != space.shape:
        raise UserError(f"The policy takes observations of shape {space.shape}, not {shape}.")
    return shape[0]


def _wrong_observation(space: gym_spaces.Space) -> UserError:
    return UserError(f"That is not an observation from {space}. Pass one, without its info.")
