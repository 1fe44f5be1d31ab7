"""How the loops over districts are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code in the same file calls."""
    return njit(function, forceinline=True, error_model="numpy")


def compiled(function: Callable[..., Any]) -> Any:
    """Numba keeps the result beside the source, or else in the user's cache folder."""
    try:
        return njit(function, cache=True, error_model="numpy")
    except RuntimeError:  # neither can be written, so compile in every process
        return njit(function, error_model="numpy")
