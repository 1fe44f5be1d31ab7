"""Tune's ASHA and PBT, told what a resumed sweep's trials have reported before."""

import random
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining

from rl_platform.config.sweep import AshaSettings, PbtSettings, Range, SweepSettings

Result = dict[str, Any]
Space = Mapping[str, Any]  # Tune's domains, by dotted key

# Keys of a result. Only a trial that has just reached a milestone reports the last two.
SCORE, FAILURE = "score", "failure"
MILESTONE, MILESTONES_PASSED = "milestone", "milestones_passed"


def asha(settings: AshaSettings, mode: str, earlier: Mapping[str, list[Result]]) -> ASHAScheduler:
    grace: Any = settings.grace  # a share, where Tune expects a count
    scheduler = ASHAScheduler(
        MILESTONE, SCORE, mode, 1, grace, settings.reduction, stop_last_trials=False
    )
    controller: Any = None  # which ASHA doesn't use
    for name, results in earlier.items():
        trial: Any = SimpleNamespace(trial_id=name)
        scheduler.on_trial_add(controller, trial)
        for result in results:
            scheduler.on_trial_result(controller, trial, result)
    return scheduler


class Pbt(PopulationBasedTraining):
    """Synchronous, so that members are compared after the same training.

    Tune's own runs as many members as fit, and waits for ever for one that has ended early.
    """

    def __init__(
        self, sweep: SweepSettings, space: Space, at_once: int, exchanges_past: int
    ) -> None:
        settings, self._at_once = sweep.pbt, at_once
        assert isinstance(settings, PbtSettings)
        ranges = {key: each for key, each in sweep.space.items() if isinstance(each, Range)}

        def clipped(point: dict[str, Any]) -> dict[str, Any]:
            for key, span in ranges.items():
                point[key] = type(point[key])(min(max(point[key], span.low), span.high))
            return point

        mutations: Any = sweep.space | {key: space[key] for key in ranges}
        random.seed(sweep.search_seed)  # Tune draws leaders and factors from this generator
        super().__init__(
            MILESTONES_PASSED,
            SCORE,
            sweep.mode,
            perturbation_interval=1,
            burn_in_period=exchanges_past + 1,
            hyperparam_mutations=mutations,
            quantile_fraction=settings.replaced,
            resample_probability=0,
            perturbation_factors=(settings.factor, 1 / settings.factor),
            custom_explore_fn=clipped,
            log_config=False,
            require_attrs=False,
            synch=True,
        )

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        super().on_trial_add(tune_controller, trial)
        trial.set_status(Trial.PAUSED)  # so that it starts only when chosen

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        tune_controller.get_live_trials().discard(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        trials = tune_controller.get_trials()
        if pending := [trial for trial in trials if trial.status == Trial.PENDING]:
            return pending[0]
        running = sum(trial.status == Trial.RUNNING for trial in trials)
        chosen = super().choose_trial_to_run(tune_controller) if running < self._at_once else None
        waiting = [trial for trial in trials if trial.status == Trial.PAUSED]
        if waiting and not (chosen or running):  # the member that they waited for has ended
            due, state = self._next_perturbation_sync, self._trial_state[waiting[0]]
            self.on_trial_result(tune_controller, waiting[0], state.last_result or {})
            self._next_perturbation_sync = max(self._next_perturbation_sync, due + 1)
        return chosen
