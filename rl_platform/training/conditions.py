"""Finds a few readable conditions under which something happens, by sequential covering."""

from typing import NamedTuple

import numpy as np

MOST_CONDITIONS, MOST_TESTS = 4, 3
QUANTILES = np.linspace(0.02, 0.98, 25)
LEAST_GAIN = 1.05  # by which another test must raise a condition's score
LEAST_SHARE = 0.05  # of the events, that another condition must add


class Threshold(NamedTuple):
    column: int
    value: float
    is_above: bool

    def holds(self, table: np.ndarray) -> np.ndarray:
        return (table[:, self.column] > self.value) == self.is_above

    def text(self, names: list[str]) -> str:
        return f"{names[self.column]} {'>' if self.is_above else '<='} {self.value:g}"


Condition = list[Threshold]  # which must all hold


def holds(condition: Condition, table: np.ndarray) -> np.ndarray:
    return np.all([np.ones(len(table), bool), *(test.holds(table) for test in condition)], axis=0)


def find_conditions(table: np.ndarray, events: np.ndarray) -> list[Condition]:
    """Find conditions in turn, each covering many of the remaining events and few other rows."""
    conditions: list[Condition] = []
    least = max(1, LEAST_SHARE * events.sum())
    while len(conditions) < MOST_CONDITIONS and events.sum() >= least:
        condition = _grow(table, events)
        covered = holds(condition, table)
        if events[covered].sum() < least or (conditions and not condition):
            break
        conditions.append(condition)
        table, events = table[~covered], events[~covered]
    return conditions


def _grow(table: np.ndarray, events: np.ndarray) -> Condition:
    """Add the test that most raises precision times coverage, while any does."""
    condition: Condition = []
    while len(condition) < MOST_TESTS:
        score, test = max(_best_test(table, events, column) for column in range(table.shape[1]))
        if score <= LEAST_GAIN * events.sum() ** 2 / len(events):
            break
        condition.append(test)
        kept = test.holds(table)
        table, events = table[kept], events[kept]
    return condition


def _best_test(table: np.ndarray, events: np.ndarray, column: int) -> tuple[float, Threshold]:
    """A column's best threshold and its score. It is rounded to the three digits printed."""
    values = table[:, column]
    cuts = np.unique([float(f"{x:.3g}") for x in np.quantile(values, QUANTILES, method="lower")])
    is_above = values > cuts[:, None]
    rows, hits = is_above.sum(axis=1), is_above[:, events].sum(axis=1)
    scores = np.square([events.sum() - hits, hits]) / np.maximum([len(events) - rows, rows], 1)
    side, cut = np.unravel_index(scores.argmax(), scores.shape)
    return scores.max(), Threshold(column, cuts[cut], bool(side))
