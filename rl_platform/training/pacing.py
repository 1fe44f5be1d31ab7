"""When to validate, and for how long, so that validation keeps within its share of a run.

With a budget in minutes, costs are counted in seconds. Otherwise they are counted in steps, so
that the same seed picks the same policy on any machine.
"""

import math
from typing import Any

from rl_platform.config import Settings
from rl_platform.core.progress import Progress
from rl_platform.workers.validator import Limit, ValidationResult

MOST_VALIDATIONS = 20  # in a run with no budget in minutes
FEWEST_STEPS_APART = 5000
FEWEST_VALIDATIONS = 4  # each is limited so that this many fit in the share
SAFETY_FACTOR = 1.25  # validation's steps cost more than training's, and its last round may overrun
FEWEST_EPISODES = 3  # for each of the start, the greedy candidate and the sampled one
FIRST_ROUND_SHARE = 0.25  # for each of those, as episodes may have grown since they were last timed
# With no time limit, a poor greedy policy may walk into a wall for ever. It is given up on after
# this many times the mean length of the training episodes.
ENDLESS_FACTOR, SHORTEST_ENDLESS = 20, 10_000
LAST_VALIDATION_S = 1.0  # the last validation gets this long, however short the run


class Pacing:
    def __init__(self, settings: Settings) -> None:
        self.budget, self.every_s = settings.stop, settings.evaluation.every_s
        self.is_repeatable = self.budget.minutes is None
        share = settings.evaluation.validation_share
        self._share = share / SAFETY_FACTOR if share < 1 else math.inf
        self._longest_episode = settings.evaluation_steps or math.inf
        self._episodes = settings.evaluation.validation_episodes
        self.last = Progress()  # the run's progress when the last validation began
        self.spent = Progress()  # on all validations
        self._full_cost = Progress()  # of one that plays every episode

    def is_due(self, progress: Progress) -> bool:
        if not self._is_spaced(progress):
            return False
        longest = self._longest(progress)
        if not self.spent.steps:  # judge by the training episodes whether even a few would fit
            length = min(progress.steps / max(1, progress.episodes), self._longest_episode)
            cost = self._cost(progress) * length / max(1, progress.steps)
            return 0 < 3 * FEWEST_EPISODES * cost <= longest
        saved_for_the_last = progress.share_of(self.budget)
        needed = min(self._cost(self._full_cost), longest) * (1 + saved_for_the_last)
        return needed <= self._unspent(progress)

    def begin(self, progress: Progress, is_last: bool) -> Limit:
        """Start a validation and return its budget. The last gets all that is left to spend."""
        self.last = progress
        allowed = self._unspent(progress) if is_last else self._longest(progress)
        endless_from = None
        if progress.episodes:
            mean_length = progress.steps // progress.episodes
            endless_from = max(SHORTEST_ENDLESS, ENDLESS_FACTOR * mean_length)
        if self.is_repeatable:
            first_round = max(FEWEST_EPISODES, self._first_round(allowed))
            return Limit(allowed, math.inf, first_round, endless_from)
        allowed = max(allowed, LAST_VALIDATION_S * is_last)
        return Limit(math.inf, allowed, max(1, self._first_round(allowed)), endless_from)

    def count(self, result: ValidationResult) -> None:
        steps, seconds, times = result.steps, result.seconds, result.full_cost
        self.spent = self.spent.plus(steps, 0, seconds)
        self._full_cost = Progress(int(steps * times), 0, seconds * times)

    def state_dict(self) -> dict[str, Any]:
        return {"last": self.last, "spent": self.spent, "full_cost": self._full_cost}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.last = Progress(*state["last"])
        if "spent" in state:
            self.spent, self._full_cost = Progress(*state["spent"]), Progress(*state["full_cost"])
        elif "counts" in state:  # a checkpoint of format 1
            _, seconds, steps, full_cost = state["counts"]
            self.spent, self._full_cost = Progress(steps, 0, seconds), Progress(full_cost)

    def _first_round(self, allowed: float) -> int:
        """The episodes that surely fit, by the last validation's cost. Small rounds waste time."""
        if not (full_cost := self._cost(self._full_cost)):
            return 0
        return int(self._episodes * min(1, max(0, FIRST_ROUND_SHARE * allowed / full_cost)))

    def _is_spaced(self, progress: Progress) -> bool:
        if not self.is_repeatable:
            return progress.seconds >= self.last.seconds + self.every_s
        before, now = self.last.share_of(self.budget), progress.share_of(self.budget)
        is_next_stretch = int(MOST_VALIDATIONS * now) > int(MOST_VALIDATIONS * before) or not now
        return is_next_stretch and progress.steps - self.last.steps >= FEWEST_STEPS_APART

    def _cost(self, progress: Progress) -> float:
        return progress.steps if self.is_repeatable else progress.seconds

    def _unspent(self, progress: Progress) -> float:
        return self._share * max(self._cost(progress), 1e-9) - self._cost(self.spent)

    def _longest(self, progress: Progress) -> float:
        whole_run = self._cost(progress) / (progress.share_of(self.budget) or 1)
        return self._share * max(whole_run, 1e-9) / FEWEST_VALIDATIONS
