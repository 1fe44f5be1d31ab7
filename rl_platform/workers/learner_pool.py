"""A run's learners, which the schedule calls as if they were one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rl_platform.algorithms.group import Meeting
from rl_platform.experience import shards
from rl_platform.workers.host import Call, Host
from rl_platform.workers.pool import POLL_S
from rl_platform.workers.watchdog import LONGEST_START_S, Watchdog

LOOPBACK = "127.0.0.1"


@dataclass
class GroupCall:
    host: Host
    calls: Sequence[Call]
    watchdog: Watchdog

    def results(self) -> list[Any]:
        """All learners' results. Raises as soon as one fails, as the others would wait for it."""
        answers: dict[Call, Any] = {}
        while pending := [call for call in self.calls if call not in answers]:
            if finished := self.host.wait(pending, POLL_S):
                answers |= {call: call.result() for call in finished}
            else:
                self.watchdog.require_progress()
        return [answers[call] for call in self.calls]

    def result(self) -> Any:
        return self.results()[0]

    def is_due(self, finished: Sequence[Call]) -> bool:
        """Whether a learner has answered, or the group has hung."""
        return any(call in finished for call in self.calls) or self.watchdog.has_hung()


class LearnerPool:
    """The learners as a group. If one fails, all stop, and the driver restores a checkpoint."""

    def __init__(
        self, host: Host, make: Callable[[int], Any], count: int, timeout_s: float
    ) -> None:
        """`make` builds a learner, on its own machine, from its rank."""
        names = ["learner", *(f"learner-{rank}" for rank in range(1, count))]
        self.host, self._timeout_s, self._is_connected = host, timeout_s, count == 1
        self._rendezvous = host.key_values()
        self.workers = [
            host.start("learner", name, partial(make, i)) for i, name in enumerate(names)
        ]

    def call(self, method: str, *args: Any) -> GroupCall:
        return self._call_each(method, [args] * len(self.workers))

    def ask_first(self, method: str, *args: Any) -> Any:
        return self._watched([self.workers[0].call(method, *args)]).result()

    def state_dict(self) -> dict[str, Any]:
        """The group's state with its replay shards joined, so that any number can load it."""
        first, *others = self.call("state_dict").results()
        if others and first["replay"]:
            first["replay"] = shards.joined([each["replay"] for each in (first, *others)])
        return first | {"other_learners": [each["algorithm"] for each in others]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        size, replay = len(self.workers), state["replay"]
        parts = [replay and shards.shard_of(replay, rank, size) for rank in range(size)]
        self._call_each("load_state_dict", [(state | {"replay": p},) for p in parts]).results()

    def stop(self) -> None:
        for worker in self.workers:
            worker.stop()
        self._rendezvous.clear()

    def _call_each(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> GroupCall:
        if not self._is_connected:  # only now, so that the other workers could start meanwhile
            self._is_connected = True
            self._connect()
        pairs = zip(self.workers, arguments, strict=True)
        return self._watched([worker.call(method, *args) for worker, args in pairs])

    def _connect(self) -> None:
        """Learners on one machine keep to loopback. Those on several meet through the host."""
        addresses = self._watched([worker.address() for worker in self.workers]).results()
        meeting: Meeting = self._rendezvous
        if len(set(addresses)) == 1:
            addresses = [LOOPBACK] * len(addresses)
            meeting = LOOPBACK, self.ask_first("listen", LOOPBACK)
        # A learner's own limit on waiting for the others is a last resort, behind the watchdog.
        limit_s = LONGEST_START_S + self._timeout_s
        self._call_each("connect", [(own, meeting, limit_s) for own in addresses]).results()

    def _watched(self, calls: Sequence[Call]) -> GroupCall:
        return GroupCall(self.host, calls, Watchdog(self.workers, self._timeout_s))
