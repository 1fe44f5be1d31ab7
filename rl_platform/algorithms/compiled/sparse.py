"""A matrix product that skips zeros. About half of a ReLU's outputs and gradients are zero."""

from functools import partial
from pathlib import Path

import numpy as np

from rl_platform.algorithms.compiled import vectors
from rl_platform.algorithms.compiled.products import has_one_thread, product
from rl_platform.algorithms.compiled.vectors import SPAN, STRIP, aligned, as_stored, transpose
from rlp_common.jit import compiled

FEWEST_ROWS = 96  # with fewer, copying the other matrix costs more than skipping saves


def sparse_product(sparse: np.ndarray, dense: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`out = sparse @ dense`, in row- or column-major order. Unsuitable shapes go to BLAS."""
    # It is correct on any processor. With AVX2 alone, it gains nothing over BLAS.
    if vectors.HAS_AVX_512 and _suits(sparse, dense, out):
        _multiply(*as_stored(sparse), *as_stored(dense), *as_stored(out))
    elif out.flags.c_contiguous:
        product(sparse, dense, out)
    else:
        product(dense.T, sparse.T, out.T)
    return out


def _suits(sparse: np.ndarray, dense: np.ndarray, out: np.ndarray) -> bool:
    (rows, inner), columns = sparse.shape, dense.shape[1]
    return (
        rows >= FEWEST_ROWS
        and inner % SPAN == columns % STRIP == 0
        and all(each.flags.forc and each.dtype == np.float32 for each in (sparse, dense, out))
        and has_one_thread()
    )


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
        stored, a = a, aligned(a.shape[1], a.shape[0])
        transpose(stored, 0, 0, a)
    sums, tile = aligned(len(a), len(out)) if transposed else out, aligned(SPAN, STRIP)
    for left in range(0, sums.shape[1], STRIP):
        for top in range(0, a.shape[1], SPAN):
            if b_transposed:
                transpose(b, left, top, tile)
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
        transpose(sums, 0, 0, out)
