"""A matrix product in 16-bit fixed point. Most x86 processors do it faster than one in floats.

Each row of the left matrix and each column of the right is scaled to a length of 32,000 and
rounded. So every value fits 16 bits, and by the Cauchy-Schwarz inequality every sum fits 32. The
error is about 0.02% of a typical result, which is a tenth of what bfloat16 would give.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path

import numpy as np

from rl_platform.algorithms.compiled import vectors
from rl_platform.algorithms.compiled.vectors import TILE_COLUMNS, TILE_ROWS, aligned, as_stored
from rl_platform.core.jit import FAST_MATH
from rlp_common.jit import compiled, inlined

FLOAT = np.dtype(np.float32)
LINE = vectors.CACHE_LINE // FLOAT.itemsize
LENGTH = np.float32(32_000)
LEAST_SQUARE = np.float32(1e-30)  # added to a squared length, which may have underflowed
ROUNDER = np.float32(1.5 * 2**23)  # adding it leaves the nearest integer in a float's lowest bits
DEPTH = 256  # terms that share a scale. More would lose precision, and leave the fastest cache
SHORTEST_SIDE, WIDE = 64, 128  # for a smaller product, rounding costs what it saves
NO_FASTER = {"haswell", "broadwell", "znver1", "znver2"}  # with one integer multiplier, not two
IS_FASTER = vectors.HAS_AVX2 and vectors.PROCESSOR not in NO_FASTER
if vectors.HAS_AVX_512:  # its floats are as fast, unless one instruction multiplies and adds
    IS_FASTER = vectors.HAS_VNNI

vectorised = partial(inlined, fastmath=FAST_MATH)
_is_allowed = ContextVar("rounding", default=False)


@contextmanager
def rounded_products() -> Iterator[None]:
    """Let wide products inside this block be rounded. Only learning does, so acting is exact."""
    token = _is_allowed.set(IS_FASTER)
    try:
        yield
    finally:
        _is_allowed.reset(token)


def suits(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> bool:
    (rows, inner), columns = a.shape, b.shape[1]
    shortest, middle, _ = sorted((rows, inner, columns))
    return (
        _is_allowed.get()
        and shortest >= SHORTEST_SIDE
        and middle >= WIDE
        and inner % 2 == columns % TILE_COLUMNS == 0
        and a.flags.forc
        and b.flags.forc
        and out.flags.c_contiguous
        and a.dtype == b.dtype == out.dtype == FLOAT
    )


def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """`out = a @ b`, for matrices that it `suits`."""
    _multiply(*as_stored(a), *as_stored(b), out)


@vectorised
def _rounded(value: np.float32) -> np.uint32:
    """The nearest integer, in the low 16 bits."""
    return np.float32(value + ROUNDER).view(np.uint32)


@vectorised
def _pairs_by_columns(stored: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """Round the columns of `stored[start:stop]`. Returns `[pair of terms, column]`, and units."""
    count = stored.shape[1]
    units, scales = np.full(count, LEAST_SQUARE), np.empty(count, np.float32)
    for k in range(start, stop, 2):
        low, high = stored[k], stored[k + 1]
        for i in range(count):
            units[i] += low[i] * low[i] + high[i] * high[i]
    for i in range(count):
        units[i] = np.sqrt(units[i]) / LENGTH
        scales[i] = np.float32(1) / units[i]
    pairs = _padded((stop - start) // 2, count)
    for k in range(len(pairs)):
        low, high, both = stored[start + 2 * k], stored[start + 2 * k + 1], pairs[k]
        for i in range(count):
            both[i] = _rounded(low[i] * scales[i]) & 0xFFFF | _rounded(high[i] * scales[i]) << 16
    return pairs, units


@vectorised
def _pairs_by_rows(stored: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """Round the rows of `stored[:, start:stop]`. Returns `[row, pair of terms]`, and units."""
    pairs, units = _padded(len(stored), (stop - start) // 2), np.empty(len(stored), np.float32)
    halves = pairs.view(np.uint16)
    for row in range(len(stored)):
        values, rounded, square = stored[row, start:stop], halves[row], LEAST_SQUARE
        for k in range(len(values)):
            square += values[k] * values[k]
        units[row] = np.sqrt(square) / LENGTH
        scale = np.float32(1) / units[row]
        for k in range(len(values)):
            rounded[k] = _rounded(values[k] * scale)
    return pairs, units


@inlined
def _padded(rows: int, columns: int) -> np.ndarray:
    """Rows of an odd number of cache lines, so that a column is spread over the whole cache."""
    return aligned(rows, (-(-columns // LINE) | 1) * LINE).view(np.uint32)


@partial(compiled, sources=(Path(vectors.__file__),), fastmath=FAST_MATH)
def _multiply(
    a: np.ndarray, a_transposed: bool, b: np.ndarray, b_transposed: bool, out: np.ndarray
) -> None:
    (rows, columns), inner = out.shape, len(a) if a_transposed else a.shape[1]
    for start in range(0, inner, DEPTH):
        stop = min(start + DEPTH, inner)
        depth = (stop - start) // 2
        if a_transposed:
            by_term, row_units = _pairs_by_columns(a, start, stop)
            left = by_term.T[:rows]
        else:
            by_row, row_units = _pairs_by_rows(a, start, stop)
            left = by_row[:, :depth]
        if b_transposed:
            by_column, column_units = _pairs_by_rows(b, start, stop)
            right = _padded(depth, columns)
            vectors.transpose(by_column, right[:, :columns])
        else:
            right, column_units = _pairs_by_columns(b, start, stop)
        units = row_units, column_units
        for column in range(0, columns, TILE_COLUMNS):
            for row in range(0, rows, TILE_ROWS):
                vectors.integer_tile(left, right, units, out, (row, column), start > 0)
