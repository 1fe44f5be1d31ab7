"""Prioritized replay without replacement: a step's priority is how often it is still to be drawn.

Where each step is learned from about once, drawing with replacement would miss a third of them and
double the gradient's variance. Actors can also drop at once the steps that would never be drawn.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

Columns = dict[str, np.ndarray]


def draw_counts(
    priorities: np.ndarray, total: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About `total` draws, shared out by priority: each step's count, and its expected count."""
    expected = priorities * (total / (priorities.sum() or 1))
    expected = np.where(expected < 1, expected, expected.round())
    return (expected + rng.random(len(expected))).astype(np.int64), expected


class CountedReplay:
    def __init__(self, capacity: int) -> None:
        """More than `capacity` draws must be waiting before a batch is drawn, so that they mix."""
        self.capacity = capacity
        self.columns: Columns = {}
        self.counts = np.zeros(0, np.int64)

    @property
    def fill(self) -> float:
        """The share of the capacity that waiting draws take up."""
        return min(1.0, int(self.counts.sum()) / max(1, self.capacity))

    def add(self, columns: Mapping[str, np.ndarray], counts: np.ndarray) -> None:
        if not len(counts):
            return
        if (missing := len(counts) - int(np.count_nonzero(self.counts == 0))) > 0:
            self._grow(columns, len(self.counts) + missing + len(counts) // 4)
        rows = np.flatnonzero(self.counts == 0)[: len(counts)]
        self.counts[rows] = counts
        for name, values in columns.items():
            self.columns[name][rows] = values

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The rows of each batch that is due. They stay readable until the next `add`."""
        waiting = np.repeat(np.arange(len(self.counts)), self.counts)
        due = max(0, len(waiting) - self.capacity) // size
        drawn = rng.permutation(waiting)[: due * size]
        self.counts -= np.bincount(drawn, minlength=len(self.counts))
        return iter(drawn.reshape(due, size))

    def take(self, rows: np.ndarray) -> Columns:
        return {name: column.take(rows, 0) for name, column in self.columns.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"counts": self.counts, "waiting": self.take(np.flatnonzero(self.counts))}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.columns, self.counts = {}, np.zeros(0, np.int64)
        self._grow(state["waiting"], len(state["counts"]))
        self.counts[:] = state["counts"]
        for name, values in state["waiting"].items():
            self.columns[name][self.counts > 0] = values

    def _grow(self, like: Mapping[str, np.ndarray], size: int) -> None:
        for name, values in like.items():
            column = np.zeros((size, *values.shape[1:]), values.dtype)
            column[: len(self.counts)] = self.columns.get(name, 0)
            self.columns[name] = column
        self.counts = np.pad(self.counts, (0, size - len(self.counts)))
