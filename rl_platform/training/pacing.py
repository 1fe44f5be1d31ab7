"""When to validate, and how much, so that validation stays a small share of a run."""

import math
from typing import Any

from rl_platform.config.operation import EvaluationSettings
from rl_platform.core.progress import Budget, Progress
from rl_platform.workers.validator import Allowance, ValidationResult

MARKS = 20  # with no budget in minutes, the most validations in a run
FEWEST_STEPS_APART = 5000
FEWEST_VALIDATIONS = 4  # each is cut down until this many fit
STEP_COST = 1.25  # of a step of validation in steps of training, which have more side by side
SHARE_OF_MINUTES, LEAST_TIME_S = 0.1, 20  # the longest that one takes, by the clock


class Pacing:
    def __init__(self, settings: EvaluationSettings, budget: Budget) -> None:
        self.settings, self.budget = settings, budget
        # Left to the clock, the same seed would not pick the same policy.
        self.is_repeatable = budget.minutes is None
        share = settings.validation_share
        self._rate = (
            share / STEP_COST if share < 1 else math.inf
        )  # steps earned by each of training
        self.last, self.episodes, self.seconds = Progress(), settings.validation_episodes, 0.0
        self._spent = self._cost = 0  # in steps: so far, and of a complete validation
        self._rest_s = 0.0

    def is_due(self, progress: Progress) -> bool:
        if not self.is_repeatable:
            return progress.seconds >= self.last.seconds + max(self._rest_s, self.settings.every_s)
        before, now = self.last.share_of(self.budget), progress.share_of(self.budget)
        is_past_a_mark = int(MARKS * now) > int(MARKS * before) or not now
        is_far_enough = progress.steps - self.last.steps >= FEWEST_STEPS_APART
        needed = self._spent + self._cost * (1 + now)  # with savings for the one at the end
        return is_past_a_mark and is_far_enough and needed <= self._rate * progress.steps

    def begin(self, progress: Progress) -> Allowance:
        self.last = progress
        if self.budget.minutes:
            longest_s = max(LEAST_TIME_S, SHARE_OF_MINUTES * 60 * self.budget.minutes)
            return Allowance(
                self.episodes, seconds=longest_s if self._rate < math.inf else math.inf
            )
        spent = progress.share_of(self.budget)
        in_all = progress.steps / spent if spent else self.budget.steps or math.inf
        return Allowance(self.episodes, steps=self._rate * in_all / FEWEST_VALIDATIONS)

    def count(self, result: ValidationResult) -> None:
        self.episodes, self.seconds = result.episodes, self.seconds + result.seconds
        self._spent += result.steps
        self._cost = result.steps * result.episodes // result.played
        self._rest_s = result.seconds / self.settings.validation_share

    def state_dict(self) -> dict[str, Any]:
        counts = self.episodes, self.seconds, self._spent, self._cost
        return {"last": self.last, "counts": counts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.last = Progress(*state["last"])
        if "counts" in state:
            self.episodes, self.seconds, self._spent, self._cost = state["counts"]
