"""What each column of an exported model's inputs and output stands for."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space, Tuple, flatdim

from rl_platform.core.spaces import Spaces
from rl_platform.core.spaces.data import leaves


def action_order(spaces: Spaces) -> np.ndarray:
    """`[agent, column]`: for each exported column, its index in the policy's action row.

    Columns follow the action space's own order. A smaller action is padded at the end.
    """
    rows = []
    for space in spaces.actions:
        choices, values = itertools.count(), itertools.count(len(spaces.choices))
        own = [next(values if isinstance(part, Box) else choices) for _, part in _entries(space)]
        rows.append(own + [place for place in range(spaces.action_size) if place not in own])
    return np.array(rows)


def column_names(spaces: Spaces) -> dict[str, str]:
    """For the model's metadata, as JSON. With several agents, each value is an object by agent."""

    def by_agent(values: list[Any]) -> str:
        names = spaces.names
        return json.dumps(values[0] if names is None else dict(zip(names, values, strict=True)))

    names = {"action_columns": by_agent([_action_columns(space) for space in spaces.actions])}
    if is_composite(*spaces.observations):
        names["observation_columns"] = by_agent(list(map(_column_ranges, spaces.observations)))
    if spaces.full_mask is not None:
        masks = [_mask_columns(spaces, agent) for agent in range(spaces.agents)]
        names["mask_columns"] = by_agent(masks)
    if spaces.names is not None:
        names["agents"] = json.dumps(spaces.names)
    return names


def is_composite(*spaces: Space) -> bool:
    return any(isinstance(space, Dict | Tuple) for space in spaces)


def _entries(space: Space) -> Iterator[tuple[str, Space]]:
    """Each number of an action: its name, and its part of the space."""
    for path, part in leaves(space):
        size = int(np.prod(part.shape))
        for index in range(size):
            yield _name(path) + f"[{index}]" * (size > 1), part


def _action_columns(space: Space) -> list[str]:
    return [name for name, _ in _entries(space)]


def _mask_columns(spaces: Spaces, agent: int) -> list[str | None]:
    """`name=value` for each option, and None where another agent has more options."""
    layout = spaces.layouts[agent]
    columns: list[str | None] = []
    names = [name for name, part in _entries(layout.space) if not isinstance(part, Box)]
    for name, start, count, widest in zip(
        names, layout.starts, layout.counts, spaces.choices, strict=False
    ):
        columns += [
            f"{name}={start + option}" if option < count else None for option in range(widest)
        ]
    return columns + [None] * (sum(spaces.choices) - len(columns))


def _column_ranges(space: Space) -> dict[str, list[int]]:
    """Each part's first column, and the one after its last."""
    ranges, start = {}, 0
    for path, part in leaves(space):
        ranges[_name(path) if path else "observation"] = [start, start := start + flatdim(part)]
    return ranges


def _name(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path)) or "action"
