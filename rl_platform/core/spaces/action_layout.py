"""Converts an action of any space from a flat row: discrete choices first, then Box values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, Space

from rl_platform.core.spaces.data import leaves

UNBOUNDED_FROM = 1e18  # many environments write "no bound" as the largest float or integer


class ActionLayout:
    """The option counts and offsets of an action's discrete parts, and its Boxes' bounds."""

    def __init__(self, space: Space) -> None:
        self.space, parts = space, [part for _, part in leaves(space)]
        boxes = [part for part in parts if isinstance(part, Box)]
        discrete = [part for part in parts if not isinstance(part, Box)]
        self.counts = _concatenate([_choice_counts(part) for part in discrete], np.int64)
        self.starts = _concatenate([_starts(part) for part in discrete], np.int64)
        self.low = flat_bounds([box.low for box in boxes])
        self.high = flat_bounds([box.high for box in boxes])
        # Which Box values are integers.
        self.whole = _concatenate([np.full(b.shape, b.dtype.kind in "iu") for b in boxes], bool)  # type: ignore[union-attr]
        self._start = int(space.start) if isinstance(space, Discrete) else None

    def decode(self, row: np.ndarray, first_value: int) -> Any:
        """The action as its space has it. `first_value` is the index of the first Box value."""
        if self._start is not None:
            return int(row[0]) + self._start
        if isinstance(self.space, Box):
            return _clip_to_box(self.space, row[: self.low.size])
        choices = row[: self.counts.size].astype(np.int64) + self.starts
        return _unflatten(self.space, iter(choices), iter(row[first_value:]))


def _unflatten(space: Any, choices: Iterator[Any], values: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _unflatten(part, choices, values) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_unflatten(part, choices, values) for part in space)
    if isinstance(space, Discrete):
        return int(next(choices))
    if isinstance(space, Box):
        return _clip_to_box(space, np.fromiter(values, np.float32, space.low.size))
    return np.fromiter(choices, space.dtype, int(np.prod(space.shape))).reshape(space.shape)


def _clip_to_box(space: Any, values: np.ndarray) -> np.ndarray:
    values = values.reshape(space.shape)
    exact = np.rint(values) if space.dtype.kind in "iu" else values
    # Rounding in float32 can step just outside a float64 bound.
    return np.asarray(np.minimum(np.maximum(exact, space.low), space.high), space.dtype)


def _choice_counts(space: Any) -> np.ndarray:
    if isinstance(space, MultiBinary):
        return np.full(space.shape, 2)
    return np.asarray(space.n if isinstance(space, Discrete) else space.nvec)


def _starts(space: Any) -> np.ndarray:
    return np.broadcast_to(getattr(space, "start", 0), space.shape)


def flat_bounds(ends: list[np.ndarray]) -> np.ndarray:
    """Boxes' bounds as one float32 row, with infinity for those that stand for no bound."""
    end = _concatenate(ends, np.float64)
    return np.where(np.abs(end) >= UNBOUNDED_FROM, np.copysign(np.inf, end), end).astype(np.float32)


def _concatenate(arrays: list[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *(array.astype(dtype).ravel() for array in arrays)])
