"""The numba options with which the platform's loops are compiled."""

from collections.abc import Callable
from typing import Any

from rlp_common import jit

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "nsz"}


def compiled(function: Callable[..., Any]) -> Any:
    return jit.compiled(function, fastmath=FAST_MATH)
