import itertools

import numpy as np
import pytest

from rl_platform.algorithms.compiled import fixed_point, products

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


@pytest.fixture
def rounding(monkeypatch):
    monkeypatch.setattr(fixed_point, "IS_FASTER", True)
    monkeypatch.setattr(products, "has_one_thread", lambda: True)
    with fixed_point.rounded_products():
        yield


@pytest.mark.parametrize("orders", list(itertools.product("CF", repeat=2)), ids="".join)
@pytest.mark.parametrize("shape", [(256, 256, 64), (131, 130, 192), (128, 600, 128)], ids=str)
def test_a_rounded_product_is_close_whatever_each_row_and_columns_size(orders, shape, rounding):
    rng, (rows, inner, columns) = np.random.default_rng(0), shape
    row_sizes, column_sizes = (10 ** rng.uniform(-9, 6, n) for n in [(rows, 1), columns])
    a = np.asarray(rng.normal(size=(rows, inner)) * row_sizes, np.float32, order=orders[0])
    b = np.asarray(rng.normal(size=(inner, columns)) * column_sizes, np.float32, order=orders[1])
    room = np.full((rows + 1, columns), 7, np.float32)
    error = (products.product(a, b, room[:-1]) - a.astype(float) @ b) / row_sizes / column_sizes
    assert 1e-5 < error.std() / np.sqrt(inner) < 2.5e-4
    assert np.abs(error).max() / np.sqrt(inner) < 1.5e-3
    assert (room[-1] == 7).all()


def test_a_rounded_product_never_overflows_and_keeps_zeros_and_nan(rounding):
    a = np.ones((128, 256), np.float32)
    a[1], a[2], a[3], a[4, 5], a[5, 6] = -1, 0, np.eye(256)[9], np.nan, np.inf
    with np.errstate(invalid="ignore"):
        out, expected = products.product(a, a.T, np.empty((128, 128), np.float32)), a @ a.T
    finite = np.isfinite(expected)
    assert np.array_equal(np.isfinite(out), finite)
    assert out[finite] == pytest.approx(expected[finite], rel=1e-4, abs=0)
