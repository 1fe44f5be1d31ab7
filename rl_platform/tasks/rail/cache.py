"""Keeps on disk what takes seconds to compute, and depends only on a scenario and on our code."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np
import platformdirs
import scipy

import rail_env
import rlp_common

Arrays = dict[str, np.ndarray]

MOST_ENTRIES = 2000  # of about 20 KB each. The oldest go first
CHECKSUM_BYTES = 32


def code_digest(*folders: Path) -> str:
    files = [file for folder in folders for file in sorted(folder.rglob("*"))]
    sources = [file.read_bytes() for file in files if file.suffix in (".py", ".json")]
    return hashlib.sha256(b"".join(sources)).hexdigest()


_FOLDERS = (Path(file).parent for file in (rail_env.__file__, rlp_common.__file__, __file__))
_CODE = code_digest(*_FOLDERS), numba.__version__, np.__version__, scipy.__version__


def cached(compute: Callable[[], Arrays], *inputs: str | float) -> Arrays:
    """The result of `compute`, from an earlier call with the same inputs and code if there was one.

    An entry that is damaged, or that another run is still writing, fails its checksum.
    """
    name = hashlib.sha256(repr((_CODE, inputs)).encode()).hexdigest()
    path = platformdirs.user_cache_path("rl-platform") / "rail" / name
    with suppress(OSError):
        saved = path.read_bytes()
        checksum, content = saved[:CHECKSUM_BYTES], saved[CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(content).digest():
            return dict(np.load(io.BytesIO(content), allow_pickle=False))
    arrays, stream = compute(), io.BytesIO()
    np.savez(stream, allow_pickle=False, **arrays)
    with suppress(OSError):  # without a cache, the next call computes it again
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(stream.getvalue()).digest() + stream.getvalue())
        _prune(path.parent)
    return arrays


def _prune(folder: Path) -> None:
    if len(entries := list(folder.iterdir())) > MOST_ENTRIES:
        for entry in sorted(entries, key=lambda each: each.stat().st_mtime)[: len(entries) // 2]:
            entry.unlink(missing_ok=True)
