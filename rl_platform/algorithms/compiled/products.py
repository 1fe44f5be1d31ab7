"""Matrix products, split into the block sizes at which OpenBLAS is fastest.

With AVX-512 it multiplies small matrices in place. It first copies larger ones into packed panels,
which for a narrow layer costs as much as the arithmetic.
"""

import functools
import math

import numpy as np
from threadpoolctl import threadpool_info

from rl_platform.algorithms.compiled import fixed_point
from rl_platform.core.jit import compiled

AVX_512 = {"SkylakeX", "Cooperlake", "SapphireRapids"}
# What OpenBLAS counts as small. The second limit is for a product of rows with rows.
MOST_TERMS, MOST_OUTPUTS = 1_000_000, 1200
SHORTEST_BLOCK = 8


def product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> np.ndarray:
    (rows, inner), columns = a.shape, b.shape[1]
    terms = rows * inner * columns
    if out.flags.f_contiguous and not out.flags.c_contiguous:
        product(b.T, a.T, out.T)
    elif inner == 1:  # BLAS is slow at outer products
        _outer(a[:, 0], b[0], out)
    elif terms > MOST_TERMS and fixed_point.suits(a, b, out) and has_one_thread():
        fixed_point.multiply(a, b, out)
    elif terms <= MOST_TERMS or not _blocking_is_faster():
        np.matmul(a, b, out=out)
    elif rows * columns <= MOST_OUTPUTS:
        blocks = _blocks(inner, terms)
        np.matmul(_by_columns(a, blocks), _by_rows(b, blocks)).sum(axis=0, out=out)
    elif not b.flags.c_contiguous:
        np.matmul(a, b, out=out)
    elif 2 * rows >= columns:
        blocks = _blocks(rows, terms)
        np.matmul(_by_rows(a, blocks), b, out=_by_rows(out, blocks))
    else:
        blocks = _blocks(columns, terms)
        np.matmul(a, _by_columns(b, blocks), out=_by_columns(out, blocks))
    return out


@functools.cache
def has_one_thread() -> bool:
    """With several threads, products go to BLAS whole so that it can parallelise them."""
    return all(each["num_threads"] == 1 for each in threadpool_info() if each["user_api"] == "blas")


@functools.cache
def _blocking_is_faster() -> bool:
    return has_one_thread() and any(
        each.get("architecture") in AVX_512 for each in threadpool_info()
    )


@functools.cache
def _blocks(length: int, terms: int) -> int:
    """The fewest equal blocks of an axis that OpenBLAS counts as small, or 1 if none do."""
    counts = range(math.ceil(terms / MOST_TERMS), length // SHORTEST_BLOCK + 1)
    return next((count for count in counts if length % (count * SHORTEST_BLOCK) == 0), 1)


def _by_rows(matrix: np.ndarray, blocks: int) -> np.ndarray:
    return matrix.reshape(blocks, -1, matrix.shape[1])


def _by_columns(matrix: np.ndarray, blocks: int) -> np.ndarray:
    return matrix.reshape(len(matrix), blocks, -1).swapaxes(0, 1)


@compiled
def _outer(column: np.ndarray, row: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(column)):
        for k in range(len(row)):
            out[i, k] = column[i] * row[k]
