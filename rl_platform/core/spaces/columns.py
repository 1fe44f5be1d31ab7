"""A value of any space as named numbers, as they would stand in a table."""

from collections.abc import Sequence
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Space, Tuple

from rl_platform.core.spaces.data import leaves


def column_names(space: Space, whole: str) -> list[str]:
    """A name for each number, such as `stock` or `orders[2]`. With no keys, `whole` is used."""
    return [
        (".".join(map(str, path)) or whole) + f"[{index}]" * (_size(part) > 1)
        for path, part in leaves(space)
        for index in range(_size(part))
    ]


def to_columns(space: Space, value: Any) -> np.ndarray:
    parts = [np.ravel(reduce(getitem, path, value)) for path, _ in leaves(space)]
    return np.concatenate(parts, dtype=float)


def from_columns(space: Any, numbers: Sequence[float] | np.ndarray) -> Any:
    """The inverse of `to_columns`. Fractions stay as they are, for the caller to refuse."""
    if not isinstance(space, Dict | Tuple):
        array = np.reshape(numbers, space.shape)
        is_whole = space.dtype.kind != "f" and (array == array.round()).all()
        return (array.astype(np.int64) if is_whole else array)[()]
    parts = dict(space.spaces) if isinstance(space, Dict) else dict(enumerate(space))
    ends = np.cumsum([sum(_size(leaf) for _, leaf in leaves(part)) for part in parts.values()])
    values = map(from_columns, parts.values(), np.split(numbers, ends[:-1]))
    return dict(zip(parts, values, strict=True)) if isinstance(space, Dict) else tuple(values)


def _size(space: Any) -> int:
    return int(np.prod(space.shape))
