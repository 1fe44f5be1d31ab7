"""Checks that an observation is what its space says, cheaply enough for every step."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple

Check = Callable[[Any], str | None]  # says what is wrong, if anything is


def checker(space: Space, field: str = "observation") -> Check:
    """A function that says what is wrong with a value of this space, or returns None.

    A Box's bounds are not checked: nothing relies on them, and many correct simulators exceed them.
    """
    if isinstance(space, Dict | Tuple):
        return _parts_checker(space, field)
    if isinstance(space, Discrete):
        return _choice_checker(space, field)
    shape, dtype, takes_any_values = space.shape, space.dtype, isinstance(space, Box)
    doubles = np.dtype(float) if np.issubdtype(dtype, np.floating) else dtype

    def check(value: Any) -> str | None:
        is_usual = type(value) is np.ndarray and value.shape == shape and takes_any_values
        if is_usual and (value.dtype is dtype or value.dtype is doubles):
            return None
        fault = _array_fault(space, value)
        return fault and f"{fault} in its {field}, whose space is {space},"

    return check


def _parts_checker(space: Dict | Tuple, field: str) -> Check:
    parts = space.spaces.items() if isinstance(space, Dict) else enumerate(space.spaces)
    checks = {key: checker(part, f"{field}[{key!r}]") for key, part in parts}

    def check(value: Any) -> str | None:
        for key, check_part in checks.items():
            try:
                part = value[key]
            except (KeyError, IndexError, TypeError):
                return f"no {field}[{key!r}]"
            if fault := check_part(part):
                return fault
        return None

    return check


def _choice_checker(space: Discrete, field: str) -> Check:
    choices = range(int(space.start), int(space.start) + int(space.n))

    def check(value: Any) -> str | None:
        number = value.item() if isinstance(value, np.generic) else value
        if isinstance(number, np.ndarray) and number.size == 1:
            number = number.item()
        if isinstance(number, int) and number in choices:
            return None
        return f"{number!r:.40} as its {field}, whose space is {space},"

    return check


def _array_fault(space: Space, value: Any) -> str | None:
    try:
        array = np.asarray(value)
    except ValueError:
        return "rows of unequal length"
    if array.dtype.kind not in "biuf":
        return f"{value!r:.40}"
    shape = space.shape or (1,)
    if array.size != math.prod(shape) or (array.ndim == len(shape) and array.shape != shape):
        return f"shape {array.shape}"
    if array.ndim > len(shape) and isinstance(space, Box):
        return f"shape {array.shape}"
    if np.issubdtype(space.dtype, np.floating):
        return None
    if array.dtype.kind == "f" and np.any(fractional := array != np.round(array)):
        return f"the fraction {array[fractional].flat[0]:g}"
    low, high = integer_range(space)
    outside = (array.ravel() < np.ravel(low)) | (array.ravel() > np.ravel(high))
    return f"the value {array.ravel()[outside][0]:g}" if outside.any() else None


def integer_range(space: Space) -> tuple[Any, Any]:
    """The lowest and highest integer that can be stored in this space without changing."""
    if isinstance(space, Discrete):
        return int(space.start), int(space.start) + int(space.n) - 1
    if isinstance(space, MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, MultiBinary) or space.dtype == bool:
        return 0, 1
    limits = np.iinfo(str(space.dtype))
    return limits.min, limits.max
