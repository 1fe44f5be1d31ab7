"""Which point comes next. It follows from the points so far, so a search needs no saved state."""

from collections.abc import Sequence

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.study import StudyDirection

from rl_platform.config.sweep import Range
from rl_platform.sweeps.definition import Definition, Point

MOST_RANDOM_STARTS = 10


class Search:
    def __init__(self, definition: Definition) -> None:
        self.sweep = sweep = definition.sweep
        self._grid = definition.corners() if sweep.search == "grid" else None
        self._lists = {key: each for key, each in sweep.space.items() if isinstance(each, list)}
        self._distributions: dict[str, BaseDistribution] = {
            key: _distribution(each, definition.takes_whole_numbers(key))
            if isinstance(each, Range)
            else CategoricalDistribution(range(len(each)))  # Optuna takes no lists as choices
            for key, each in sweep.space.items()
        }

    def propose(self, earlier: Sequence[tuple[Point, float | None]]) -> Point:
        """`earlier` has every point so far, with its score if it has one."""
        if self._grid:
            return self._grid[len(earlier)]
        sweep = self.sweep
        seed = int(np.random.SeedSequence([sweep.search_seed, len(earlier)]).generate_state(1)[0])
        sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(seed)
        if sweep.search == "optuna":
            random_starts = min(MOST_RANDOM_STARTS, max(2, sweep.size // 3))
            sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_starts)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        direction = StudyDirection.MAXIMIZE if sweep.mode == "max" else StudyDirection.MINIMIZE
        study = optuna.create_study(sampler=sampler, direction=direction)
        study.add_trials(
            self._as_trial(point, score)
            for point, score in earlier
            if score is not None and sweep.search == "optuna"
        )
        drawn = study.ask(self._distributions).params
        return drawn | {key: values[drawn[key]] for key, values in self._lists.items()}

    def _as_trial(self, point: Point, score: float) -> optuna.trial.FrozenTrial:
        params = point | {key: values.index(point[key]) for key, values in self._lists.items()}
        return optuna.create_trial(params=params, distributions=self._distributions, value=score)


def _distribution(span: Range, whole: bool) -> BaseDistribution:
    if whole:
        return IntDistribution(int(span.low), int(span.high), log=span.log)
    return FloatDistribution(span.low, span.high, log=span.log)
