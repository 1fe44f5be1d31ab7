"""One call of a user's `simulate(choose, seed)`, which waits in a thread at each decision."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from rl_platform.core.errors import UserError
from rl_platform.core.user_code import describe_error

MOST_DECISIONS = 1_000_000
UNWINDING_S = 1.0


@dataclass(frozen=True)
class Simulator:
    name: str
    simulate: Callable[[Callable[..., int], int], Any]
    timeout_s: float  # between two decisions


class Decision(NamedTuple):
    candidates: Any
    context: Any
    now: Any


class Abandoned(BaseException):
    """Unwinds a simulation whose end nobody needs. `except Exception` lets it through."""


class Episode:
    """The simulation and its caller take turns, so they never run at once."""

    def __init__(self, simulator: Simulator, seed: int) -> None:
        self.simulator, self.seed = simulator, seed
        self.decision: Decision | None = None  # None once it is over
        self.decisions, self.total = 0, 0.0
        self._events: SimpleQueue[tuple[Decision | None, Any]] = SimpleQueue()
        self._answers: SimpleQueue[int | None] = SimpleQueue()
        self._thread = Thread(target=self._simulate, name=simulator.name, daemon=True)
        self._thread.start()
        self._wait()

    def answer(self, index: int) -> None:
        self._answers.put(index)
        self._wait()

    def close(self) -> None:
        self._answers.put(None)
        self._thread.join(UNWINDING_S)

    def fault(self, what: object, when: str = "at") -> UserError:
        place = f"{when} decision {self.decisions:,}" if self.decisions else "before decision 1"
        if self.decision and self.decision.now is not None:
            place += f" (now={self.decision.now})"
        return UserError(f"env.simulator: {self.simulator.name}, seed {self.seed}, {place}: {what}")

    def _simulate(self) -> None:
        try:
            self._events.put((None, self.simulator.simulate(self._choose, self.seed)))
        except BaseException as error:
            self._events.put((None, error))

    def _choose(
        self, candidates: Any, context: Any = None, *, now: Any = None, total: Any = None
    ) -> int:
        self._events.put((Decision(candidates, context, now), total))
        if (index := self._answers.get()) is None:
            self._answers.put(None)  # for a simulation that catches it and asks again
            raise Abandoned
        return index

    def _wait(self) -> None:
        try:
            decision, total = self._events.get(timeout=self.simulator.timeout_s)
        except Empty:
            raise self.fault(
                f"it hangs: it has not called choose or returned for {self.simulator.timeout_s:g} "
                "s. If it is only slow, raise faults.timeout_s.",
                "after",
            ) from None
        if isinstance(total, BaseException):
            raise self.fault(f"it raised {describe_error(total)}.", "after") from total
        self.decision, self.decisions = decision, self.decisions + bool(decision)
        if self.decisions > MOST_DECISIONS:
            raise self.fault("it has not ended. Make each call simulate a limited time.")
        if decision and total is None:
            return
        if not _is_finite(total):
            if decision:
                raise self.fault(f"total is {total!r:.40}. Give a finite number.")
            raise self.fault(f"it returned {total!r:.40}. Return the episode's total.", "after")
        self.total = float(total)


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except TypeError:
        return False
