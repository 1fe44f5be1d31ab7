"""A run's figures as Ray metrics, which Prometheus sees as `ray_rlp_<name>{run="..."}`."""

import functools
from collections.abc import Mapping
from typing import Any

from ray.util.metrics import Gauge

GAUGES = {
    "steps_per_s": "Environment steps learned from each second",
    "updates_per_s": "Gradient updates each second",
    "episode_return_mean": "Mean return of recent training episodes",
    "best_validation_return": "Return of the best policy so far",
    "loss": "The latest loss",
    "replay_fill": "Share of the replay that is in use",
    "queue_depth": "Fragments waiting for the learner",
    "weight_staleness": "Updates made since the weights that collected a fragment",
    "restarts": "Workers replaced",
}


def set_gauges(run_name: str, metrics: Mapping[str, Any]) -> None:
    for name in GAUGES.keys() & metrics.keys():
        _gauge(name).set(metrics[name], {"run": run_name})


@functools.cache
def _gauge(name: str) -> Gauge:
    return Gauge(f"rlp_{name}", GAUGES[name], tag_keys=("run",))
