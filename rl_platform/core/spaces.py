"""Gymnasium's spaces as plain arrays, converted once, at the edge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from rl_platform.core.errors import UserError

MAX_OBSERVATION_SIZE = 1_000_000


@dataclass(frozen=True)
class Spaces:
    """What each agent sees and does. Agents that differ are padded to the largest.

    As arrays, an observation keeps a Box's shape and is otherwise flat, with one-hot choices.
    An action is a row of numbers: choices counted from 0, or a Box's values.
    """

    observations: tuple[Space, ...]
    actions: tuple[Space, ...]
    has_masks: bool = False
    names: tuple[str | int, ...] | None = None  # of the agents; None for a lone one

    def __post_init__(self) -> None:
        for space in self.observations + self.actions:
            space_to_data(space)  # refuses what we can't represent
        for space in self.actions:
            if not isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
                raise UserError(
                    f"env: {type(space).__name__} actions are not supported. "
                    "Wrap the environment to take a Box, Discrete or MultiDiscrete action."
                )
        if len({isinstance(space, Box) for space in self.actions}) > 1:
            raise UserError("env: some agents act in a Box and some don't. Give all one kind.")
        if (size := np.prod(self.observation_shape)) > MAX_OBSERVATION_SIZE:
            raise UserError(
                f"env: an observation has {size:,} values, and the limit is "
                f"{MAX_OBSERVATION_SIZE:,}. Shrink it with a wrapper."
            )

    @property
    def agents(self) -> int:
        return len(self.observations)

    @cached_property
    def _same_box(self) -> bool:
        first = self.observations[0]
        return all(isinstance(s, Box) and s.shape == first.shape for s in self.observations)

    @cached_property
    def observation_shape(self) -> tuple[int, ...]:
        if self._same_box:
            return self.observations[0].shape or (1,)
        return (max(map(spaces.flatdim, self.observations)),)

    @cached_property
    def observation_dtype(self) -> type:
        """Bytes stay bytes, so that images take a quarter of the room."""
        are_bytes = self._same_box and all(s.dtype == np.uint8 for s in self.observations)
        return np.uint8 if are_bytes else np.float32

    @property
    def continuous(self) -> bool:
        return isinstance(self.actions[0], Box)

    @cached_property
    def action_size(self) -> int:
        return max(int(np.prod(space.shape or ())) for space in self.actions)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest continuous action, each `[agent, dimension]`."""
        low, high = np.zeros((2, self.agents, self.action_size), np.float32)
        for agent, space in enumerate(self.actions):
            assert isinstance(space, Box)
            low[agent, : space.low.size] = space.low.ravel()
            high[agent, : space.high.size] = space.high.ravel()
        return low, high

    @cached_property
    def _own_choices(self) -> np.ndarray:
        counts = np.ones((self.agents, self.action_size), np.int64)
        for agent, space in enumerate(self.actions):
            own = _choice_counts(space)
            counts[agent, : own.size] = own
        return counts

    @cached_property
    def choices(self) -> tuple[int, ...]:
        """How many options each part of a discrete action has."""
        return () if self.continuous else tuple(self._own_choices.max(axis=0).tolist())

    @cached_property
    def full_mask(self) -> np.ndarray | None:
        """`[agent, option]`: every option that exists. None if no mask is ever needed."""
        if self.continuous:
            return None
        parts = [np.arange(n) < self._own_choices[:, [i]] for i, n in enumerate(self.choices)]
        exists = np.concatenate(parts, axis=1)
        return exists if self.has_masks or not exists.all() else None

    def fits(self, agent: int, observation: Any) -> bool:
        """In form, whatever its values."""
        space = self.observations[agent]
        try:
            if isinstance(space, Box) and np.ndim(observation) > len(space.shape or (1,)):
                return False
            return np.size(spaces.flatten(space, observation)) == spaces.flatdim(space)  # type: ignore[arg-type]
        except (KeyError, IndexError, TypeError, ValueError):
            return False

    def encode_observation(self, agent: int, observation: Any, out: np.ndarray) -> None:
        if self._same_box:
            out[...] = observation
        else:
            flat = np.asarray(spaces.flatten(self.observations[agent], observation))
            out[: flat.size] = flat

    def encode_mask(self, agent: int, mask: Any, out: np.ndarray) -> None:
        assert self.full_mask is not None
        out[:] = exists = self.full_mask[agent]
        if mask is not None:
            flat = np.hstack(mask) if isinstance(mask, tuple) else np.ravel(mask)
            own_count = _choice_counts(self.actions[agent]).sum()
            if flat.size != own_count:
                raise UserError(
                    f"An action mask has {flat.size} entries, but there are {own_count} options."
                )
            out[np.flatnonzero(exists)[:own_count]] = flat

    def decode_action(self, agent: int, row: np.ndarray) -> Any:
        space: Any = self.actions[agent]
        if isinstance(space, Discrete):
            return int(row[0]) + int(space.start)
        action = row[: int(np.prod(space.shape))].reshape(space.shape)
        if isinstance(space, Box):
            exact = np.rint(action) if space.dtype.kind in "iu" else action  # type: ignore[union-attr]
            # Rounding in float32 can step just outside a float64 bound.
            return np.asarray(np.clip(exact, space.low, space.high), space.dtype)
        return (action + getattr(space, "start", 0)).astype(space.dtype)

    def to_data(self) -> dict[str, Any]:
        return {
            "observations": [space_to_data(space) for space in self.observations],
            "actions": [space_to_data(space) for space in self.actions],
            "has_masks": self.has_masks,
            "names": self.names,
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Spaces":
        return cls(
            tuple(map(space_from_data, data["observations"])),
            tuple(map(space_from_data, data["actions"])),
            data["has_masks"],
            data["names"] and tuple(data["names"]),
        )


def best_of_each_part(scores: np.ndarray, choices: Sequence[int]) -> np.ndarray:
    """The discrete action, from scores for the options of all its parts side by side."""
    if len(choices) == 1:
        return scores.argmax(-1, keepdims=True)
    parts = np.split(scores, np.cumsum(choices)[:-1], axis=-1)
    return np.stack([part.argmax(-1) for part in parts], axis=-1)


def find_mask(observation: Any, info: Mapping[str, Any]) -> Any:
    """The action mask, from either place where environments customarily put it."""
    if isinstance(observation, dict) and "action_mask" in observation:
        return observation["action_mask"]
    return info.get("action_mask")


def _choice_counts(space: Any) -> np.ndarray:
    if isinstance(space, MultiBinary):
        return np.full(space.shape, 2).ravel()
    return np.ravel(space.n if isinstance(space, Discrete) else space.nvec)


def space_to_data(space: Space) -> dict[str, Any]:
    match space:
        case Box():
            low, high = (
                bound.flat[0].item() if np.unique(bound).size == 1 else bound.tolist()
                for bound in (space.low, space.high)
            )
            shape, dtype = space.shape, str(space.dtype)
            return {"kind": "Box", "low": low, "high": high, "shape": shape, "dtype": dtype}
        case Discrete():
            return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
        case MultiDiscrete():
            counts, start, dtype = space.nvec.tolist(), space.start.tolist(), str(space.dtype)
            return {"kind": "MultiDiscrete", "nvec": counts, "start": start, "dtype": dtype}
        case MultiBinary():
            return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Tuple():
            return {"kind": "Tuple", "parts": [space_to_data(part) for part in space]}
        case spaces.Dict():
            return {"kind": "Dict", "parts": [(k, space_to_data(v)) for k, v in space.items()]}
    raise UserError(
        f"env: {type(space).__name__} spaces are not supported. Wrap the environment to use "
        "Box, Discrete, MultiDiscrete, MultiBinary, Dict or Tuple."
    )


def space_from_data(data: Mapping[str, Any]) -> Space:
    match data["kind"]:
        case "Box":
            low, high = (
                np.full(data["shape"], data[end], data["dtype"]) for end in ("low", "high")
            )
            return Box(low, high, dtype=data["dtype"])
        case "Discrete":
            return Discrete(data["n"], start=data["start"])
        case "MultiDiscrete":
            return MultiDiscrete(data["nvec"], data["dtype"], start=data["start"])
        case "MultiBinary":
            return MultiBinary(data["n"])
        case "Tuple":
            return spaces.Tuple(map(space_from_data, data["parts"]))
        case "Dict":
            return spaces.Dict([(key, space_from_data(part)) for key, part in data["parts"]])
    raise ValueError(f"unknown space {data['kind']!r}")
