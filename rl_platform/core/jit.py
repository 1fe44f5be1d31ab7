"""How our loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, cache=True, **OPTIONS)
    except RuntimeError:  # there is nowhere to write the cache
        return numba.njit(function, **OPTIONS)
