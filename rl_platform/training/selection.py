"""Decides when to validate, and keeps the best policy so far on disk."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rl_platform.core.intervals import Estimate
from rl_platform.core.progress import Progress
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.workers.factory import WorkerFactory
from rl_platform.workers.host import Call, Host, WorkerFault
from rl_platform.workers.pool import WorkerPool
from rl_platform.workers.validator import ValidationResult, Validator

REST_PER_VALIDATION = 4  # times its length, which holds validation to a fifth of the run
MARKS = 20  # with no budget in minutes, validations in the run
FEWEST_STEPS_APART = 5000
PATIENCE = 10  # a validation is many episodes, so it may take this many fragments' timeouts


class PolicySelector:
    def __init__(
        self, host: Host, factory: WorkerFactory, path: Path, announce: Callable[[str], None]
    ) -> None:
        self.host, self.settings, self.path = host, factory.settings, path
        faults = self.settings.faults
        faults = faults.model_copy(update={"timeout_s": PATIENCE * faults.timeout_s})
        make = partial(Validator, factory)
        self.pool = WorkerPool(host, "validator", ["validator"], make, faults, announce)
        self.best: Estimate | None = SavedPolicy.load(path).validation if path.exists() else None
        self.latest: Estimate | None = None
        self._last, self._rest_s = Progress(), 0.0
        self._under_way: tuple[Call, SavedPolicy] | None = None
        # Left to the clock, the same seed would not pick the same policy.
        self._repeatable = self.settings.stop.minutes is None

    def is_due(self, progress: Progress) -> bool:
        if self._under_way:
            return False
        if not self._repeatable:
            rest_s = max(self._rest_s, self.settings.evaluation.every_s)
            return progress.seconds >= self._last.seconds + rest_s
        budget, far_enough = self.settings.stop, progress.steps - self._last.steps
        marks = [int(MARKS * each.share_of(budget)) for each in (self._last, progress)]
        has_marks = budget.steps or budget.episodes
        return far_enough >= FEWEST_STEPS_APART and (marks[1] > marks[0] or not has_marks)

    def submit(self, candidate: SavedPolicy, progress: Progress) -> None:
        self.poll(wait=True)
        self._last = progress
        self._ask(candidate)
        self.poll(wait=self._repeatable and self.settings.schedule.name == "sync")

    def poll(self, wait: bool = False) -> None:
        """Take in the verdict on the candidate under way, if it has come."""
        while self._under_way:
            call, candidate = self._under_way
            if not (wait or self.pool.due(self.host.wait([call], 0))):
                return
            try:
                self._accept(candidate, self.pool.result(call))
            except WorkerFault as fault:
                self.pool.replace(0, fault)
                self._ask(candidate)

    def keep_unless_bettered(self, policy: SavedPolicy) -> None:
        """So that a run has a policy from its first moment."""
        if self.best is None:
            policy.save(self.path)

    def has_reached(self, target: float) -> bool:
        """With a margin for the chance in this score, and in that of the next evaluation."""
        return bool(self.best and self.best.mean - math.sqrt(2) * (self.best.margin or 0) >= target)

    def metrics(self) -> dict[str, float]:
        scores = {"validation_return": self.latest, "best_validation_return": self.best}
        return {name: score.mean for name, score in scores.items() if score}

    def state_dict(self) -> dict[str, Any]:
        return {"last": self._last}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._last = Progress(*state["last"])

    def _ask(self, candidate: SavedPolicy) -> None:
        score_to_beat = self.best.mean if self.best else -math.inf
        self._under_way = (
            self.pool.call(0, "validate", candidate.networks, score_to_beat),
            candidate,
        )

    def _accept(self, candidate: SavedPolicy, verdict: ValidationResult) -> None:
        self._under_way, self.latest = None, verdict.score
        self._rest_s = (1 + REST_PER_VALIDATION) * verdict.seconds
        if verdict.complete and (self.best is None or verdict.score.mean >= self.best.mean):
            self.best = verdict.score
            candidate._replace(validation=verdict.score).save(self.path)
