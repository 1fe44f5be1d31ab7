"""How the kernel is compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# The kernel allocates nothing, so it can skip reference counts, which would dominate its time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_PACKAGE = Path(__file__).parent.parent
_SOURCES = [*sorted(_PACKAGE.glob("kernel/*.py")), _PACKAGE / "network.py"]
_CHECKSUM = zlib.crc32(b"".join(source.read_bytes() for source in _SOURCES))


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return njit(function, forceinline=True, **_OPTIONS)


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the result on disk."""
    # Numba notices edits only in the function's own file, so the cache is named after all of them.
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    try:
        return njit(function, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return njit(function, nogil=True, **_OPTIONS)
