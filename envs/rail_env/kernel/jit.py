"""How the kernel is compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlp_common import jit

# The kernel allocates nothing, so it can skip reference counts, which would dominate its time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}

_PACKAGE = Path(__file__).parent.parent
_SOURCES = (*sorted(_PACKAGE.glob("kernel/*.py")), _PACKAGE / "network.py", _PACKAGE / "track.py")


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return jit.inlined(function, no_cpython_wrapper=True, **_OPTIONS)


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the result on disk."""
    return jit.compiled(function, _SOURCES, nogil=True, **_OPTIONS)
