"""Runs a sweep as a Tuner. Resuming uses the sweep's own files, since Tune's are pickles."""

import itertools
import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import BasicVariantGenerator, Repeater

from rl_platform.cluster.tune.schedulers import (
    FAILURE,
    MILESTONES_PASSED,
    Pbt,
    Result,
    Space,
    asha,
)
from rl_platform.cluster.tune.trainable import silence_tune
from rl_platform.config.sweep import Point, Range, SweepSettings, trial_name

MOST_RANDOM_STARTS = 10
TUNE_SWITCHES = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # a run writes Tune's files itself
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # the first rows come before any validation
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # ours also covers SIGTERM
    "RAY_AIR_NEW_OUTPUT": "0",
}


class Recorder(Protocol):
    sweep: SweepSettings
    milestones: dict[str, list[Result]]  # what trials reported at them before a resume

    def begin(self, name: str, points: list[Point], point: Point) -> None: ...

    def end(self, name: str, result: Result) -> None: ...


def search_space(sweep: SweepSettings, takes_whole_numbers: Callable[[str], bool]) -> Space:
    def domain(key: str, values: Range | list[Any]) -> Any:
        if isinstance(values, list):
            return tune.choice(values)
        if takes_whole_numbers(key):
            draw = tune.lograndint if values.log else tune.randint
            return draw(int(values.low), int(values.high) + 1)
        return (tune.loguniform if values.log else tune.uniform)(values.low, values.high)

    return {key: domain(key, values) for key, values in sweep.space.items()}


def random_points(space: Space, count: int, seed: int) -> list[Point]:
    rng = np.random.default_rng(seed)
    return [{k: each.sample(random_state=rng) for k, each in space.items()} for _ in range(count)]


def run_trials(
    trainable: type[tune.Trainable],
    context: object,
    space: Space,
    points: list[Point],
    recorder: Recorder,
    at_once: int,
    storage: tuple[str, str],
    stop_requested: Callable[[], bool],
) -> None:
    """Try `points`, and with Optuna those that it adds.

    Each trial's `setup` gets `context`. `storage` is a folder for Tune, and a name in it.
    """
    sweep = recorder.sweep
    scheduler: Any = None
    if sweep.asha:
        scheduler = asha(sweep.asha, sweep.mode, recorder.milestones)
    elif sweep.milestones:
        earlier = itertools.chain(*recorder.milestones.values())
        passed = max((result[MILESTONES_PASSED] for result in earlier), default=0)
        scheduler, at_once = Pbt(sweep, space, at_once, passed), 0  # it keeps the limit itself
    is_adaptive = sweep.search == "optuna" and bool(space)
    counter, seeds = itertools.count(), sweep.seeds
    os.environ.update(TUNE_SWITCHES)
    silence_tune()
    with warnings.catch_warnings(action="ignore"):  # of scores that are still NaN, for one
        listed = (point for point in points for _ in range(seeds))
        tuning = tune.TuneConfig(
            search_alg=optuna(sweep, space, points) if is_adaptive else _Listed(listed, at_once),
            scheduler=scheduler,
            num_samples=(sweep.size if is_adaptive else len(points)) * seeds,
            max_concurrent_trials=at_once if is_adaptive else None,
            reuse_actors=True,
            trial_name_creator=lambda _: trial_name(*divmod(next(counter), seeds)),
            trial_dirname_creator=str,
        )
        running = tune.RunConfig(
            storage_path=storage[0],
            name=storage[1],
            stop=_Stopper(stop_requested),
            callbacks=[_Recording(recorder)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        )
        trainable = tune.with_parameters(trainable, context=context)
        tune.Tuner(trainable, tune_config=tuning, run_config=running).fit()


def optuna(sweep: SweepSettings, space: Space, earlier: list[Point]) -> Repeater:
    """An Optuna searcher that proposes the `earlier` points first, to learn their scores again."""
    from optuna import logging, samplers

    from rl_platform.cluster.tune.optuna_search import OptunaByIndex

    logging.set_verbosity(logging.ERROR)
    # A new seed for each resume, which would otherwise draw the earlier points again.
    seed = np.random.SeedSequence([sweep.search_seed, len(earlier)])
    random_starts = min(MOST_RANDOM_STARTS, max(2, sweep.size // 3))
    sampler = samplers.TPESampler(seed=seed.generate_state(1)[0], n_startup_trials=random_starts)
    return Repeater(OptunaByIndex(sweep, space, earlier, sampler), sweep.seeds, set_index=False)


class _Listed(BasicVariantGenerator):
    """Yields listed points. As `points_to_evaluate`, a value like {"eval": "..."} would be run."""

    def __init__(self, points: Iterable[Point], at_once: int) -> None:
        super().__init__(max_concurrent=at_once)
        self._points = list(points)[::-1]

    def next_trial(self) -> Trial | None:
        if trial := super().next_trial() if self._points else None:
            trial.set_config(dict(self._points.pop()))
        return trial

    def is_finished(self) -> bool:
        """Not while trials may pause, since Tune would then stop reusing their processes."""
        return super().is_finished() or not (self._points or self._live_trials)


class _Recording(tune.Callback):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune saves its callbacks, but a sweep never resumes from that

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        points = [each.config for each in trials[:: self._recorder.sweep.seeds]]
        self._recorder.begin(str(trial), points, trial.config)

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **_: Any
    ) -> None:
        self._recorder.end(str(trial), trial.last_result)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        self._recorder.end(str(trial), {FAILURE: "its process or its node was lost."})


class _Stopper(tune.Stopper):
    def __init__(self, stop_requested: Callable[[], bool]) -> None:
        self._stop_requested = stop_requested

    def __call__(self, trial_id: str, result: Result) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._stop_requested()
