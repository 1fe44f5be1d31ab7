"""The queue that hands Tune a sweep's trials one by one, and records how each ends."""

import math
from collections.abc import Callable
from functools import partial

from rl_platform.cluster.plan import bundles, plan
from rl_platform.cluster.tune.trainable import (
    BUDGET_SPENT,
    FAILURE,
    FINISHED,
    Report,
    fail,
    replay_reports,
)
from rl_platform.cluster.tune.tuner import TrialSpec
from rl_platform.config import presets
from rl_platform.config.operation import StopSettings
from rl_platform.core.errors import UserError
from rl_platform.core.progress import Progress
from rl_platform.reports.ranking import as_text
from rl_platform.reports.tables import score_text
from rl_platform.runs.directory import RunDirectory, SweepDirectory, trial_name
from rl_platform.runs.rows import read_rows
from rl_platform.runs.sweep_record import Outcome, SweepRecord
from rl_platform.sweeps import trial
from rl_platform.sweeps.checks import InputDigests
from rl_platform.sweeps.definition import PARENT, Definition
from rl_platform.sweeps.population import next_member
from rl_platform.sweeps.search import Search
from rl_platform.training import launch
from rl_platform.training.hosting import workload


class TrialQueue:
    def __init__(
        self,
        definition: Definition,
        record: SweepRecord,
        digests: InputDigests,
        folder: SweepDirectory,
        cpus_per_trial: float,
        announce: Callable[[str], None],
    ) -> None:
        self.definition, self.record, self.folder = definition, record, folder
        self.digests, self.cpus_per_trial, self.announce = digests, cpus_per_trial, announce
        self.sweep, self.search = definition.sweep, Search(definition)
        self.total = self.sweep.size * self.sweep.seeds
        # A failure may have been the machine's, so those trials are tried again.
        record.outcomes = {name: o for name, o in record.outcomes.items() if o.state != "failed"}
        self._issued = 0

    def next_trial(self) -> TrialSpec | None:
        """None while it has to wait for the trials under way."""
        number, repeat = divmod(self._issued, self.sweep.seeds)
        points, members = self.record.points, self.sweep.points or 0
        earlier_rounds = range(number - number % members if self.sweep.pbt else 0)
        if any(len(self.record.outcomes_at(point)) < self.sweep.seeds for point in earlier_rounds):
            return None
        self._issued += 1
        if number == len(points):
            if earlier_rounds:
                points.append(next_member(self.definition, self.record))
            else:
                earlier = [(point, self.record.score(index)) for index, point in enumerate(points)]
                points.append(self.search.propose(earlier))
            self._save()
        name, point = trial_name(number, repeat), points[number]
        try:
            settings = self.definition.settings(point, repeat)
            if isinstance(parent := point.get(PARENT), int):
                place = self.folder.place_of(trial_name(parent - 1, repeat))
                settings = presets.changed(settings, {"init_from": str(place)})
            config = point | {"seed": settings.seed}
            if name in self.record.outcomes:
                return TrialSpec(
                    name, config, partial(replay_reports, self._past_reports(name, settings.stop))
                )
            prepared = launch.prepare(settings)
            self.digests.require_unchanged(prepared)
        except Exception as error:  # the user's environment may raise anything
            return TrialSpec(name, point, partial(fail, str(error)))
        values = ", ".join(f"{key}={as_text(value)}" for key, value in config.items())
        self.announce(f"{name} begins: {values}")
        reservations = plan(workload(settings), self.cpus_per_trial)
        work = partial(
            trial.train, prepared, reservations, self.folder.place_of(name), self.sweep.metric
        )
        return TrialSpec(name, config, work, bundles(workload(settings), reservations))

    def complete(self, name: str, report: Report) -> None:
        if name in self.record.outcomes:
            return
        score = report.get(self.sweep.metric)
        if FAILURE in report or score is None or not math.isfinite(score):
            failure = report.get(FAILURE, f"its {self.sweep.metric} is {score}.")
            outcome = Outcome(state="failed", failure=failure.strip().splitlines()[-1])
            news = f"failed: {outcome.failure}"
        elif report.get(FINISHED):
            outcome = Outcome(state="finished", score=score, evaluation=report["unseen_return"])
            news = f"finished with {score_text(score)}."
        else:
            outcome = Outcome(state="pruned", score=score)
            spent = report[BUDGET_SPENT]
            news = f"was pruned at {spent:.0%} of its budget, with {score_text(score)}."
        self.record.outcomes[name] = outcome
        self._save()
        self.announce(f"{name} {news} ({len(self.record.outcomes)} of {self.total})")

    def _save(self) -> None:
        best_score = self.record.score(self.record.ranked()[0])
        self.folder.amend(**self.record.model_dump(mode="json"), best_score=best_score)
        self.folder.publish(self.announce)

    def _past_reports(self, name: str, budget: StopSettings) -> list[Report]:
        """The reports of a trial that has ended, at each of ASHA's rungs and at its end."""
        run = RunDirectory.open(self.folder.place_of(name))
        rows = [row for row in read_rows(run.path) if self.sweep.metric in row]
        if not rows:
            raise UserError(f"{name} has lost its result.json.")
        for row in rows:
            progress = Progress(row["timesteps_total"], row["episodes_total"], row["time_total_s"])
            row[BUDGET_SPENT] = progress.share_of(budget)
        rungs = self.sweep.asha.rungs if self.sweep.asha else []
        at_rungs = (next((r for r in rows[:-1] if r[BUDGET_SPENT] >= at), None) for at in rungs)
        return [*filter(None, at_rungs), rows[-1]]
