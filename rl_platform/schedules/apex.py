"""Ape-X (Horgan et al., 2018): actors collect while the learner learns.

Each actor has a few tickets. A ticket buys one fragment and comes back once the learner has
learned from it, which bounds the queue and lets the learner set the pace.
"""

from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from rl_platform.config.operation import ApexSettings
from rl_platform.hosting import Call, Host, WorkerFault
from rl_platform.progress import Progress
from rl_platform.schedules.base import OneLearner
from rl_platform.schedules.crew import POLL_S
from rl_platform.schedules.learner import Lesson
from rl_platform.schedules.recipe import Recipe


class Queued(NamedTuple):
    actor: int
    life: int  # the actor's restarts when it was asked
    collecting: Call
    learning: Call
    weights_version: int


class Apex(OneLearner):
    def __init__(
        self, host: Host, recipe: Recipe, first_step: int, announce: Callable[[str], None]
    ) -> None:
        super().__init__(host, recipe, first_step, announce)
        assert isinstance(recipe.settings.schedule, ApexSettings)
        self.tickets = recipe.settings.schedule.queue
        self.queue: deque[Queued] = deque()
        self._updates = 0
        self._versions: dict[Call, int] = {}  # the updates in the weights that each call was sent

    def advance(self, progress: Progress) -> list[Lesson]:
        self._spend_tickets(progress)
        next_lesson = [self.queue[0].learning] if self.queue else []
        finished = self.host.wait([*self.crew.pending, *next_lesson], POLL_S)
        for call in self.crew.due(finished):
            if call in self.crew.pending:  # its actor may just have been replaced
                self._hand_over(call, progress)
        return self._take_lesson() if next_lesson and next_lesson[0] in finished else []

    def settle(self) -> list[Lesson]:
        return [lesson for _ in range(len(self.queue)) for lesson in self._take_lesson()]

    def _spend_tickets(self, progress: Progress) -> None:
        spent = Counter(self.crew.pending.values())
        spent.update(queued.actor for queued in self.queue)
        for actor in range(len(self.crew)):
            for _ in range(self.tickets - spent[actor]):
                call = self.crew.call(actor, "collect", self.weights, progress)
                self._versions[call] = self._updates

    def _hand_over(self, call: Call, progress: Progress) -> None:
        """The fragment goes straight from its actor to the learner, not through the driver."""
        actor = self.crew.pending[call]
        try:
            self.crew.finish(call)
        except WorkerFault as fault:
            self._replace(actor, fault)
            return
        learning = self.learner.call("learn", progress, call)
        life = self.crew.records[actor].restarts
        self.queue.append(Queued(actor, life, call, learning, self._versions.pop(call)))

    def _take_lesson(self) -> list[Lesson]:
        queued = self.queue.popleft()
        record = self.crew.records[queued.actor]
        try:
            lesson, self._weights = queued.learning.result()
        except WorkerFault:
            # A failed fragment fails its lesson too. Otherwise the learner itself is at fault.
            try:
                queued.collecting.result()
            except WorkerFault as fault:
                if queued.life == record.restarts:
                    self._replace(queued.actor, fault)
                return []
            raise
        record.losses_in_a_row = 0
        staleness = self._updates - queued.weights_version
        self._updates += lesson.updates
        metrics = lesson.metrics | {"queue_depth": len(self.queue), "weight_staleness": staleness}
        return [lesson._replace(metrics=metrics)]

    def _replace(self, actor: int, fault: WorkerFault) -> None:
        self.crew.replace(actor, fault)
        self._versions = {call: self._versions[call] for call in self.crew.pending}
