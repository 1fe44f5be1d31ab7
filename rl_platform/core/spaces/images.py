"""Finds the images in an observation, and packs it so that they can be stored as bytes."""

import math
import operator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Space

from rl_platform.core.spaces.data import leaves

SMALLEST_SIDE = 3


class FrameStack(NamedTuple):
    """An observation that is the last few frames, oldest first."""

    size: int
    zero_padded: bool  # before an episode's first frame come zeros, not copies of it


class Image(NamedTuple):
    start: int  # among the observation's flat values
    shape: tuple[int, ...]  # frames, if they are stacked, and then a frame's own axes
    highest: float  # the upper bound of its space, or 1 if there is none

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    @property
    def channels_last(self) -> bool:
        """Guessed from the shape: the channel axis is the odd one out, or else the shorter end."""
        if len(self.shape) < 3:
            return False
        first, middle, last = self.shape[-3:]
        return first == middle if (first == middle) != (middle == last) else last <= first

    @property
    def sides(self) -> tuple[int, ...]:
        return self.shape[-3:-1] if self.channels_last else self.shape[-2:]


class ImageLayout:
    """An observation as flat values: the uint8 images first, and then all other parts.

    Packed, it is a row of bytes in which each of those other values takes four, as a float32.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        self._parts = sorted(leaves(space), key=lambda part: not _is_byte_image(part[1]))
        self.images: list[Image] = []
        self.size = self.byte_count = 0
        for _, part in self._parts:
            if _is_image(part):
                highest = float(np.maximum(np.abs(part.low * 1.0), part.high).max())
                self.images.append(Image(self.size, part.shape, highest if highest < 1e6 else 1))
            self.size += spaces.flatdim(part)
            self.byte_count = self.size if _is_byte_image(part) else self.byte_count
        self.packed_size = self.byte_count + 4 * (self.size - self.byte_count)

    def flat_order(self) -> np.ndarray:
        """For each value of this layout, its index in what Gymnasium's `flatten` gives."""
        in_bytes = [
            np.full(spaces.flatdim(part), _is_byte_image(part)) for _, part in leaves(self._space)
        ]
        return np.argsort(~np.concatenate(in_bytes), kind="stable")

    def pack(self, observation: Any) -> np.ndarray:
        rows = []
        for path, part in self._parts:
            value = reduce(operator.getitem, path, observation)
            dtype = np.uint8 if _is_byte_image(part) else np.float32
            rows.append(np.asarray(spaces.flatten(part, value), dtype).view(np.uint8))
        return np.concatenate(rows)

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        others = np.ascontiguousarray(packed[..., self.byte_count :]).view(np.float32)
        return np.concatenate([packed[..., : self.byte_count], others], -1, dtype=np.float32)


def _is_image(space: Space) -> bool:
    if not (isinstance(space, Box) and 2 <= len(space.shape) <= 4):
        return False
    return min(Image(0, space.shape, 1).sides) >= SMALLEST_SIDE


def _is_byte_image(space: Space) -> bool:
    return _is_image(space) and space.dtype in (np.uint8, np.bool_)
