import numpy as np
import pytest

from rl_platform.experience.sum_tree import SumTree


@pytest.mark.parametrize("size", [1, 3, 5, 64, 1000])
def test_it_agrees_with_a_running_sum_as_weights_change(size):
    rng, tree, weights = np.random.default_rng(size), SumTree(size), np.zeros(size)
    for _ in range(20):
        changed = rng.permutation(size)[: rng.integers(1, size + 1)]
        weights[changed] = rng.integers(0, 5, len(changed))
        weights[changed[0]] += 1
        tree.set(changed, weights[changed])
        offsets = rng.random(200)
        masses = (np.arange(200) + offsets) * weights.sum() / 200
        assert (tree.spread(offsets) == np.searchsorted(weights.cumsum(), masses, "right")).all()


def test_no_mass_reaches_an_empty_slot():
    tree = SumTree(5)
    tree.set(np.array([1, 2]), np.array([0.1, 0.2]))
    assert tree.spread(np.array([0.0, 2.0, 5.0])).tolist() == [1, 2, 2]


def test_a_spread_takes_one_index_from_each_band():
    tree = SumTree(3)
    tree.set(np.arange(3), np.array([1.0, 2.0, 1.0]))
    assert tree.spread(np.full(4, 0.5)).tolist() == [0, 1, 1, 2]
