"""The numba options with which the platform's loops are compiled."""

from collections.abc import Callable
from typing import Any

from rlp_common import jit

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}}


def compiled(function: Callable[..., Any]) -> Any:
    return jit.compiled(function, **OPTIONS)
