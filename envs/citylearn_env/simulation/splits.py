"""Which buildings and hours belong to training and to testing, and where episodes lie in them."""

import math
from typing import get_args

import numpy as np

from citylearn_env.data.dataset import Dataset
from citylearn_env.errors import DatasetError
from citylearn_env.settings import WEEK_HOURS, DistrictSettings, Split
from rlp_common.errors import suggest


def buildings_of(dataset: Dataset, settings: DistrictSettings, split: Split) -> list[str]:
    names = [building.name for building in dataset.buildings]
    held_out = settings.held_out_buildings
    dataset.require_buildings(held_out, "held_out_buildings")
    if split == "all" or not held_out:
        return names
    chosen = [name for name in names if (name in held_out) == (split == "test")]
    if not chosen:
        raise DatasetError("held_out_buildings: leave at least one building to train on.")
    return chosen


class Episodes:
    """The episodes of a split, each a first row and the row at which it stops."""

    def __init__(
        self, dataset: Dataset, settings: DistrictSettings, split: Split, whole_days: bool = False
    ) -> None:
        periods = _periods(dataset, settings, split)
        self._random = False
        if split == "train" and settings.window_hours:
            apart = dataset.steps_in(24) if whole_days else 1
            periods = _windows(periods, dataset.steps_in(settings.window_hours), apart)
            self._random = True
        elif settings.score_hours:
            periods = _first_steps(periods, dataset.steps_in(settings.score_hours))
        self._spans = np.array(periods, dtype=np.int64)

    def __len__(self) -> int:
        return len(self._spans)

    @property
    def longest(self) -> int:
        return int(np.diff(self._spans).max())

    def choose(self, seeds: np.ndarray) -> np.ndarray:
        """An episode for each seed, [seeds, 2]: a random window, or the whole periods in turn."""
        draws = _hash(seeds) if self._random else seeds
        return self._spans[draws % len(self)]

    def ending_at(self, stops: np.ndarray) -> np.ndarray:
        """[stops, 2]: the episodes that stop at these rows. No two stop at the same one."""
        return self._spans[np.searchsorted(self._spans[:, 1], stops).clip(max=len(self) - 1)]


def _periods(dataset: Dataset, settings: DistrictSettings, split: Split) -> list[tuple[int, int]]:
    """The unbroken stretches of time in a split."""
    if split not in get_args(Split):
        raise DatasetError(f"'{split}' is not a split. {suggest(split, get_args(Split))}")
    if split == "test" and not settings.holds_out:
        raise DatasetError("Nothing is held out. Set held_out_weeks or held_out_buildings.")
    week_steps = dataset.steps_in(WEEK_HOURS)
    weeks = math.ceil(dataset.steps / week_steps)
    if (last := max(settings.held_out_weeks, default=0)) > weeks:
        raise DatasetError(f"held_out_weeks: {dataset.name} has weeks 1 to {weeks}, not {last}.")
    if split == "all" or not last:
        return [(0, dataset.steps)]
    held_out = np.isin(np.arange(dataset.steps) // week_steps + 1, settings.held_out_weeks)
    edges = np.flatnonzero(np.diff(held_out == (split == "test"), prepend=False, append=False))
    if not edges.size:
        raise DatasetError("held_out_weeks: leave at least one week to train on.")
    return list(zip(edges[::2], edges[1::2], strict=True))


def _windows(periods: list[tuple[int, int]], steps: int, apart: int) -> list[tuple[int, int]]:
    """The windows that fit in a period. A period that is too short is a window by itself."""
    return [
        (start, min(start + steps, stop))
        for first, stop in periods
        for start in range(first, max(first, stop - steps) + 1, apart)
    ]


def _first_steps(periods: list[tuple[int, int]], steps: int) -> list[tuple[int, int]]:
    kept = []
    for start, stop in periods:
        if steps > 0:
            kept.append((start, min(stop, start + steps)))
        steps -= stop - start
    return kept


def _hash(seeds: np.ndarray) -> np.ndarray:
    """Hash seeds with SplitMix64. Making a NumPy generator for each would be too slow."""
    bits = seeds.astype(np.uint64) + 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)
