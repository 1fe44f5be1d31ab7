"""How the kernel is compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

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


def _store(typing: Any, row: Any, values: Any) -> Any:
    """`row[: len(values)] = values` for a tuple, unrolled: numba's own loop branches."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(row)(context, builder, arguments[0]).data
        for column, value in enumerate(cgutils.unpack_tuple(builder, arguments[1])):
            value = context.cast(builder, value, values[column], row.dtype)
            builder.store(value, builder.gep(data, [cgutils.intp_t(column)]))

    return (types.void(row, values), generate) if row.layout == "C" else None


store: Any = intrinsic(_store)
