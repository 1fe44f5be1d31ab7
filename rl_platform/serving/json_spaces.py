"""Values of Gymnasium's spaces as JSON: read strictly, and described as JSON Schema."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, MultiBinary, Space

from rl_platform.core.errors import UserError
from rl_platform.core.spaces.action_layout import ActionLayout
from rl_platform.core.spaces.conformance import integer_range
from rl_platform.core.spaces.masks import masked_parts

_LARGEST = float(np.finfo(np.float32).max)


def from_json(space: Any, value: Any, field: str) -> Any:
    """Parse a value of this space. A float Box's bounds aren't enforced, as in training."""
    if isinstance(space, spaces.Dict):
        keys = {str(key): key for key in space}
        if not isinstance(value, dict) or value.keys() != keys.keys():
            raise UserError(f"{field}: should be an object with the keys {list(keys)}.")
        return {key: from_json(space[key], value[k], f"{field}.{k}") for k, key in keys.items()}
    if isinstance(space, spaces.Tuple):
        if not isinstance(value, list) or len(value) != len(space):
            raise UserError(f"{field}: should be a list of {len(space)} parts.")
        return tuple(from_json(part, value[n], f"{field}[{n}]") for n, part in enumerate(space))
    array = numbers(value, space.shape, field, are_flags=_holds_flags(space))
    if space.dtype.kind != "f":
        low, high = integer_range(space)
        if ((array < low) | (array > high) | (array != np.rint(array))).any():
            raise UserError(f"{field}: should hold whole numbers that lie in {space}.")
    return array.astype(space.dtype)[()]


def numbers(value: Any, shape: tuple[int, ...], field: str, are_flags: bool = False) -> np.ndarray:
    """Parse an array strictly. NumPy alone would read "1.5" and true as numbers, null as NaN."""
    cells = np.array(value, object)
    if cells.shape != shape:
        raise UserError(f"{field}: should have shape {list(shape)}, not {list(cells.shape)}.")
    kinds = {int, float, bool} if are_flags else {int, float}
    if not kinds.issuperset(map(type, flat := cells.ravel())):
        odd = next(cell for cell in flat if type(cell) not in kinds)
        raise UserError(f"{field}: should hold numbers, not {json.dumps(odd):.40}.")
    try:
        array = cells.astype(np.float64)
    except OverflowError:
        array = np.array(np.inf)
    if not (np.abs(array) <= _LARGEST).all():
        raise UserError(f"{field}: holds NaN, infinity or a number too large for 32 bits.")
    return array


def is_batch(space: Any, value: Any) -> bool:
    """Whether lists are nested deeper than in one value of the space."""
    return _depth(value) > _space_depth(space)


def schema_of(space: Any) -> dict[str, Any]:
    if isinstance(space, Mapping):
        parts = {str(key): schema_of(part) for key, part in space.items()}
        return object_schema(parts, required=list(parts))
    if isinstance(space, spaces.Tuple):
        return array_schema((len(space),), {}) | {"prefixItems": list(map(schema_of, space))}
    if space.dtype.kind == "f":
        return array_schema(space.shape, {"type": "number"}) | {"description": str(space)}
    low, high = integer_range(space)
    kinds = ["integer", "boolean"] if _holds_flags(space) else "integer"
    cell = {"type": kinds, "minimum": int(np.min(low)), "maximum": int(np.max(high))}
    return array_schema(space.shape, cell)


def mask_schema(space: Any) -> dict[str, Any]:
    """A flag for each option, or Gymnasium's own form of mask for this action space."""
    flat = array_schema((ActionLayout(space).counts.sum(),), {"enum": [0, 1, False, True]})
    if isinstance(space, MultiBinary):
        return {"anyOf": [flat, array_schema(space.shape, {"enum": [0, 1, 2]})]}
    parts = {
        str(key): {"anyOf": [mask_schema(part), {"type": "null"}]}
        for key, part in masked_parts(space).items()
    }
    if isinstance(space, spaces.Dict):
        return {"anyOf": [flat, object_schema(parts, required=[])]}
    by_part = array_schema((len(parts),), {}) | {"prefixItems": list(parts.values())}
    return {"anyOf": [flat, by_part]} if parts else flat


def array_schema(shape: tuple[int, ...], cell: dict[str, Any]) -> dict[str, Any]:
    for size in reversed(shape):
        cell = {"type": "array", "items": cell, "minItems": int(size), "maxItems": int(size)}
    return cell


def object_schema(parts: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": parts,
        "required": required,
        "additionalProperties": False,
    }


def _holds_flags(space: Space) -> bool:
    """Whether true and false may stand for 1 and 0, as in a mask inside an observation."""
    if isinstance(space, Box):
        return bool((space.low == 0).all() and (space.high == 1).all())
    return isinstance(space, MultiBinary)


def _depth(value: Any) -> int:
    depth = 0
    while isinstance(value, list) and value:
        depth, value = depth + 1, value[0]
    return depth


def _space_depth(space: Any) -> int:
    if isinstance(space, spaces.Tuple):
        return 1 + _space_depth(space[0])
    return 0 if isinstance(space, Mapping) else len(space.shape)
