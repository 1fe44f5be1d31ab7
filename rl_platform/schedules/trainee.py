"""A worker of the `merge` schedule, which collects and learns by itself."""

import time
from typing import Any, NamedTuple

from rl_platform.config.operation import MergeSettings
from rl_platform.models.weights import NamedWeights
from rl_platform.progress import Progress
from rl_platform.schedules.learner import Learner, Lesson
from rl_platform.schedules.recipe import Recipe

SHIFT_S = 0.5  # it reports this often, so that the run can be watched and stopped mid-order


class Delivery(NamedTuple):
    networks: NamedWeights
    steps: int


class Trainee:
    """Only its networks are replaced by an order. Its replay and optimiser carry on."""

    def __init__(
        self, recipe: Recipe, first_step: int, gpu: bool, index: int, restarts: int
    ) -> None:
        assert isinstance(recipe.settings.schedule, MergeSettings)
        self.terms = recipe.settings.schedule
        envs = recipe.env_groups[index]
        self.learner = Learner(recipe, envs, gpu)
        self.collector = recipe.collector(envs, (first_step, restarts), gpu)
        self.steps = self.games = 0
        self.deadline = 0.0

    def work(
        self, progress: Progress, order: NamedWeights | None
    ) -> tuple[list[Lesson], Delivery | None]:
        """One shift, on a new order or the one in hand. Delivers once that is done or overdue."""
        if order is not None:
            self.learner.load_networks(order)
            self.steps = self.games = 0
            self.deadline = time.monotonic() + self.terms.order_s
        lessons, weights = [], self.learner.weights()
        shift_end = time.monotonic() + SHIFT_S
        while time.monotonic() < shift_end:
            lesson, weights = self.learner.learn(
                progress, self.collector.collect(weights, progress)
            )
            lessons.append(lesson)
            progress = progress.plus(lesson.steps, len(lesson.episodes), 0)
            self.steps += lesson.steps
            self.games += len(lesson.episodes)
            if self.games >= self.terms.games or time.monotonic() >= self.deadline:
                return lessons, self.hand_in()[1]
            if progress.share_of(self.learner.budget) >= 1:
                break
        return lessons, None

    def hand_in(self) -> tuple[list[Lesson], Delivery]:
        """What it has so far, in the form of a shift's report."""
        return [], Delivery(self.learner.networks(), self.steps)

    def state_dict(self) -> dict[str, Any]:
        return self.learner.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state)

    def close(self) -> None:
        self.collector.close()
