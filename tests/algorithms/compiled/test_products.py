import itertools

import numpy as np
import pytest

from rl_platform.algorithms.compiled import products

SIZES = (1, 7, 32, 64, 250, 256, 4096)
SHAPES = [shape for shape in itertools.product(SIZES, repeat=3) if np.prod(shape) < 2e7]


@pytest.mark.parametrize("blocks_pay", [True, False])
def test_a_product_is_exact_in_any_shape_and_order(blocks_pay, monkeypatch):
    monkeypatch.setattr(products, "_blocks_pay", lambda: blocks_pay)
    rng = np.random.default_rng(0)

    def whole_numbers(*shape):
        return np.asarray(rng.integers(-3, 4, shape), np.float32, order=rng.choice(["C", "F"]))

    for rows, inner, columns in SHAPES * 2:
        if rows * columns <= 4096 * 256:
            a, b = whole_numbers(rows, inner), whole_numbers(inner, columns)
            out = whole_numbers(rows, columns)
            assert products.product(a, b, out) is out
            assert np.array_equal(out, a @ b), (rows, inner, columns)
