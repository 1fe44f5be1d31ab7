"""A matrix product that skips zeros. About half of a ReLU's outputs and gradients are zero."""

from functools import partial
from pathlib import Path

import numpy as np

from rl_platform.algorithms.compiled import vectors
from rl_platform.algorithms.compiled.products import has_one_thread, product
from rl_platform.algorithms.compiled.vectors import SPAN, SQUARE, STRIP
from rlp_common.jit import compiled, inlined

FEWEST_ROWS = 96  # with fewer, copying the other matrix costs more than skipping saves
CACHE_LINE = 64


def sparse_product(sparse: np.ndarray, dense: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`out = sparse @ dense`, in row- or column-major order. Unsuitable shapes go to BLAS."""
    (rows, inner), columns = sparse.shape, dense.shape[1]
    suits = rows >= FEWEST_ROWS and inner % SPAN == columns % STRIP == 0
    suits = suits and all(m.flags.forc and m.dtype == np.float32 for m in (sparse, dense, out))
    if suits and vectors.ARE_FAST and has_one_thread():
        _multiply(*_as_stored(sparse), *_as_stored(dense), *_as_stored(out))
    elif out.flags.c_contiguous:
        product(sparse, dense, out)
    else:
        product(dense.T, sparse.T, out.T)
    return out


def _as_stored(matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """The matrix as a row-major array, and whether that is its transpose."""
    return (matrix, False) if matrix.flags.c_contiguous else (matrix.T, True)


@inlined
def _empty(rows: int, columns: int) -> np.ndarray:
    """An uninitialised matrix aligned to a cache line, so that no vector load spans two."""
    room = np.empty(rows * columns + CACHE_LINE, np.float32)
    start = (CACHE_LINE - np.int64(room.ctypes.data) % CACHE_LINE) // room.itemsize
    return room[start : start + rows * columns].reshape(rows, columns)


@inlined
def _transpose(source: np.ndarray, top: int, left: int, target: np.ndarray) -> None:
    """Fills `target` from the part of `source` that starts at this corner."""
    rows, columns = target.shape
    for i in range(0, rows - SQUARE + 1, SQUARE):
        for k in range(0, columns - SQUARE + 1, SQUARE):
            vectors.transpose_square(source, top + k, left + i, target, i, k)
    for i in range(rows):
        done = columns - columns % SQUARE if i < rows - rows % SQUARE else 0
        for k in range(done, columns):
            target[i, k] = source[top + k, left + i]


@partial(compiled, sources=(Path(vectors.__file__),))
def _multiply(
    a: np.ndarray,
    a_transposed: bool,
    b: np.ndarray,
    b_transposed: bool,
    out: np.ndarray,
    transposed: bool,
) -> None:
    """`out = a @ b`, skipping zeros of `a`, with `b` in tiles that fit the first-level cache."""
    if a_transposed:
        stored, a = a, _empty(a.shape[1], a.shape[0])
        _transpose(stored, 0, 0, a)
    sums, tile = _empty(len(a), len(out)) if transposed else out, _empty(SPAN, STRIP)
    for left in range(0, sums.shape[1], STRIP):
        for top in range(0, a.shape[1], SPAN):
            if b_transposed:
                _transpose(b, left, top, tile)
            else:
                for k in range(SPAN):
                    vectors.store(tile, k, 0, vectors.load(b, top + k, left))
            for row in range(len(a)):
                total = vectors.load(sums, row, left) if top else vectors.zeros()
                bits = vectors.nonzero_bits(a, row, top)
                while bits:
                    k = vectors.trailing_zeros(bits)
                    scale = a[row, np.uint64(top + k)]  # unsigned: no check for a negative index
                    total = vectors.add_scaled(total, scale, vectors.load(tile, k, 0))
                    bits &= bits - 1
                vectors.store(sums, row, left, total)
    if transposed:
        _transpose(sums, 0, 0, out)
