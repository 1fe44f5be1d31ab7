"""A sum tree, for sampling in proportion to priorities that keep changing."""

import numpy as np

from rl_platform.core.jit import compiled


class SumTree:
    """Node 1 is the root, and node i holds the sum of nodes 2i and 2i + 1."""

    def __init__(self, size: int) -> None:
        first_leaf = 1 << (size - 1).bit_length()  # padded, so that leaves are in order
        self._nodes = np.zeros(2 * first_leaf)
        self.weights = self._nodes[first_leaf : first_leaf + size]

    @property
    def total(self) -> float:
        return self._nodes[1]

    def set(self, indices: np.ndarray, weights: np.ndarray) -> None:
        _set(self._nodes, indices, weights.astype(np.float64))

    def spread(self, offsets: np.ndarray) -> np.ndarray:
        """Stratified sampling by priority: an index for each of `offsets`, which lie in [0, 1)."""
        return _spread(self._nodes, offsets)


@compiled
def _set(nodes: np.ndarray, indices: np.ndarray, weights: np.ndarray) -> None:
    changed = indices + len(nodes) // 2
    for i, node in enumerate(changed):
        nodes[node] = weights[i]
    # A level at a time, so that memory reads overlap. Sums are made afresh, so no error builds up.
    while len(changed) and changed[0] > 1:
        for i in range(len(changed)):
            node = changed[i] = changed[i] >> 1
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]


@compiled
def _find(nodes: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """For each mass, the first index at which the running sum of weights passes it."""
    first_leaf = len(nodes) // 2
    found, left_over = np.ones(len(masses), np.int64), masses.copy()
    while len(found) and found[0] < first_leaf:
        for i in range(len(found)):
            left = 2 * found[i]
            # Rounding may leave a mass past the last weight; it must not reach an empty leaf.
            go_right = (left_over[i] >= nodes[left]) & (nodes[left + 1] > 0)
            left_over[i] -= go_right * nodes[left]
            found[i] = left + go_right
    return found - first_leaf


@compiled
def _spread(nodes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    masses = np.empty(len(offsets))
    for stratum, offset in enumerate(offsets):
        masses[stratum] = (stratum + offset) * nodes[1] / len(offsets)
    return _find(nodes, masses)
