"""Reports a run to the user's own `tune.Tuner`, if it was started in one of its trials."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

from ray import tune

from rl_platform.core.callbacks import Callback, LiveRun

# Tune fails a trial whose report lacks its metric, and these appear only after a while.
AWAITED = ("episode_return_mean", "episode_len_mean", "validation_return", "best_validation_return")
KEPT_BY_TUNE = ("done", "trial_id", "date", "timestamp", "training_iteration")


def is_in_a_trial() -> bool:
    with warnings.catch_warnings(action="ignore"):  # outside one, asking is a warning
        return tune.get_context().get_trial_id() is not None


def as_result(row: Mapping[str, Any]) -> dict[str, Any]:
    ours = {key: value for key, value in row.items() if key not in KEPT_BY_TUNE}
    return dict.fromkeys(AWAITED, math.nan) | ours


class TuneReporter(Callback):
    def on_metrics(self, run: LiveRun, metrics: Mapping[str, Any]) -> None:
        tune.report(as_result(metrics))
