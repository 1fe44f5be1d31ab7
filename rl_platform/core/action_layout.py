"""An action of any space as a row of numbers: its choices, and then its Boxes' values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, Space

from rl_platform.core.space_data import leaves

BOUNDLESS = 1e18  # the largest float or integer is how many environments write "no bound"


class ActionLayout:
    def __init__(self, space: Space) -> None:
        self.space, parts = space, [part for _, part in leaves(space)]
        boxes = [part for part in parts if isinstance(part, Box)]
        discrete = [part for part in parts if not isinstance(part, Box)]
        self.counts = _joined([_choice_counts(part) for part in discrete], np.int64)
        self.starts = _joined([_starts(part) for part in discrete], np.int64)
        self.low = flat_bounds([box.low for box in boxes])
        self.high = flat_bounds([box.high for box in boxes])
        self.whole = _joined([np.full(b.shape, b.dtype.kind in "iu") for b in boxes], bool)  # type: ignore[union-attr]
        self._start = int(space.start) if isinstance(space, Discrete) else None

    def decode(self, row: np.ndarray, first_value: int) -> Any:
        """`first_value` is where the Boxes' values begin, after any padding of the choices."""
        if self._start is not None:
            return int(row[0]) + self._start
        if isinstance(self.space, Box):
            return _in_box(self.space, row[: self.low.size])
        choices = row[: self.counts.size].astype(np.int64) + self.starts
        return _assembled(self.space, iter(choices), iter(row[first_value:]))


def _assembled(space: Any, choices: Iterator[Any], values: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _assembled(part, choices, values) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_assembled(part, choices, values) for part in space)
    if isinstance(space, Discrete):
        return int(next(choices))
    if isinstance(space, Box):
        return _in_box(space, np.fromiter(values, np.float32, space.low.size))
    return np.fromiter(choices, space.dtype, int(np.prod(space.shape))).reshape(space.shape)


def _in_box(space: Any, values: np.ndarray) -> np.ndarray:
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
    end = _joined(ends, np.float64)
    return np.where(np.abs(end) >= BOUNDLESS, np.copysign(np.inf, end), end).astype(np.float32)


def _joined(arrays: list[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *(array.astype(dtype).ravel() for array in arrays)])
