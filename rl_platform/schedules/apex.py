"""Ape-X (Horgan et al., 2018): actors collect while the learner learns.

The rollouts in flight are capped for each actor. One counts from its request until the learner has
learned from it, which bounds the queue and lets the learner set the pace.
"""

from collections import Counter, deque
from typing import NamedTuple

from rl_platform.config.operation import ApexSettings
from rl_platform.core.errors import WorkerFault
from rl_platform.core.progress import Progress
from rl_platform.schedules.base import ActorLearner, Context
from rl_platform.workers.host import Call
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.learner_pool import GroupCall
from rl_platform.workers.pool import POLL_S


class Queued(NamedTuple):
    """A fragment that has been sent to the learner."""

    actor: int
    restarts: int  # of the actor, when it made this fragment
    collecting: Call
    learning: GroupCall
    weights_version: int


class Apex(ActorLearner):
    def __init__(self, settings: ApexSettings, context: Context) -> None:
        super().__init__(settings, context, context.factory.pooled_collector)
        self.max_in_flight = settings.queue
        self.queue: deque[Queued] = deque()
        self._updates = 0
        self._versions: dict[Call, int] = {}  # the update count of the weights sent with each call

    def advance(self, progress: Progress) -> list[LearnResult]:
        self._request_rollouts(progress)
        next_result = self.queue[0].learning.calls if self.queue else []
        # Fetch first, or a fragment on a node that has gone silent would block the learner's queue.
        finished = self.host.wait([*self.pool.pending, *next_result], POLL_S, fetch=True)
        for call in self.pool.due(finished):
            if call in self.pool.pending:  # its actor may just have been replaced
                self._send_to_learner(call, progress)
        is_due = self.queue and self.queue[0].learning.is_due(finished)
        return self._take_result() if is_due else []

    def flush(self) -> list[LearnResult]:
        return [result for _ in range(len(self.queue)) for result in self._take_result()]

    def _request_rollouts(self, progress: Progress) -> None:
        in_flight = Counter(self.pool.pending.values())
        in_flight.update(queued.actor for queued in self.queue)
        for actor in range(len(self.pool)):
            for _ in range(self.max_in_flight - in_flight[actor]):
                call = self.pool.call(actor, "collect", self.weights, progress)
                self._versions[call] = self._updates

    def _send_to_learner(self, call: Call, progress: Progress) -> None:
        """The fragment is passed by reference, so the driver never decodes it."""
        actor = self.pool.pending[call]
        try:
            self.pool.finish(call)
        except WorkerFault as fault:
            self._replace(actor, fault)
            return
        learning = self.learners.call("learn", progress, call)
        restarts = self.pool.records[actor].restarts
        self.queue.append(Queued(actor, restarts, call, learning, self._versions.pop(call)))

    def _take_result(self) -> list[LearnResult]:
        queued = self.queue.popleft()
        record = self.pool.records[queued.actor]
        try:
            result, self._weights = queued.learning.result()
        except WorkerFault:
            # A failed fragment fails its update too. Otherwise the learner itself is at fault.
            try:
                queued.collecting.result()
            except WorkerFault as fault:
                if queued.restarts == record.restarts:
                    self._replace(queued.actor, fault)
                return []
            raise
        record.losses_in_a_row = 0
        staleness = self._updates - queued.weights_version
        self._updates += result.updates
        metrics = result.metrics | {"queue_depth": len(self.queue), "weight_staleness": staleness}
        return [result._replace(metrics=metrics)]

    def _replace(self, actor: int, fault: WorkerFault) -> None:
        self.pool.replace(actor, fault)
        self._versions = {call: self._versions[call] for call in self.pool.pending}
