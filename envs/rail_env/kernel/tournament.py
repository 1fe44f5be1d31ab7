"""A tournament tree that finds the earliest train event quickly, for single-track simulation.

Node 1 is the root, and node `n` has the children `2n` and `2n + 1`. The later half of the nodes
are the trains. Each node holds the earliest event below it, and a tie goes to the lowest train.
"""

import numpy as np

from rail_env.kernel.jit import inlined

ROOT = 1


@inlined
def rebuild(tree: np.ndarray, event_h: np.ndarray) -> None:
    trains = len(tree) // 2
    for train in range(trains):
        tree[trains + train].train, tree[trains + train].time_h = train, event_h[train]
    for node in range(trains - 1, 0, -1):
        left, right = tree[2 * node], tree[2 * node + 1]
        tree[node].train, tree[node].time_h = _earlier(
            left.train, left.time_h, right.train, right.time_h
        )


@inlined
def update(tree: np.ndarray, train: int, time_h: float) -> None:
    node = len(tree) // 2 + train
    tree[node].time_h = time_h
    while node > ROOT:
        rival = tree[node ^ 1]
        train, time_h = _earlier(train, time_h, rival.train, rival.time_h)
        node >>= 1
        tree[node].train, tree[node].time_h = train, time_h


@inlined
def _earlier(one: int, one_h: float, other: int, other_h: float) -> tuple[int, float]:
    """The earlier of two events. It has no branches, as they would often be mispredicted."""
    other_wins = (other_h < one_h) | ((other_h == one_h) & (other < one))
    return other if other_wins else one, min(one_h, other_h)
