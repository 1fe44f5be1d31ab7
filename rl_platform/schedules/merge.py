"""Model merging: workers train copies of one model separately, and the driver averages them.

A work request, which the settings call an order, asks a worker to train the merged model for some
episodes and return its weights.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_platform.config.operation import MergeSettings
from rl_platform.core.errors import WorkerFault
from rl_platform.core.progress import Progress
from rl_platform.policies.weights import NamedWeights, named_weights
from rl_platform.schedules.base import Context, Schedule
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.merge_worker import MergeResult
from rl_platform.workers.pool import POLL_S
from rl_platform.workers.stragglers import TaskTimer


def weighted_average(models: Sequence[NamedWeights], weights: Sequence[float]) -> NamedWeights:
    if not sum(weights):
        return models[0]
    return {
        name: np.asarray(np.average([m[name] for m in models], 0, weights), first.dtype)
        for name, first in models[0].items()
    }


def merge_arrival(
    merged: NamedWeights,
    result: MergeResult,
    staleness: int,
    discount: float,
    others_steps: float,
) -> NamedWeights:
    """Average one result into the model, which is weighted by the other workers' latest steps."""
    weight = result.steps * discount**staleness
    return weighted_average([merged, result.networks], [others_steps, weight])


class Merge(Schedule):
    settings: MergeSettings

    def __init__(self, settings: MergeSettings, context: Context) -> None:
        super().__init__(settings, context)
        factory = context.factory
        self.pool = context.start_pool("merge_worker", "worker", factory.merge_worker)
        self.model = named_weights(factory.algorithm(factory.env_groups[0]).networks)
        self.requests_merged = 0
        self.latest_steps: list[int | None] = [None] * len(self.pool)
        self.requested_at: dict[int, int] = {}  # each busy worker's merge count at its request
        self.returned: dict[int, tuple[NamedWeights, float]] = {}  # waiting for the round's end
        self._timer = TaskTimer(self.pool, settings.order_s)

    def advance(self, progress: Progress) -> list[LearnResult]:
        busy = set(self.pool.pending.values())
        for worker in sorted(set(range(len(self.pool))) - busy - set(self.returned)):
            if worker in self.requested_at:
                self._call(worker, "work", progress, None)
            elif self._requests_left() > len(self.requested_at) + len(self.returned):
                self.requested_at[worker] = self.merges
                self._call(worker, "work", progress, self.model)
        return self._poll()

    def flush(self) -> list[LearnResult]:
        results = []
        while set(self.pool.pending.values()) - self._timer.late():
            results += self._poll()
        return results

    def final_flush(self) -> list[LearnResult]:
        results = self.flush()
        for worker in self.requested_at.keys() - self.pool.pending.values():
            self._call(worker, "result_so_far")
        return results + self.flush()

    def networks(self) -> NamedWeights:
        return self.model

    def load_networks(self, weights: NamedWeights) -> None:
        self.model = weights

    def state_dict(self) -> dict[str, Any]:
        restarts = [record.restarts for record in self.pool.records]
        late = set(self.pool.pending.values())  # as all others have been flushed
        asked = [None if worker in late else () for worker in range(len(self.pool))]
        workers = self.pool.ask_each("state_dict", asked)
        for worker, record in enumerate(self.pool.records):
            if record.restarts > restarts[worker]:  # its replacement needs the merged model
                self.requested_at.pop(worker, None)
        return {
            "model": self.model,
            "merges": self.merges,
            "orders_merged": self.requests_merged,
            "latest_steps": self.latest_steps,
            "workers": workers,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model = state["model"]
        self.merges, self.requests_merged = state["merges"], state["orders_merged"]
        self.finished = not self._requests_left()
        if len(state["workers"]) != len(self.pool):
            self.context.announce(
                "Note: the number of workers has changed, so replays start empty."
            )
            return
        self.latest_steps = state["latest_steps"]
        self.pool.ask_each("load_state_dict", [saved and (saved,) for saved in state["workers"]])

    def _requests_left(self) -> float:
        return (self.settings.orders or math.inf) - self.requests_merged

    def _call(self, worker: int, method: str, *args: Any) -> None:
        self._timer.start(worker)
        self.pool.call(worker, method, *args)

    def _poll(self) -> list[LearnResult]:
        learned: list[LearnResult] = []
        for call in self.pool.due(self.host.wait(list(self.pool.pending), POLL_S, fetch=True)):
            worker = self.pool.pending[call]
            try:
                updates, result = self.pool.result(call)
            except WorkerFault as fault:
                self.pool.replace(worker, fault)
                del self.requested_at[worker]
                continue
            self._timer.finish(worker)
            learned += updates
            if result:
                self._receive(worker, result)
        if self.returned and self.requested_at.keys() <= self._timer.late():
            for worker in self.requested_at:
                self._timer.announce(worker, "the round is merged without it")
            self.model = weighted_average(*zip(*self.returned.values(), strict=True))
            self._count_merge(len(self.returned))
            self.returned.clear()
        return learned

    def _receive(self, worker: int, result: MergeResult) -> None:
        staleness = self.merges - self.requested_at.pop(worker)
        if self.settings.mode == "rounds":
            discount = self.settings.staleness_discount**staleness
            self.returned[worker] = result.networks, result.steps * discount
            return
        self.latest_steps[worker] = result.steps
        steps = [result.steps if latest is None else latest for latest in self.latest_steps]
        self.model = merge_arrival(
            self.model,
            result,
            staleness,
            self.settings.staleness_discount,
            sum(steps) - steps[worker],
        )
        self._count_merge(1)

    def _count_merge(self, requests: int) -> None:
        self.merges += 1
        self.requests_merged += requests
        self.finished = not self._requests_left()
