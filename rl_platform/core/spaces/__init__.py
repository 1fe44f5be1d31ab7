"""The agents' observation and action spaces, and their encoding as fixed-size arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space

from rl_platform.core.errors import UserError
from rl_platform.core.spaces.action_layout import ActionLayout
from rl_platform.core.spaces.data import space_from_data, space_to_data
from rl_platform.core.spaces.differences import space_difference
from rl_platform.core.spaces.images import FrameStack, ImageLayout
from rl_platform.core.spaces.masks import MaskReader

MAX_OBSERVATION_SIZE = 1_000_000


@dataclass(frozen=True)
class Spaces:
    """Each agent's observation and action space. Smaller spaces are padded to the largest.

    As arrays, an observation keeps a Box's shape and is otherwise flat, with discrete parts one-
    hot. An action is a row of numbers: its discrete choices, counted from 0, and then its Boxes'
    values.
    """

    observations: tuple[Space, ...]
    actions: tuple[Space, ...]
    has_masks: bool = False
    names: tuple[str | int, ...] | None = None  # of the agents; None for a single-agent environment
    has_images: bool = False  # they are for a convolutional network, and stay bytes
    frame_stack: FrameStack | None = None

    def __post_init__(self) -> None:
        for space in self.observations + self.actions:
            space_to_data(space)  # refuses what we can't represent
        if len({(bool(each.counts.size), bool(each.low.size)) for each in self.layouts}) > 1:
            raise UserError("env: some agents act in a Box and some don't. Give all one kind.")
        if self.has_images and any(each != self.observations[0] for each in self.observations):
            raise UserError("network.kind: a cnn needs all agents to see the same space.")
        if (size := np.prod(self.observation_shape)) > MAX_OBSERVATION_SIZE:
            raise UserError(
                f"env: an observation has {size:,} values, and the limit is "
                f"{MAX_OBSERVATION_SIZE:,}. Shrink it with a wrapper."
            )

    @property
    def agents(self) -> int:
        return len(self.observations)

    @cached_property
    def image_layout(self) -> ImageLayout | None:
        return ImageLayout(self.observations[0]) if self.has_images else None

    @cached_property
    def packing(self) -> ImageLayout | None:
        """The byte layout, if uint8 images share an observation with other parts."""
        layout = self.image_layout
        return layout if layout and layout.byte_count and not self._same_box else None

    @cached_property
    def _same_box(self) -> bool:
        first = self.observations[0]
        return all(isinstance(s, Box) and s.shape == first.shape for s in self.observations)

    @cached_property
    def observation_shape(self) -> tuple[int, ...]:
        if self._same_box:
            return self.observations[0].shape or (1,)
        if self.packing:
            return (self.packing.packed_size,)
        return (max(map(spaces.flatdim, self.observations)),)

    @cached_property
    def observation_dtype(self) -> type:
        """uint8 observations stay uint8, which takes a quarter of the memory of float32."""
        are_bytes = self._same_box and all(s.dtype == np.uint8 for s in self.observations)
        has_bytes = self.image_layout and self.image_layout.byte_count
        return np.uint8 if are_bytes or has_bytes else np.float32

    @cached_property
    def layouts(self) -> list[ActionLayout]:
        return [ActionLayout(space) for space in self.actions]

    @property
    def continuous(self) -> bool:
        """Whether the action has no discrete part."""
        return not self.choices

    @cached_property
    def box_size(self) -> int:
        return max(layout.low.size for layout in self.layouts)

    @cached_property
    def action_size(self) -> int:
        return len(self.choices) + self.box_size

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest continuous values, each `[agent, dimension]`."""
        low = padded([layout.low for layout in self.layouts])
        return low, padded([layout.high for layout in self.layouts])

    @cached_property
    def _own_choices(self) -> np.ndarray:
        return padded([layout.counts for layout in self.layouts], fill=1)

    @cached_property
    def choices(self) -> tuple[int, ...]:
        """How many options each discrete part of the action has."""
        return tuple(self._own_choices.max(axis=0).tolist())

    @property
    def has_rows(self) -> bool:
        """Whether the observation has a row for each option of the action, as a scorer needs."""
        shape = self.observation_shape
        return len(shape) == 2 and self.choices == shape[:1] and not self.box_size

    @cached_property
    def first_options(self) -> np.ndarray:
        """Where each discrete part's options begin in a mask."""
        return np.cumsum((0, *self.choices))[:-1]

    @cached_property
    def full_mask(self) -> np.ndarray | None:
        """`[agent, option]`: true for each option that isn't padding. None if nothing is masked."""
        if self.continuous:
            return None
        parts = [np.arange(n) < self._own_choices[:, [i]] for i, n in enumerate(self.choices)]
        exists = np.concatenate(parts, axis=1)
        return exists if self.has_masks or not exists.all() else None

    @cached_property
    def mask_readers(self) -> list[MaskReader]:
        return [MaskReader(space) for space in self.actions]

    def difference(
        self, new: "Spaces", observation_bounds: bool = True, any_agents: bool = False
    ) -> str | None:
        """Why a policy for these spaces would misread `new`, in words. None if it wouldn't.

        With `any_agents`, the agents may be others, and a new one must be like the first of these.
        """
        if self.names != new.names and not (any_agents and self.names and new.names):
            old, now = (list(each.names) if each.names else "a single one" for each in (self, new))
            return f"the agents were {old!s:.200} and are now {now!s:.200}"
        old_agents = {name: agent for agent, name in enumerate(self.names or ())}
        for agent, name in enumerate(new.names or [None]):
            same, whose = old_agents.get(name, 0), "the" if name is None else f"{name}'s"  # type: ignore[arg-type]
            seen = self.observations[same], new.observations[agent]
            if found := space_difference(*seen, f"{whose} observation", observation_bounds):
                return found
            if found := space_difference(self.actions[same], new.actions[agent], f"{whose} action"):
                return found
        if self.choices and self.has_masks != new.has_masks:
            return f"the actions {'no longer' if self.has_masks else 'now'} have masks"
        return None

    def encode_observation(self, agent: int, observation: Any, out: np.ndarray) -> None:
        if self._same_box:
            out[...] = observation
        elif self.packing:
            out[:] = self.packing.pack(observation)
        else:
            flat = np.asarray(spaces.flatten(self.observations[agent], observation))
            out[: flat.size] = flat

    def unpacked(self, observation: np.ndarray) -> np.ndarray:
        return self.packing.unpack(observation) if self.packing else observation

    def encode_mask(self, agent: int, mask: Any, out: np.ndarray) -> None:
        assert self.full_mask is not None
        out[:] = exists = self.full_mask[agent]
        if mask is not None:
            flags = self.mask_readers[agent].read(mask)
            own = slice(None) if flags.size == out.size else np.flatnonzero(exists)[: flags.size]
            out[own] = flags

    def decode_action(self, agent: int, row: np.ndarray) -> Any:
        return self.layouts[agent].decode(row, len(self.choices))

    def to_data(self) -> dict[str, Any]:
        return {
            "observations": [space_to_data(space) for space in self.observations],
            "actions": [space_to_data(space) for space in self.actions],
            "has_masks": self.has_masks,
            "names": self.names,
            "has_images": self.has_images,
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Spaces":
        return cls(
            tuple(map(space_from_data, data["observations"])),
            tuple(map(space_from_data, data["actions"])),
            data["has_masks"],
            data["names"] and tuple(data["names"]),
            data.get("has_images", False),
        )


def padded(rows: Sequence[np.ndarray], fill: int = 0) -> np.ndarray:
    size = max(map(len, rows))
    return np.stack([np.pad(row, (0, size - len(row)), constant_values=fill) for row in rows])
