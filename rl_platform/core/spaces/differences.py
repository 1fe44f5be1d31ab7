"""Compares spaces by what their values mean to a policy, which equal sizes don't guarantee."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Space, Tuple

from rl_platform.core.spaces.action_layout import flat_bounds


def space_difference(old: Space, new: Space, field: str, bounds: bool = True) -> str | None:
    """The first difference in words, or None. Gymnasium's `==` ignores the order of keys."""
    if isinstance(old, Dict) and isinstance(new, Dict):
        if list(old) != list(new):
            return f"the keys of {field} were {list(old)} and are now {list(new)}"
        keys: Any = list(old)
    elif isinstance(old, Tuple) and isinstance(new, Tuple) and len(old) == len(new):
        keys = range(len(old))
    elif _meaning(old, bounds) == _meaning(new, bounds):
        return None
    else:
        return f"{field} was {old} and is now {new}"
    found = (space_difference(old[key], new[key], f"{field}[{key!r}]", bounds) for key in keys)
    return next(filter(None, found), None)


def _meaning(space: Space, bounds: bool) -> Any:
    """What matters to a policy about a space. Of its dtype, only float, integer or uint8 counts."""
    if isinstance(space, Box):
        is_whole, is_bytes = not np.issubdtype(space.dtype, np.floating), space.dtype == np.uint8
        ends = flat_bounds([space.low, space.high]).tolist() if bounds else None
        return Box, space.shape, is_whole, is_bytes, ends
    if isinstance(space, Discrete):
        return Discrete, space.n, space.start
    if isinstance(space, MultiDiscrete):
        return MultiDiscrete, space.nvec.tolist(), space.start.tolist()
    if isinstance(space, Tuple):
        return Tuple, len(space)
    return (Dict,) if isinstance(space, Dict) else space.shape
