"""Converts Gymnasium spaces to JSON-compatible data and back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from rl_platform.core.errors import UserError


def leaves(space: Space, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """The simple spaces within Dicts and Tuples, each with the keys that lead to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, Mapping) else enumerate(space):
            yield from leaves(part, (*path, key))
    else:
        yield path, space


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
