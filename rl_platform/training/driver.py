"""The loop that advances a schedule, and records, validates and saves as it goes."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal

from rl_platform.core.callbacks import CallbackList
from rl_platform.core.errors import WorkerFault
from rl_platform.core.progress import Progress
from rl_platform.policies.policy import Policy
from rl_platform.runs.checkpoints import load_checkpoint, save_checkpoint
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.logger import episode_line
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.schedules import SCHEDULES
from rl_platform.schedules.base import Context
from rl_platform.tasks.base import Sharing
from rl_platform.training.display import Display
from rl_platform.training.metrics import MetricsAggregator
from rl_platform.training.selection import PolicySelector
from rl_platform.training.warm_start import WarmStart
from rl_platform.workers.factory import WorkerFactory
from rl_platform.workers.host import Host
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.pool import FaultRecord

Ending = Literal["budget", "target", "callback", "stopped"]

SAVED_PARTS = {"schedule": "schedule", "journal": "aggregator", "selection": "pacing"}
SOON_AFTER_A_FAULT = 0.2  # of the time between checkpoints, lest the next fault undo as much


class Driver:
    def __init__(
        self,
        factory: WorkerFactory,
        run: RunDirectory,
        host: Host,
        display: Display,
        announce: Callable[[str], None],
        callbacks: CallbackList,
        target: float | None = None,
        start: WarmStart | None = None,
        sharing: Sharing = "nothing",
    ) -> None:
        self.callbacks, self.sharing = callbacks, sharing
        self.factory, self.run, self.host, self.display = factory, run, host, display
        self.settings, self.target, self.start = factory.settings, target, start or WarmStart()
        self.announce, self.progress = announce, Progress()
        self.learner_faults = FaultRecord("learner", self.settings.faults.tolerated)
        self.earlier_restarts = run.record().get("restarts", 0)

    def train(self, stop_requested: Callable[[], bool]) -> Ending:
        """From the run's last checkpoint, if it has one, and from there again after a fault."""
        with ExitStack() as workers:
            params = self.settings.model_dump(mode="json")
            self.aggregator = MetricsAggregator(
                self.host, self.run, params, self.settings.faults, self.announce
            )
            workers.callback(self.aggregator.pool.stop)
            is_in_step = self.settings.schedule.name not in ("apex", "merge")
            waits = (self.settings.stop.minutes is None and is_in_step) or self.sharing != "nothing"
            on_score = partial(self.callbacks.tell, "on_validation")
            self.selection = PolicySelector(self._context(), self.run, waits, on_score)
            self.pacing = self.selection.pacing
            workers.callback(self.selection.pool.stop)
            while True:
                try:
                    return self._train_from_checkpoint(stop_requested)
                except WorkerFault as fault:
                    self.earlier_restarts += self.schedule.pool.restarts
                    line = self.learner_faults.add(fault)
                    self.announce(f"{line} Going back to the last checkpoint.")

    def best_policy(self) -> Policy:
        return SavedPolicy.load(self.run.path).build(self.factory.custom_network)

    def notes(self) -> list[str]:
        return self.selection.notes()

    def _train_from_checkpoint(self, stop_requested: Callable[[], bool]) -> Ending:
        state = load_checkpoint(self.run.checkpoints, self.announce)
        self.progress = Progress(*state["progress"]) if state else Progress()
        self.callbacks.run.steps, settings = self.progress.steps, self.settings.schedule
        self.schedule = SCHEDULES[settings.name](settings, self._context())
        self._env_attributes: Mapping[str, Any] | None = None
        try:
            if state:
                self._restore(state)
            else:
                self._begin()
            del state  # it may hold a whole replay
            self._clock = time.monotonic()
            if (ending := self._ending(False)) and self.aggregator.last_row.get("done"):
                self.display.show(
                    self.aggregator.last_row, self.progress.share_of(self.settings.stop)
                )
                return ending
            while not (ending := self._ending(stop_requested())):
                self._pass_on_env_attributes()
                self._take(self.schedule.advance(self.progress))
                self._attend_to_duties()
            self._finish(ending)
            return ending
        finally:
            self.schedule.close()

    def _context(self) -> Context:
        faults, learners, step = self.settings.faults, self.settings.learners, self.progress.steps
        return Context(self.host, self.factory, faults, learners, step, self.announce)

    def _begin(self) -> None:
        if self.start.note:
            self.announce(self.start.note)
        if self.start.networks:
            self.schedule.load_networks(self.start.networks)
        self._policy().save(self.run.start_policy)
        self._save()

    def _restore(self, state: dict) -> None:
        for key, name in SAVED_PARTS.items():
            getattr(self, name).load_state_dict(state[key])
        share = SOON_AFTER_A_FAULT**self.learner_faults.losses_in_a_row
        self._save_at = self.progress.seconds + share * self.settings.output.checkpoint_every_s
        self._save_latest_policy()  # a run with no training left would not replace a lost one
        self.announce(f"Restored the checkpoint at step {self.progress.steps:,}.")

    def _ending(self, stop_requested: bool) -> Ending | None:
        if stop_requested:
            return "stopped"
        if self.callbacks.is_stopping:
            return "callback"
        if self.target is not None and self.selection.has_reached(self.target):
            return "target"
        spent = self.progress.share_of(self.settings.stop) >= 1
        return "budget" if spent or self.schedule.finished else None

    def _take(self, results: list[LearnResult]) -> None:
        for result in results:
            self.aggregator.add(result)
            if self.settings.output.print_episodes:
                for number, episode in enumerate(result.episodes, self.progress.episodes + 1):
                    self.display.say(episode_line(number, episode))
            self.progress = self.progress.plus(result.steps, len(result.episodes), 0)
            self.callbacks.run.steps = self.progress.steps
            for episode in result.episodes:
                self.callbacks.tell("on_episode", dict(episode))
        before, self._clock = self._clock, time.monotonic()
        self.progress = self.progress.plus(0, 0, self._clock - before)

    def _pass_on_env_attributes(self) -> None:
        if (wanted := self.callbacks.env_attributes) and wanted is not self._env_attributes:
            self.schedule.pool.notify("set_env_attributes", wanted)
            self._env_attributes = wanted

    def _validate(self, is_last: bool = False) -> None:
        self.selection.submit(self._policy(), self.progress, is_last)
        if self.sharing == "instance":
            self.schedule.pool.notify("abandon_episodes")

    def _attend_to_duties(self) -> None:
        seconds = self.progress.seconds
        self.selection.poll()
        if self.selection.is_due(self.progress) and not self._ending(False):
            self._validate()
        if self.schedule.merges != self._merges_saved:
            self._save_latest_policy()
        if seconds >= self._save_at:
            self._take(self.schedule.settle())
        if self._ending(False):
            return  # the last row and checkpoint follow
        if seconds >= self._save_at:
            self._report()
            self._save()
        elif seconds >= self.aggregator.reported.seconds + self.settings.output.metrics_every_s:
            self._report()

    def _finish(self, ending: Ending) -> None:
        self._take(self.schedule.conclude())
        if ending in ("budget", "callback"):
            self._validate(is_last=True)
        self._report(done=ending != "stopped")
        self._save()
        if ending == "budget" and not self.aggregator.last_row["updates_total"]:
            is_es = self.settings.algorithm.kind == "evolutionary"
            stage = "its first generation" if is_es else "algorithm.warm_up"
            self.announce(f"Note: nothing was learned, as the run ended within {stage}.")
        if ending == "budget" and self.selection.best is None:
            self.announce("Note: no policy kept to algorithm.cost_limit, so the last one is saved.")

    def _report(self, done: bool = False) -> None:
        if not done and self.progress.steps == self.aggregator.reported.steps:
            return
        extras = self.selection.metrics() | {"restarts": self._restarts(), "done": done}
        row = self.aggregator.write_row(self.progress, extras)
        self.host.publish(row)
        self.display.show(row, self.progress.share_of(self.settings.stop))
        self.callbacks.tell("on_metrics", dict(row))

    def _restarts(self) -> int:
        pools = (self.schedule.pool, self.aggregator.pool, self.selection.pool, self.learner_faults)
        return self.earlier_restarts + sum(pool.restarts for pool in pools)

    def _save(self) -> None:
        output = self.settings.output
        state = {key: getattr(self, name).state_dict() for key, name in SAVED_PARTS.items()}
        state["progress"] = self.progress
        save_checkpoint(self.run.checkpoints, state, output.keep_checkpoints)
        self._save_latest_policy()
        best = self.selection.best and self.selection.metrics()["best_validation_return"]
        steps, _, seconds = self.progress
        self.run.amend(steps=steps, seconds=seconds, best_score=best, restarts=self._restarts())
        self.run.publish(self.announce)
        self._save_at = self.progress.seconds + output.checkpoint_every_s
        self.learner_faults.losses_in_a_row = 0
        self.callbacks.tell("on_checkpoint")

    def _save_latest_policy(self) -> None:
        policy = self._policy()
        policy.save(self.run.latest_policy)
        self.selection.keep_until_validated(policy)
        self._merges_saved = self.schedule.merges

    def _policy(self) -> SavedPolicy:
        return SavedPolicy(self.factory.spec, self.schedule.networks(), self.progress.steps)
