"""Sends candidate policies to the validator, and keeps the best so far on disk."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from rl_platform.config import Settings
from rl_platform.core.errors import UserError, WorkerFault
from rl_platform.core.progress import Progress
from rl_platform.policies.spec import PolicySpec
from rl_platform.reports.listing import baseline_in
from rl_platform.reports.tables import score_text
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.schedules.base import Context
from rl_platform.training.pacing import Pacing
from rl_platform.training.warm_start import WarmStart
from rl_platform.workers.baselines import Baseline
from rl_platform.workers.host import Call
from rl_platform.workers.pool import WorkerPool
from rl_platform.workers.validator import FEWEST_SCREENED, Candidate, Limit, ValidationResult

PATIENCE = 10  # a validation is many episodes, so it may take this many fragments' timeouts


class Request(NamedTuple):
    """A validation, with all that it takes to ask a replaced validator for it again."""

    candidate: SavedPolicy
    modes: list[bool]
    incumbent: SavedPolicy | None
    limit: Limit


class PolicySelector:
    """Keeps the best validated policy. The first to beat is the one that training started from."""

    def __init__(
        self,
        context: Context,
        directory: RunDirectory,
        waits: bool,
        on_score: Callable[[float], None],
        baselines: Mapping[str, Baseline],
    ) -> None:
        """With `waits`, training blocks on each validation, so that timing can't change the run."""
        self.host, self.directory = context.host, directory
        self._waits, self._on_score = waits, on_score
        factory, faults = context.factory, context.faults
        self.pacing = Pacing(factory.settings)
        self._modes = _modes(factory.settings, factory.spec)
        wanted = factory.settings.evaluation.validation_episodes
        self._enough_episodes = min(wanted, FEWEST_SCREENED)  # to say that a target is reached
        faults = faults.model_copy(update={"timeout_s": PATIENCE * faults.timeout_s})
        self.pool = WorkerPool(
            self.host, "validator", ["validator"], factory.validator, faults, context.announce
        )
        self.pool.notify("set_baselines", baselines)
        self.baseline = baseline_in(directory.record())
        self.baseline_seconds = 0.0
        saved = SavedPolicy.load(directory.path) if directory.best_policy.exists() else None
        self.best = saved if saved and saved.validation else None
        self.latest: SavedPolicy | None = None
        self._under_way: tuple[Call, Request] | None = None

    def is_due(self, progress: Progress) -> bool:
        return not self._under_way and self.pacing.is_due(progress)

    def submit(self, candidate: SavedPolicy, progress: Progress, is_last: bool = False) -> None:
        self.poll(wait=True)
        # Sampling too doubles the cost. While greedy actions lead, only the last validation does.
        greedy_leads = self.best and self.best.steps and not self.best.spec.sampled
        modes = self._modes[:1] if greedy_leads and not is_last else self._modes
        limit = self.pacing.begin(progress, is_last)
        self._ask(Request(candidate, modes, self.best or self._start(), limit))
        self.poll(wait=self._waits or is_last)

    def poll(self, wait: bool = False) -> None:
        """Take in the score of the candidate under way, if it has come."""
        while self._under_way:
            call, request = self._under_way
            if not (wait or self.pool.due(self.host.wait([call], 0))):
                return
            try:
                self._accept(request.candidate, request.incumbent, self.pool.result(call))
            except WorkerFault as fault:
                self.pool.replace(0, fault)
                self._ask(request)

    def begin(self, start: SavedPolicy, warm: WarmStart) -> None:
        """Save the first policy to beat, which acts as it did in the run that it comes from."""
        spec = start.spec.model_copy(update={"sampled": warm.sampled and True in self._modes})
        start = start._replace(spec=spec)
        start.save(self.directory.start_policy)
        self.keep_until_validated(start, WarmStart())

    def keep_until_validated(self, policy: SavedPolicy, warm: WarmStart) -> None:
        """Save an unvalidated policy as the best, unless it would replace a warm start."""
        holds_start = warm.networks and not self.latest and self.directory.best_policy.exists()
        if self.best is None and not holds_start:
            policy.save(self.directory.best_policy)

    def has_reached(self, target: float) -> bool:
        """Whether the best score is past `target` by enough that a new evaluation should be too."""
        if not (self.best and self.best.validation):
            return False
        if 0 < len(self.best.returns) < self._enough_episodes:  # earlier releases saved none
            return False
        mean, margin = self.best.validation
        return mean - math.sqrt(2) * (margin or 0) >= target

    def metrics(self) -> dict[str, float]:
        policies = {"validation_return": self.latest, "best_validation_return": self.best}
        means = {k: p.validation.mean for k, p in policies.items() if p and p.validation}
        means |= {"baseline_return": self.baseline[1]} if self.baseline else {}
        return means | {"time_validation_s": self.pacing.spent.seconds}

    def notes(self) -> list[str]:
        """Notes for the final report: which policy was kept, and how the last one compared."""
        best, last = self.best, self.latest
        if not (best and last):
            return []
        notes = ["It samples its actions, as that scored better."] * best.spec.sampled
        count = min(len(best.returns), len(last.returns))
        if best.steps == last.steps or not count:
            return notes
        ours, theirs = (score_text(fmean(each.returns[:count])) for each in (best, last))
        which = f"the best, from step {best.steps:,}" if best.steps else "the one it started with"
        return [
            f"The run's policy is {which}. On the same {count} validation episodes it had {ours}, "
            f"and the last one, in {self.directory.latest_policy.name}, had {theirs}.",
            *notes,
        ]

    def _start(self) -> SavedPolicy | None:
        """The policy that training started from. None if its file is missing or damaged."""
        with suppress(UserError):
            return SavedPolicy.load(self.directory.start_policy)
        return None

    def _ask(self, request: Request) -> None:
        candidate, modes, incumbent, limit = request
        rival = incumbent and Candidate(
            incumbent.networks, incumbent.spec.sampled, list(incumbent.returns)
        )
        call = self.pool.call(0, "validate", candidate.networks, modes, rival, limit)
        self._under_way = call, request

    def _accept(
        self, candidate: SavedPolicy, incumbent: SavedPolicy | None, result: ValidationResult
    ) -> None:
        self._under_way, self.latest = None, _scored(candidate, result.candidate)
        self.pacing.count(result)
        if result.is_new_best:
            self._keep(self.latest)
        elif incumbent and (rival := result.incumbent) and rival.is_eligible:
            self._keep(_scored(incumbent, rival))
        self.baseline_seconds += result.baseline_seconds
        if result.baseline and result.baseline != self.baseline:
            self.baseline = result.baseline
            self.directory.amend(baseline=self.baseline)
        self._on_score(result.candidate.score.mean)

    def _keep(self, policy: SavedPolicy) -> None:
        before, self.best = self.best, policy
        if not before or (before.steps, before.returns) != (policy.steps, policy.returns):
            policy.save(self.directory.best_policy)


def _modes(settings: Settings, spec: PolicySpec) -> list[bool]:
    """The action modes to validate: False is greedy, True is sampled. Greedy wins a tie."""
    # Routers and battery controllers give plans, which must be the same when asked for again.
    is_trained_by_sampling = spec.is_stochastic and settings.algorithm.kind != "evolutionary"
    may_sample = is_trained_by_sampling and settings.env.name == "user"
    return [False, True] if may_sample and not settings.evaluation.greedy else [False]


def _scored(policy: SavedPolicy, result: Candidate) -> SavedPolicy:
    spec = policy.spec.model_copy(update={"sampled": result.sampled})
    return policy._replace(spec=spec, validation=result.score, returns=tuple(result.returns))
