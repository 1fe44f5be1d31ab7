"""Model merging: workers train alone on orders, and a master averages what they deliver."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from rl_platform.config.operation import MergeSettings
from rl_platform.hosting import Call, Host, WorkerFault
from rl_platform.models.weights import NamedWeights, named_weights
from rl_platform.progress import Progress
from rl_platform.schedules.base import Schedule
from rl_platform.schedules.crew import POLL_S, Crew
from rl_platform.schedules.learner import Lesson
from rl_platform.schedules.recipe import Recipe
from rl_platform.schedules.trainee import Delivery, Trainee


def weighted_average(models: Sequence[NamedWeights], weights: Sequence[float]) -> NamedWeights:
    if not sum(weights):
        return models[0]
    return {
        name: np.asarray(np.average([m[name] for m in models], 0, weights), first.dtype)
        for name, first in models[0].items()
    }


def merge_arrival(
    master: NamedWeights, delivery: Delivery, staleness: int, discount: float, others_steps: float
) -> NamedWeights:
    """The master stands for the experience in the other workers' latest orders."""
    weight = delivery.steps * discount**staleness
    return weighted_average([master, delivery.networks], [others_steps, weight])


class Merge(Schedule):
    def __init__(
        self, host: Host, recipe: Recipe, first_step: int, announce: Callable[[str], None]
    ) -> None:
        super().__init__(host, recipe, first_step, announce)
        assert isinstance(recipe.settings.schedule, MergeSettings)
        self.terms = recipe.settings.schedule
        names = [f"worker-{index}" for index in range(len(recipe.env_groups))]
        make = partial(Trainee, recipe, first_step, host.has_gpu("trainee"))
        self.crew = Crew(host, "trainee", names, make, recipe.settings.faults, announce)
        self.model = named_weights(recipe.algorithm(recipe.env_groups[0]).networks)
        self.orders_merged = 0
        self.latest_steps: list[int | None] = [None] * len(names)
        self.ordered_at: dict[int, int] = {}  # for each busy worker, the merges before its order
        self.delivered: dict[int, Delivery] = {}  # waiting for the rest of the round

    def advance(self, progress: Progress) -> list[Lesson]:
        on_shift = set(self.crew.pending.values())
        for worker in sorted(set(range(len(self.crew))) - on_shift - set(self.delivered)):
            if worker in self.ordered_at:
                self.crew.call(worker, "work", progress, None)
            elif self._orders_left() > len(self.ordered_at) + len(self.delivered):
                self.ordered_at[worker] = self.merges
                self.crew.call(worker, "work", progress, self.model)
        return self._hear(self.crew.due(self.host.wait(list(self.crew.pending), POLL_S)))

    def settle(self) -> list[Lesson]:
        return self._hear(list(self.crew.pending))

    def conclude(self) -> list[Lesson]:
        lessons = self.settle()
        return lessons + self._hear([self.crew.call(each, "hand_in") for each in self.ordered_at])

    def networks(self) -> NamedWeights:
        return self.model

    def load_networks(self, weights: NamedWeights) -> None:
        self.model = weights

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "merges": self.merges,
            "orders_merged": self.orders_merged,
            "latest_steps": self.latest_steps,
            "workers": self.crew.ask_each("state_dict", [()] * len(self.crew)),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model, self.latest_steps = state["model"], state["latest_steps"]
        self.merges, self.orders_merged = state["merges"], state["orders_merged"]
        self.finished = not self._orders_left()
        self.crew.ask_each("load_state_dict", [(saved,) for saved in state["workers"]])

    def _orders_left(self) -> float:
        return (self.terms.orders or math.inf) - self.orders_merged

    def _hear(self, calls: list[Call]) -> list[Lesson]:
        heard: list[Lesson] = []
        for call in calls:
            worker = self.crew.pending[call]
            try:
                lessons, delivery = self.crew.result(call)
            except WorkerFault as fault:
                self.crew.replace(worker, fault)
                del self.ordered_at[worker]
                continue
            heard += lessons
            if delivery:
                self._receive(worker, delivery)
        if self.delivered and not self.ordered_at:
            self.model = weighted_average(*zip(*self.delivered.values(), strict=True))
            self._count_merge(len(self.delivered))
            self.delivered.clear()
        return heard

    def _receive(self, worker: int, delivery: Delivery) -> None:
        staleness = self.merges - self.ordered_at.pop(worker)
        if self.terms.mode == "rounds":
            self.delivered[worker] = delivery
            return
        self.latest_steps[worker] = delivery.steps
        steps = [delivery.steps if latest is None else latest for latest in self.latest_steps]
        self.model = merge_arrival(
            self.model,
            delivery,
            staleness,
            self.terms.staleness_discount,
            sum(steps) - steps[worker],
        )
        self._count_merge(1)

    def _count_merge(self, orders: int) -> None:
        self.merges += 1
        self.orders_merged += orders
        self.finished = not self._orders_left()
