"""Hands Tune a sweep's trials one by one, and records how each ends."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rl_platform.cluster.reservations import bundles, plan
from rl_platform.cluster.tune.trainable import (
    BUDGET_SPENT,
    FAILURE,
    FINISHED,
    Report,
    fail,
    replay_reports,
)
from rl_platform.cluster.tune.tuner import TrialSpec
from rl_platform.config import Settings
from rl_platform.core.errors import UserError
from rl_platform.core.progress import Progress
from rl_platform.core.tables import score_text
from rl_platform.runs.directory import SweepDirectory, trial_name
from rl_platform.runs.storage.locations import joined
from rl_platform.runs.storage.stores import ArrowStore
from rl_platform.sweeps import trial
from rl_platform.sweeps.definition import Definition
from rl_platform.sweeps.ranking import as_text, ranked
from rl_platform.sweeps.record import Outcome, SweepRecord
from rl_platform.sweeps.search import Search
from rl_platform.training import launch


class TrialQueue:
    def __init__(
        self,
        definition: Definition,
        record: SweepRecord,
        folder: SweepDirectory,
        cpus_per_trial: float,
        announce: Callable[[str], None],
    ) -> None:
        self.definition, self.record, self.folder = definition, record, folder
        self.cpus_per_trial, self.announce = cpus_per_trial, announce
        self.sweep, self.search = definition.sweep, Search(definition)
        self.total = self.sweep.size * self.sweep.seeds
        # A failure may have been the machine's, so those trials get another go.
        record.outcomes = {name: o for name, o in record.outcomes.items() if o.state != "failed"}
        self._issued = 0

    def next_trial(self) -> TrialSpec:
        number, repeat = divmod(self._issued, self.sweep.seeds)
        self._issued += 1
        points = self.record.points
        if number == len(points):
            earlier = [(point, self.record.score(index)) for index, point in enumerate(points)]
            points.append(self.search.propose(earlier))
            self._save()
        name, point = trial_name(number, repeat), points[number]
        try:
            settings = self.definition.settings(point, repeat)
            config = point | {"seed": settings.seed}
            if name in self.record.outcomes:
                return TrialSpec(
                    name, config, partial(replay_reports, self._past_reports(name, settings))
                )
            prepared = launch.prepare(settings)
        except Exception as error:  # the user's environment may raise anything
            return TrialSpec(name, point, partial(fail, str(error)))
        values = ", ".join(f"{key}={as_text(value)}" for key, value in config.items())
        self.announce(f"{name} begins: {values}")
        reservations = plan(settings, self.cpus_per_trial)
        work = partial(trial.train, prepared, reservations, self._place(name), self.sweep.metric)
        return TrialSpec(name, config, work, bundles(reservations, settings.actors))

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
        best_score = self.record.score(ranked(self.record)[0])
        self.folder.amend(**self.record.model_dump(mode="json"), best_score=best_score)
        self.folder.publish(self.announce)

    def _place(self, name: str) -> str | Path:
        location = self.folder.location
        return location / name if isinstance(location, Path) else joined(location, name)

    def _past_reports(self, name: str, settings: Settings) -> list[Report]:
        """A trial that has ended, as it stood at each of ASHA's rungs and at its end."""
        text = ArrowStore.at(self._place(name)).read("result.json") or b""
        rows = [json.loads(line) for line in text.split(b"\n")[:-1]]
        rows = [row for row in rows if self.sweep.metric in row]
        if not rows:
            raise UserError(f"{name} has lost its result.json.")
        for row in rows:
            progress = Progress(row["timesteps_total"], row["episodes_total"], row["time_total_s"])
            row[BUDGET_SPENT] = progress.share_of(settings.stop)
        rungs = self.sweep.asha.rungs if self.sweep.asha else []
        at_rungs = (next((r for r in rows[:-1] if r[BUDGET_SPENT] >= at), None) for at in rungs)
        return [*filter(None, at_rungs), rows[-1]]
