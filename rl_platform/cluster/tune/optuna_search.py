"""Tune's Optuna search, for spaces that list any values."""

from typing import Any

from optuna.samplers import BaseSampler
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from rl_platform.cluster.tune.schedulers import SCORE, Space
from rl_platform.config.sweep import Point, SweepSettings


class OptunaByIndex(OptunaSearch):
    """Optuna chooses an index into each list, since its choices can't be lists or mappings."""

    def __init__(
        self, sweep: SweepSettings, space: Space, earlier: list[Point], sampler: BaseSampler
    ) -> None:
        self._lists = lists = {k: each for k, each in sweep.space.items() if isinstance(each, list)}
        indices = {key: tune.choice(list(range(len(values)))) for key, values in lists.items()}
        first = [
            point | {key: values.index(point[key]) for key, values in lists.items()}
            for point in earlier
        ]
        super().__init__({**space, **indices}, SCORE, sweep.mode, first, sampler)

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        point = super().suggest(trial_id)
        return point and point | {key: values[point[key]] for key, values in self._lists.items()}
