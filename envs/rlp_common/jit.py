"""Compile functions with numba, with a disk cache that tolerates damage and write errors."""

import functools
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import caching, serialize


def inlined(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only compiled code calls."""
    return njit(function, forceinline=True, error_model="numpy", **options)


def compiled(function: Callable[..., Any], sources: tuple[Path, ...] = (), **options: Any) -> Any:
    """Compile a function that Python calls, and keep the result on disk where that is possible.

    Numba notices edits only in the function's own file. Name in `sources` the other files whose
    code it calls, and the cache is named after them too.
    """
    if sources:
        function.__qualname__ += f"_{_checksum(sources):08x}"
    dispatcher: Any = njit(function, error_model="numpy", **options)
    with suppress(RuntimeError, OSError):  # neither the package nor the user's cache is writable
        dispatcher._cache = _FaultTolerantCache(function)  # as `cache=True` does with numba's class
    return dispatcher


@functools.cache
def _checksum(sources: tuple[Path, ...]) -> int:
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))


class _ChecksummedResults(caching.CompileResultCacheImpl):
    """Checksums cached machine code, since damaged code would load and then crash or miscompute."""

    def reduce(self, cres: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(cres))
        return zlib.crc32(content), content

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, content = payload
        if zlib.crc32(content) != checksum:
            raise ValueError("The compiled code is damaged.")
        return super().rebuild(target_context, pickle.loads(content))


class _FaultTolerantCache(caching.FunctionCache):
    """Recompiles an entry that can't be loaded, and keeps one that can't be saved in memory."""

    _impl_class: Any = _ChecksummedResults

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # the disk is full, or a damaged index can't be replaced
            super().save_overload(sig, data)
