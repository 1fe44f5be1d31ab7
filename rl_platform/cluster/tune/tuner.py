"""Run a queue of trials on Tune. What must last is in the sweep's own files, not in Tune's."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import ray
from ray import cloudpickle, tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rl_platform.cluster.janitor import Janitor
from rl_platform.cluster.plan import LEAST_CPUS, Resources
from rl_platform.cluster.tune.trainable import (
    BUDGET_SPENT,
    FAILURE,
    REPLAYED,
    Report,
    Trial,
    TrialContext,
    TrialRegistry,
)
from rl_platform.config.sweep import SweepSettings

TUNE_SWITCHES = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # a run writes Tune's files itself
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # the first rows come before any validation
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # ours also covers SIGTERM
    "TUNE_WARN_THRESHOLD_S": "60",  # preparing a trial takes a moment
    "TUNE_WARN_SLOW_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "600",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class TrialSpec(NamedTuple):
    name: str
    config: dict[str, Any]
    work: Callable[[TrialContext], Report]
    bundles: list[Resources] | None = None  # None for work that trains nothing


class TrialQueue(Protocol):
    total: int

    def next_trial(self) -> TrialSpec | None: ...

    def complete(self, name: str, report: Report) -> None: ...


def run_trials(
    trials: TrialQueue, sweep: SweepSettings, at_once: int, stop_requested: Callable[[], bool]
) -> str:
    """Returns Tune's record of the experiment, by which ExperimentAnalysis finds the trials."""
    os.environ.update(TUNE_SWITCHES)
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    registry_class = ray.remote(TrialRegistry).options(
        num_cpus=0, max_concurrency=8, scheduling_strategy=here
    )
    registry: Any = registry_class.remote()
    tuning = tune.TuneConfig(
        search_alg=_QueueSearcher(trials, registry, sweep),
        scheduler=_ResumableAsha(sweep) if sweep.asha else None,
        num_samples=trials.total,
        max_concurrent_trials=at_once,
        reuse_actors=True,
        trial_name_creator=_name,
        trial_dirname_creator=_name,
    )
    with Janitor() as janitor:
        running = tune.RunConfig(
            name="sweep",
            storage_path=str(janitor.scratch),
            stop=_Stopper(stop_requested),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        )
        tune.Tuner(
            tune.with_parameters(Trial, registry=registry), tune_config=tuning, run_config=running
        ).fit()
        ray.kill(registry)
        return next(janitor.scratch.glob("sweep/experiment_state-*.json")).read_text()


class _QueueSearcher(Searcher):
    def __init__(self, trials: TrialQueue, registry: Any, sweep: SweepSettings) -> None:
        super().__init__(sweep.metric, sweep.mode)
        self._trials, self._registry = trials, registry
        self._names: dict[str, str] = {}

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        if (spec := self._trials.next_trial()) is None:
            return None
        ray.get(self._registry.put.remote(spec.name, cloudpickle.dumps(spec.work)))
        self._names[trial_id] = spec.name
        bundles = spec.bundles or [{"CPU": LEAST_CPUS}]
        return spec.config | {"trial": spec.name, "bundles": bundles}

    def on_trial_complete(
        self, trial_id: str, result: Report | None = None, error: bool = False
    ) -> None:
        report = {FAILURE: "its process or its node was lost."} if error or not result else result
        self._trials.complete(self._names[trial_id], report)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune saves a searcher, but a sweep never resumes from that

    def save(self, checkpoint_path: str) -> None:
        pass


class _ResumableAsha(ASHAScheduler):
    """ASHA that counts a trial which ended before a resume, but doesn't prune it again."""

    def __init__(self, sweep: SweepSettings) -> None:
        assert sweep.asha
        super().__init__(
            BUDGET_SPENT,
            sweep.metric,
            sweep.mode,
            max_t=1,
            grace_period=sweep.asha.grace,  # type: ignore[arg-type]
            reduction_factor=sweep.asha.reduction,
            stop_last_trials=False,
        )

    def on_trial_result(self, tune_controller: Any, trial: Any, result: Report) -> str:
        decision = super().on_trial_result(tune_controller, trial, result)
        return self.CONTINUE if result.get(REPLAYED) else decision


class _Stopper(tune.Stopper):
    def __init__(self, stop_requested: Callable[[], bool]) -> None:
        self._stop_requested = stop_requested

    def __call__(self, trial_id: str, result: Report) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._stop_requested()


def _name(trial: Any) -> str:
    return trial.config["trial"]
