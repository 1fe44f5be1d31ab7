"""A training run that can be stepped, saved and restored, by `rlp train` or by Ray Tune."""

import math
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from rl_platform.config import Settings
from rl_platform.config.overrides import by_dotted_key
from rl_platform.core.callbacks import CallbackList
from rl_platform.core.errors import WorkerFault
from rl_platform.core.progress import Progress
from rl_platform.reports.bottleneck import bottleneck
from rl_platform.runs.checkpoints import load_checkpoint, save_checkpoint
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.logger import episode_line
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.runs.rows import Row
from rl_platform.schedules.base import Context
from rl_platform.training.display import Display, announce
from rl_platform.training.evaluation import evaluate_finished_run
from rl_platform.training.metrics import MetricsAggregator
from rl_platform.training.reporting import write_final_report, write_interim_report
from rl_platform.training.resolution import Prepared
from rl_platform.training.selection import PolicySelector
from rl_platform.training.takeover import can_share_replay, taken_over
from rl_platform.workers.host import Host
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.pool import FaultRecord

Ending = Literal["budget", "target", "callback", "stopped"]

ENDINGS: dict[Ending, str] = {
    "budget": "The budget is spent",
    "target": "The target is reached",
    "callback": "A callback ended the run",
    "stopped": "Stopped",
}
# After a learner's fault the next checkpoint comes sooner, so that a second fault undoes less.
CHECKPOINT_INTERVAL_AFTER_A_FAULT = 0.2


class Run:
    """Trains from the directory's last checkpoint, and from there again if a learner is lost.

    Its workers start with the first `step`, and last until `close`.
    """

    def __init__(
        self,
        prepared: Prepared,
        host: Host,
        directory: RunDirectory,
        display: Display,
        callbacks: CallbackList,
        stop_requested: Callable[[], bool] = lambda: False,
    ) -> None:
        self.prepared, self.settings, self.host = prepared, prepared.settings, host
        self.directory, self.display, self.callbacks = directory, display, callbacks
        self.announce = partial(announce, directory, display)
        self.progress = Progress()
        self.ending: Ending | None = None
        self._stop_requested = stop_requested
        self._learner_faults = FaultRecord("learner", self.settings.faults.tolerated)
        self._earlier_restarts = directory.record().get("restarts", 0)
        self._workers = ExitStack()
        self._is_running = False
        self._leaders_settings: Settings | None = None  # until its state has been taken over

    @property
    def budget_spent(self) -> float:
        return self.progress.share_of(self.settings.stop)

    def step(
        self, until: float | None = None, validate_at: float = math.inf, longest_s: float = math.inf
    ) -> Row:
        """Train up to the next row of metrics, and return it. `ending` is set after the last.

        Rows come by the clock. With `until`, it trains on to that share of the budget instead, and
        the last row's means cover that whole stretch, so they don't depend on the machine's speed.
        It validates on reaching the share `validate_at`. After `longest_s` it returns early.
        """
        self._until, self._validate_at = until or 0.0, validate_at
        while not self.ending:
            try:
                if not self._is_running:
                    self._start()
                self._train(until, time.monotonic() + longest_s)
                break
            except WorkerFault as fault:
                self._recover(fault)
        return self.metrics.last_row

    def stop(self) -> None:
        """End between two steps, with a checkpoint to go on from."""
        if self._is_running and not self.ending:
            self._clock = time.monotonic()
            self._conclude("stopped")

    def save(self, folder: Path) -> None:
        """Write the run as it stands into another folder, which is then a run's folder too."""
        if self._is_running and not self.ending:
            self._clock = time.monotonic()  # the wait between steps is not training
            self._count_results(self.schedule.flush())
            self._report()
            self._checkpoint()
        self.directory.copy_to(folder)
        state = "finished" if self.directory.record()["state"] == "finished" else "stopped"
        RunDirectory(folder).amend(state=state, saved_by=self.directory.name)

    def restore(self, folder: Path) -> None:
        """Go on from what `save` wrote, in place of this run's own history.

        From a run of another name, as in population-based training, it takes over the training
        state and the logs. It keeps its own settings and seeds, and has no score until validated.
        """
        self.close()
        self.ending, saved = None, RunDirectory(folder)
        shutil.rmtree(self.directory.checkpoints, ignore_errors=True)
        saved.copy_to(self.directory.path, with_settings=False)
        if (owner := saved.record().get("saved_by", saved.name)) != self.directory.name:
            self.announce(f"Taking over the training state of {owner}.")
            self.directory.best_policy.unlink(missing_ok=True)
            self.directory.save_settings(self.settings)
            self._leaders_settings = saved.settings()

    def finish(self) -> dict[str, Any]:
        """Evaluate the best policy and write the report. This needs no workers."""
        self.close()
        notes = self.selection.notes()
        assessment, summary = evaluate_finished_run(self.prepared, self.directory, notes)
        write_final_report(self.directory, assessment.figures, summary)
        notes = [note for note in assessment.table.notes if note not in assessment.conclusions]
        self.display.say(f"\n{replace(assessment.table, notes=notes)}\n")
        if summary.gains:
            self.display.say(f"{summary.gains}\n")
        self.display.say(f"The run, with its report.html, is in {self.directory.location}")
        for line in assessment.conclusions:
            self.display.say(line)
        self.callbacks.evaluation = assessment.figures
        return assessment.figures

    def close(self) -> None:
        self._is_running = False
        self._workers.close()

    def _start(self) -> None:
        settings, faults = self.settings, self.settings.faults
        self._is_running = True
        self._env_attributes: Mapping[str, Any] = {}
        state = load_checkpoint(self.directory.checkpoints, self.announce)
        self.progress = Progress(*state["progress"]) if state else Progress()
        self.callbacks.run.steps = steps = self.progress.steps
        factory, params = self.prepared.factory, settings.model_dump(mode="json")
        context = Context(self.host, factory, faults, settings.learners, steps, self.announce)

        self.metrics = MetricsAggregator(self.host, self.directory, params, faults, self.announce)
        self._pools = [self.metrics.pool]
        self._workers.callback(self.metrics.pool.stop)
        on_score = partial(self.callbacks.tell, "on_validation")
        waits, task = self.prepared.waits_for_validation, self.prepared.task
        baselines = task.validation_baselines()
        self.selection = PolicySelector(context, self.directory, waits, on_score, baselines)
        self._workers.callback(self.selection.pool.stop)
        self.schedule = self.prepared.schedule_class(settings.schedule, context)
        self._workers.callback(self.schedule.close)
        self._pools += [self.selection.pool, self.schedule.pool]
        if state and self._leaders_settings:
            self._take_over(state, can_share_replay(settings, self._leaders_settings))
        elif state:
            self._load(state)
        else:
            self._begin()

    def _begin(self) -> None:
        start = self.prepared.start
        if start.note:
            self.announce(start.note)
        if start.networks:
            self.schedule.load_networks(start.networks)
        self.selection.begin(self._policy(), start)
        self._checkpoint()

    def _load(self, state: Mapping[str, Any]) -> None:
        for key, part in self._saved_parts().items():
            part.load_state_dict(state[key])
        share = CHECKPOINT_INTERVAL_AFTER_A_FAULT**self._learner_faults.losses_in_a_row
        self._save_at = self.progress.seconds + share * self.settings.output.checkpoint_every_s
        self._save_latest_policy()  # a run with no training left would not replace a lost one
        self.announce(f"Restored the checkpoint at step {self.progress.steps:,}.")

    def _take_over(self, state: Mapping[str, Any], with_replay: bool) -> None:
        schedule = taken_over(self.schedule.state_dict(), state["schedule"], with_replay)
        self._load({**state, "schedule": schedule})
        self.metrics.forget_means()
        self._checkpoint()
        self._leaders_settings = None

    def _recover(self, fault: WorkerFault) -> None:
        self._earlier_restarts = self._restarts() - self._learner_faults.restarts
        self.close()
        self.announce(f"{self._learner_faults.add(fault)} Going back to the last checkpoint.")

    def _train(self, until: float | None, deadline: float) -> None:
        before, self._clock = self.metrics.last_row, time.monotonic()
        if (ending := self._due_ending()) and before.get("done"):  # it had finished already
            self.display.show(before, self.budget_spent)
            self._end(ending)
            return
        while not (ending := "stopped" if self._stop_requested() else self._due_ending()):
            has_new_row = self.metrics.last_row is not before
            if is_there := has_new_row if until is None else self.budget_spent >= until:
                self._report()
            if is_there or time.monotonic() >= deadline:
                self._count_results([])  # counts the time spent since the last round
                return
            self._advance()
        self._conclude(ending)

    def _advance(self) -> None:
        """One round of the schedule, and whatever is due after it."""
        if (wanted := self.callbacks.env_attributes) and wanted is not self._env_attributes:
            self.schedule.pool.notify("set_env_attributes", wanted)
            self._env_attributes = wanted
        self._count_results(self.schedule.advance(self.progress))
        seconds = self.progress.seconds
        self.selection.poll()
        is_asked_for = self.budget_spent >= self._validate_at
        if (is_asked_for or self.selection.is_due(self.progress)) and not self._due_ending():
            self._validate(wait=is_asked_for)
        if self.schedule.merges != self._merges_saved:
            self._save_latest_policy()
        if seconds >= self._save_at:
            self._count_results(self.schedule.flush())
        if self._due_ending():
            return  # the last row and checkpoint follow
        if seconds >= self._save_at:
            self._report()
            self._checkpoint()
        elif seconds >= self.metrics.reported.seconds + self.settings.output.metrics_every_s:
            self._report()

    def _due_ending(self) -> Ending | None:
        if self.callbacks.is_stopping:
            return "callback"
        if (target := self.prepared.target) is not None and self.selection.has_reached(target):
            return "target"
        return "budget" if self.budget_spent >= 1 or self.schedule.finished else None

    def _conclude(self, ending: Ending) -> None:
        self._count_results(self.schedule.final_flush())
        if ending in ("budget", "callback"):
            self._validate(is_last=True)
        self._report(done=ending != "stopped")
        self._checkpoint()
        if ending == "budget" and not self.metrics.last_row["updates_total"]:
            stages = {"evolution": "its first generation", "rollouts": "its first batch"}
            stage = stages.get(self.settings.schedule.name, "algorithm.warm_up")
            self.announce(f"Note: nothing was learned, as the run ended within {stage}.")
        if ending == "budget" and self.settings.cost_limit is not None and not self.selection.best:
            self.announce("Note: no policy kept to algorithm.cost_limit, so the last one is saved.")
        self._end(ending)

    def _end(self, ending: Ending) -> None:
        self.ending, (steps, _, seconds) = ending, self.progress
        self.directory.amend(ending=ending)
        self.announce(f"{ENDINGS[ending]} after {steps:,} steps and {seconds:,.0f} s of training.")

    def _count_results(self, results: list[LearnResult]) -> None:
        """Count what the schedule has learned from, and the time since the last count."""
        for result in results:
            self.metrics.add(result)
            if self.settings.output.print_episodes:
                for number, episode in enumerate(result.episodes, self.progress.episodes + 1):
                    self.display.say(episode_line(number, episode))
            self.progress = self.progress.plus(result.steps, len(result.episodes), 0)
            self.callbacks.run.steps = self.progress.steps
            for episode in result.episodes:
                self.callbacks.tell("on_episode", dict(episode))
        before, self._clock = self._clock, time.monotonic()
        self.progress = self.progress.plus(0, 0, self._clock - before)

    def _validate(self, is_last: bool = False, wait: bool = False) -> None:
        selection = self.selection
        selection.poll(wait=True)
        began, before = time.monotonic(), selection.baseline_seconds
        selection.submit(self._policy(), self.progress, is_last)
        selection.poll(wait)
        on_baselines = selection.baseline_seconds - before
        self._clock += on_baselines  # they are played for people to see, so they cost no budget
        if not is_last:
            self.metrics.add_seconds("validation_wait", time.monotonic() - began - on_baselines)
        if self.prepared.task.sharing == "instance":
            self.schedule.pool.notify("abandon_episodes")

    def _report(self, done: bool = False) -> None:
        if not done and self.progress.steps == self.metrics.reported.steps:
            return
        extras = self.selection.metrics() | {"restarts": self._restarts(), "done": done}
        row = self.metrics.write_row(self.progress, extras, self.budget_spent < self._until)
        self.host.publish(row)
        settings = by_dotted_key(self.settings.model_dump())
        self.display.show(row, self.budget_spent, bottleneck(self.metrics.recent_rows, settings))
        self.callbacks.tell("on_metrics", dict(row))

    def _restarts(self) -> int:
        restarts = sum(pool.restarts for pool in self._pools) + self._learner_faults.restarts
        return self._earlier_restarts + restarts

    def _checkpoint(self) -> None:
        output, directory = self.settings.output, self.directory
        state = {key: part.state_dict() for key, part in self._saved_parts().items()}
        state["progress"] = self.progress
        save_checkpoint(directory.checkpoints, state, output.keep_checkpoints)
        self._save_latest_policy()
        best = self.selection.metrics().get("best_validation_return")
        steps, _, seconds = self.progress
        directory.amend(steps=steps, seconds=seconds, best_score=best, restarts=self._restarts())
        write_interim_report(directory, steps, self.budget_spent)
        directory.publish(self.announce)
        self._save_at = self.progress.seconds + output.checkpoint_every_s
        self._learner_faults.losses_in_a_row = 0
        self.callbacks.tell("on_checkpoint")

    def _saved_parts(self) -> dict[str, Any]:
        """The objects whose state a checkpoint holds, by their keys in it."""
        pacing = self.selection.pacing
        return {"schedule": self.schedule, "journal": self.metrics, "selection": pacing}

    def _save_latest_policy(self) -> None:
        policy = self._policy()
        policy.save(self.directory.latest_policy)
        self.selection.keep_until_validated(policy, self.prepared.start)
        self._merges_saved = self.schedule.merges

    def _policy(self) -> SavedPolicy:
        spec = self.prepared.factory.spec
        return SavedPolicy(spec, self.schedule.networks(), self.progress.steps)
