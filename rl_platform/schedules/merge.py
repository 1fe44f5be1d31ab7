"""Model merging: workers train alone on orders, and a master averages what they deliver."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_platform.config.operation import MergeSettings
from rl_platform.core.errors import WorkerFault
from rl_platform.core.progress import Progress
from rl_platform.policies.weights import NamedWeights, named_weights
from rl_platform.schedules.base import Context, Schedule
from rl_platform.workers.host import Call
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.merge_worker import MergeResult
from rl_platform.workers.pool import POLL_S


def weighted_average(models: Sequence[NamedWeights], weights: Sequence[float]) -> NamedWeights:
    if not sum(weights):
        return models[0]
    return {
        name: np.asarray(np.average([m[name] for m in models], 0, weights), first.dtype)
        for name, first in models[0].items()
    }


def merge_arrival(
    master: NamedWeights,
    delivery: MergeResult,
    staleness: int,
    discount: float,
    others_steps: float,
) -> NamedWeights:
    """The master stands for the experience in the other workers' latest orders."""
    weight = delivery.steps * discount**staleness
    return weighted_average([master, delivery.networks], [others_steps, weight])


class Merge(Schedule):
    settings: MergeSettings

    def __init__(self, settings: MergeSettings, context: Context) -> None:
        super().__init__(settings, context)
        factory = context.factory
        self.pool = context.start_pool("merge_worker", "worker", factory.merge_worker)
        self.model = named_weights(factory.algorithm(factory.env_groups[0]).networks)
        self.orders_merged = 0
        self.latest_steps: list[int | None] = [None] * len(self.pool)
        self.ordered_at: dict[int, int] = {}  # for each busy worker, the merges before its order
        self.delivered: dict[int, MergeResult] = {}  # waiting for the rest of the round

    def advance(self, progress: Progress) -> list[LearnResult]:
        busy = set(self.pool.pending.values())
        for worker in sorted(set(range(len(self.pool))) - busy - set(self.delivered)):
            if worker in self.ordered_at:
                self.pool.call(worker, "work", progress, None)
            elif self._orders_left() > len(self.ordered_at) + len(self.delivered):
                self.ordered_at[worker] = self.merges
                self.pool.call(worker, "work", progress, self.model)
        return self._poll(self.pool.due(self.host.wait(list(self.pool.pending), POLL_S)))

    def settle(self) -> list[LearnResult]:
        return self._poll(list(self.pool.pending))

    def conclude(self) -> list[LearnResult]:
        results = self.settle()
        return results + self._poll([self.pool.call(each, "hand_in") for each in self.ordered_at])

    def networks(self) -> NamedWeights:
        return self.model

    def load_networks(self, weights: NamedWeights) -> None:
        self.model = weights

    def state_dict(self) -> dict[str, Any]:
        restarts = [record.restarts for record in self.pool.records]
        workers = self.pool.ask_each("state_dict", [()] * len(self.pool))
        for worker, record in enumerate(self.pool.records):
            if record.restarts > restarts[worker]:  # its replacement needs the merged model
                self.ordered_at.pop(worker, None)
        return {
            "model": self.model,
            "merges": self.merges,
            "orders_merged": self.orders_merged,
            "latest_steps": self.latest_steps,
            "workers": workers,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model, self.latest_steps = state["model"], state["latest_steps"]
        self.merges, self.orders_merged = state["merges"], state["orders_merged"]
        self.finished = not self._orders_left()
        self.pool.ask_each("load_state_dict", [(saved,) for saved in state["workers"]])

    def _orders_left(self) -> float:
        return (self.settings.orders or math.inf) - self.orders_merged

    def _poll(self, calls: list[Call]) -> list[LearnResult]:
        learned: list[LearnResult] = []
        for call in calls:
            worker = self.pool.pending[call]
            try:
                results, delivery = self.pool.result(call)
            except WorkerFault as fault:
                self.pool.replace(worker, fault)
                del self.ordered_at[worker]
                continue
            learned += results
            if delivery:
                self._receive(worker, delivery)
        if self.delivered and not self.ordered_at:
            self.model = weighted_average(*zip(*self.delivered.values(), strict=True))
            self._count_merge(len(self.delivered))
            self.delivered.clear()
        return learned

    def _receive(self, worker: int, delivery: MergeResult) -> None:
        staleness = self.merges - self.ordered_at.pop(worker)
        if self.settings.mode == "rounds":
            self.delivered[worker] = delivery
            return
        self.latest_steps[worker] = delivery.steps
        steps = [delivery.steps if latest is None else latest for latest in self.latest_steps]
        self.model = merge_arrival(
            self.model,
            delivery,
            staleness,
            self.settings.staleness_discount,
            sum(steps) - steps[worker],
        )
        self._count_merge(1)

    def _count_merge(self, orders: int) -> None:
        self.merges += 1
        self.orders_merged += orders
        self.finished = not self._orders_left()
