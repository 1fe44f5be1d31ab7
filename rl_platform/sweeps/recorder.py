"""Keeps sweep.json up to date as Tune runs the trials, and reads what they did before a resume."""

import math
from collections.abc import Callable
from contextlib import suppress

from rl_platform.cluster.tune.schedulers import FAILURE, SCORE, Result
from rl_platform.cluster.tune.session import as_result
from rl_platform.config.sweep import Point, trial_numbers
from rl_platform.core.errors import UserError
from rl_platform.core.progress import Progress
from rl_platform.reports.ranking import as_text
from rl_platform.reports.tables import score_text
from rl_platform.runs.directory import RunDirectory, SweepDirectory
from rl_platform.runs.rows import read_rows
from rl_platform.runs.sweep_record import Outcome, SweepRecord
from rl_platform.runs.trust import note_as_trusted, origin_of
from rl_platform.sweeps.definition import Definition
from rl_platform.sweeps.trainable import UNSEEN_MARGIN, UNSEEN_RETURN
from rl_platform.sweeps.trial import milestone_at


class Recorder:
    def __init__(
        self,
        definition: Definition,
        record: SweepRecord,
        folder: SweepDirectory,
        announce: Callable[[str], None],
    ) -> None:
        self.record, self.sweep, self.folder, self.announce = record, record.sweep, folder, announce
        self._definition, self._begun = definition, set[str]()
        self.ended = {name: {SCORE: o.score, "done": True} for name, o in record.outcomes.items()}
        self.milestones: dict[str, list[Result]] = {}
        for name in folder.trial_names():
            with suppress(UserError):  # it has not begun, or will say itself what is wrong
                self._read_history(name, RunDirectory.open(folder.place_of(name)))

    def begin(self, name: str, points: list[Point], point: Point) -> None:
        """Record that a trial starts, or resumes from a pause. `points` are all drawn so far."""
        if name in self.ended:
            return
        number, recorded = trial_numbers(name)[0], self.record.points
        recorded += points[len(recorded) :]
        values = ", ".join(f"{key}={as_text(value)}" for key, value in point.items())
        if name not in self._begun:
            self.announce(f"{name} begins: {values}" if values else f"{name} begins.")
        elif point != recorded[number]:
            self.announce(f"{name} takes over from a leader, with {values}")
        note_as_trusted(origin_of(self.folder), self._definition.code_at([point]))  # pbt's are new
        recorded[number] = point
        self._begun.add(name)
        self._save()

    def end(self, name: str, result: Result) -> None:
        if name in self.ended:
            return
        score = result.get(SCORE, math.nan)
        if not math.isfinite(score):
            reason = result.get(FAILURE, f"its {self.sweep.metric} is {score}.")
            outcome = Outcome(state="failed", failure=reason.strip().rpartition("\n")[2])
            news = f"failed: {outcome.failure}"
        elif UNSEEN_RETURN in result:
            mean, margin = result[UNSEEN_RETURN], result.get(UNSEEN_MARGIN)
            outcome = Outcome(
                state="finished", score=score, evaluation=mean, evaluation_margin=margin
            )
            news = f"finished with {score_text(score)}."
        else:
            outcome, spent = Outcome(state="pruned", score=score), result["budget_spent"]
            news = f"was pruned at {spent:.0%} of its budget, with {score_text(score)}."
        self.record.outcomes[name] = outcome
        self._save()
        total = self.sweep.size * self.sweep.seeds
        self.announce(f"{name} {news} ({len(self.record.outcomes)} of {total})")

    def _save(self) -> None:
        best_score = next(map(self.record.score, self.record.ranked()), None)
        self.folder.amend(**self.record.model_dump(mode="json"), best_score=best_score)
        self.folder.publish(self.announce)

    def _read_history(self, name: str, run: RunDirectory) -> None:
        """Read a trial's results up to its last checkpoint, since it will train the rest again."""
        budget, steps = run.settings().stop, run.record().get("steps", 0)
        rows = [row for row in read_rows(run.path) if row["timesteps_total"] <= steps]
        if name in self.ended and rows:
            self.ended[name] = as_result(rows[-1]) | self.ended[name]
        if name in self.ended and self.sweep.pbt:
            return  # it takes no part in further exchanges
        self.milestones[name] = []
        last: Result = {}
        for row in rows:
            progress = Progress(row["timesteps_total"], row["episodes_total"], row["time_total_s"])
            if (at := milestone_at(self.sweep, progress.share_of(budget))) != last and not row[
                "done"
            ]:
                self.milestones[name].append(at | {SCORE: row.get(self.sweep.metric, math.nan)})
                last = at
