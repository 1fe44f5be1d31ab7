"""A run's learners, which the schedule calls as if they were one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rl_platform.experience import shards
from rl_platform.workers.host import Call, Host
from rl_platform.workers.pool import LONGEST_START_S, POLL_S


@dataclass
class GroupCall:
    host: Host
    calls: Sequence[Call]

    def results(self) -> list[Any]:
        """Raises as soon as any fails, since the others would wait for that one."""
        answers: dict[Call, Any] = {}
        while pending := [call for call in self.calls if call not in answers]:
            finished = pending if len(pending) == 1 else self.host.wait(pending, POLL_S)
            answers |= {call: call.result() for call in finished}
        return [answers[call] for call in self.calls]

    def result(self) -> Any:
        return self.results()[0]


class LearnerPool:
    """A fault in any learner ends them all. The driver then starts anew from its checkpoint."""

    def __init__(self, host: Host, make: Callable[[int], Any], count: int) -> None:
        """`make` builds a learner, on its own machine, from its rank."""
        names = ["learner", *(f"learner-{rank}" for rank in range(1, count))]
        self.host, self._is_connected = host, count == 1
        self.workers = [
            host.start("learner", name, partial(make, i)) for i, name in enumerate(names)
        ]

    def call(self, method: str, *args: Any) -> GroupCall:
        return self._call_each(method, [args] * len(self.workers))

    def ask_first(self, method: str) -> Any:
        return self.workers[0].call(method).result()

    def state_dict(self) -> dict[str, Any]:
        """As one learner's, whatever their number."""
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

    def _call_each(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> GroupCall:
        if not self._is_connected:  # not before, so that the other workers start meanwhile
            self._is_connected, addresses = True, [worker.address() for worker in self.workers]
            meeting = addresses[0], self.workers[0].call("listen", addresses[0]).result()
            self._call_each(
                "connect", [(own, meeting, LONGEST_START_S) for own in addresses]
            ).results()
        pairs = zip(self.workers, arguments, strict=True)
        return GroupCall(self.host, [worker.call(method, *args) for worker, args in pairs])
