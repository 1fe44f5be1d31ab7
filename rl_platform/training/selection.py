"""Has candidates validated, and keeps the best policy so far on disk."""

import math
from collections.abc import Callable
from pathlib import Path

from rl_platform.core.errors import WorkerFault
from rl_platform.core.intervals import Estimate
from rl_platform.core.progress import Progress
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.schedules.base import Context
from rl_platform.training.pacing import Pacing
from rl_platform.workers.host import Call
from rl_platform.workers.pool import WorkerPool
from rl_platform.workers.validator import Allowance, ValidationResult

PATIENCE = 10  # a validation is many episodes, so it may take this many fragments' timeouts


class PolicySelector:
    def __init__(
        self,
        context: Context,
        pacing: Pacing,
        path: Path,
        waits: bool,
        on_score: Callable[[float], None],
    ) -> None:
        """If it `waits` for each score, a run's course doesn't depend on the clock."""
        self.host, self.pacing, self.path, self._waits = context.host, pacing, path, waits
        faults, self._on_score = context.faults, on_score
        faults = faults.model_copy(update={"timeout_s": PATIENCE * faults.timeout_s})
        make, announce = context.factory.validator, context.announce
        self.pool = WorkerPool(self.host, "validator", ["validator"], make, faults, announce)
        self.best: Estimate | None = SavedPolicy.load(path).validation if path.exists() else None
        self.latest: Estimate | None = None
        self._under_way: tuple[Call, SavedPolicy, Allowance] | None = None

    def is_due(self, progress: Progress) -> bool:
        return not self._under_way and self.pacing.is_due(progress)

    def submit(self, candidate: SavedPolicy, progress: Progress) -> None:
        self.poll(wait=True)
        self._ask(candidate, self.pacing.begin(progress))
        self.poll(wait=self._waits)

    def poll(self, wait: bool = False) -> None:
        """Take in the score of the candidate under way, if it has come."""
        while self._under_way:
            call, candidate, allowance = self._under_way
            if not (wait or self.pool.due(self.host.wait([call], 0))):
                return
            try:
                self._accept(candidate, self.pool.result(call))
            except WorkerFault as fault:
                self.pool.replace(0, fault)
                self._ask(candidate, allowance)

    def keep_unless_bettered(self, policy: SavedPolicy) -> None:
        """So that a run has a policy from its first moment."""
        if self.best is None:
            policy.save(self.path)

    def has_reached(self, target: float) -> bool:
        """With a margin for the chance in this score, and in that of the next evaluation."""
        return bool(self.best and self.best.mean - math.sqrt(2) * (self.best.margin or 0) >= target)

    def metrics(self) -> dict[str, float]:
        scores = {"validation_return": self.latest, "best_validation_return": self.best}
        means = {name: score.mean for name, score in scores.items() if score}
        return means | {"time_validation_s": self.pacing.seconds}

    def _ask(self, candidate: SavedPolicy, allowance: Allowance) -> None:
        score_to_beat = self.best.mean if self.best else -math.inf
        call = self.pool.call(0, "validate", candidate.networks, score_to_beat, allowance)
        self._under_way = call, candidate, allowance

    def _accept(self, candidate: SavedPolicy, result: ValidationResult) -> None:
        self._under_way, self.latest = None, result.score
        self.pacing.count(result)
        if result.complete and (self.best is None or result.score.mean >= self.best.mean):
            self.best = result.score
            candidate._replace(validation=result.score).save(self.path)
        self._on_score(result.score.mean)
