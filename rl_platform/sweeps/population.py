"""Population-based training (Jaderberg et al., 2017), in rounds of ordinary trials.

Each round's points follow from the last round's scores, so it needs no saved state either.
"""

import math
from typing import Any

import numpy as np

from rl_platform.config.sweep import Range
from rl_platform.runs.sweep_record import SweepRecord
from rl_platform.sweeps.definition import PARENT, Definition, Point


def next_member(definition: Definition, record: SweepRecord) -> Point:
    """A member goes on from its own policy. One that is behind takes a leader's, and varies it."""
    sweep, number = definition.sweep, len(record.points)
    assert sweep.pbt
    assert sweep.points
    own = number - sweep.points
    first = own - own % sweep.points
    scores = {point: record.score(point) for point in range(first, first + sweep.points)}
    sign = -1 if sweep.mode == "max" else 1
    ranking = sorted(scores, key=lambda point: (scores[point] is None, sign * (scores[point] or 0)))
    count = max(1, math.floor(sweep.pbt.replaced * sweep.points))
    if own not in ranking[-count:] and scores[own] is not None:
        return record.points[own] | {PARENT: own + 1}
    rng = np.random.default_rng([sweep.search_seed, number])
    leaders = [point for point in ranking[:count] if scores[point] is not None] or ranking[:1]
    leader = leaders[rng.integers(len(leaders))]
    varied = {
        key: _perturbed(definition, key, record.points[leader][key], int(rng.choice([-1, 1])))
        for key in sweep.space
    }
    return varied | {PARENT: leader + 1}


def _perturbed(definition: Definition, key: str, value: Any, direction: int) -> Any:
    """A list's neighbour, or a multiple within the range."""
    assert definition.sweep.pbt
    values = definition.sweep.space[key]
    if not isinstance(values, Range):
        return values[np.clip(values.index(value) + direction, 0, len(values) - 1)]
    moved = value * definition.sweep.pbt.factor**direction
    if not definition.takes_whole_numbers(key):
        return min(max(moved, values.low), values.high)
    whole = round(moved) if round(moved) != value else value + direction
    return int(min(max(whole, values.low), values.high))
