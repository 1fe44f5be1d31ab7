import itertools

import numpy as np
import pytest

from rl_platform.algorithms.compiled import products, sparse, vectors

SIZES = (1, 7, 32, 64, 250, 256, 4096)
SHAPES = [shape for shape in itertools.product(SIZES, repeat=3) if np.prod(shape) < 2e7]


def whole_numbers(rng, *shape, order=None):
    return np.asarray(rng.integers(-3, 4, shape), np.float32, order=order or rng.choice(["C", "F"]))


@pytest.mark.parametrize("in_blocks", [True, False])
def test_a_product_is_exact_in_any_shape_and_order(in_blocks, monkeypatch):
    monkeypatch.setattr(products, "_blocking_is_faster", lambda: in_blocks)
    rng = np.random.default_rng(0)
    for rows, inner, columns in SHAPES * 2:
        if rows * columns <= 4096 * 256:
            a, b = whole_numbers(rng, rows, inner), whole_numbers(rng, inner, columns)
            out = whole_numbers(rng, rows, columns)
            assert products.product(a, b, out) is out
            assert np.array_equal(out, a @ b), (rows, inner, columns)


@pytest.mark.parametrize("orders", list(itertools.product("CF", repeat=3)), ids="".join)
def test_skipping_zeros_changes_no_product(orders, monkeypatch):
    monkeypatch.setattr(vectors, "ARE_FAST", True)
    monkeypatch.setattr(sparse, "has_one_thread", lambda: True)
    rng = np.random.default_rng(0)
    for rows, inner, columns in itertools.product((5, 96, 131), (64, 100, 192), (3, 128, 256)):
        shapes = (rows, inner), (inner, columns), (rows, columns)
        a, b, out = (whole_numbers(rng, *s, order=o) for s, o in zip(shapes, orders, strict=True))
        a[a < 0] = a[1] = 0
        a[2], a[3, -1] = 1, np.nan
        assert sparse.sparse_product(a, b, out) is out
        np.testing.assert_array_equal(out, a @ b)
