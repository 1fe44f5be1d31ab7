"""One call of a user's `simulate(choose, seed)`, which waits in a greenlet at each decision."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from greenlet import GreenletExit, getcurrent, greenlet

from rl_platform.core.errors import UserError
from rl_platform.core.user_code import describe_error

MOST_DECISIONS = 1_000_000


@dataclass(frozen=True)
class Simulator:
    name: str
    simulate: Callable[[Callable[..., int], int], Any]
    timeout_s: float  # between two decisions


class Decision(NamedTuple):
    candidates: Any
    context: Any
    now: Any


class Hang(BaseException):
    """Interrupts a simulation. `except Exception` lets it through."""


class Episode:
    """One simulation, paused at each decision. Greenlets switch far faster than threads."""

    def __init__(self, simulator: Simulator, seed: int) -> None:
        self.simulator, self.seed = simulator, seed
        self.decision: Decision | None = None  # None once it is over
        self.decisions, self.total, self._is_closed = 0, 0.0, False
        # A simulator with greenlets of its own, such as salabim, asks from one of those.
        self._simulation = self._asker = greenlet(self._simulate)
        self._resume()

    def answer(self, index: int) -> None:
        self._resume(index)

    def close(self) -> None:
        self._is_closed = True
        with suppress(Hang), _time_limit(self.simulator.timeout_s):
            self._simulation.throw()

    def fault(self, what: object, when: str = "at") -> UserError:
        place = f"{when} decision {self.decisions:,}" if self.decisions else "before decision 1"
        if self.decision and self.decision.now is not None:
            place += f" (now={self.decision.now})"
        return UserError(f"env.simulator: {self.simulator.name}, seed {self.seed}, {place}: {what}")

    def _simulate(self) -> tuple[None, Any]:
        try:
            return None, self.simulator.simulate(self._choose, self.seed)
        except (Exception, SystemExit) as error:
            return None, error

    def _choose(
        self, candidates: Any, context: Any = None, *, now: Any = None, total: Any = None
    ) -> int:
        if self._is_closed:
            raise GreenletExit
        self._asker = getcurrent()
        return self._caller.switch(Decision(candidates, context, now), total)

    def _resume(self, *answer: int) -> None:
        self._caller = getcurrent()
        try:
            with _time_limit(seconds := self.simulator.timeout_s):
                decision, total = self._asker.switch(*answer)
        except Hang:
            raise self.fault(
                f"it hangs: it has not called choose or returned for {seconds:g} s. If it is only "
                "slow, raise faults.timeout_s.",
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


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raise Hang after `seconds`, even in a sleep or a lock. This works in the main thread only."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGALRM, _raise_hang)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)


def _raise_hang(*_: object) -> None:
    raise Hang


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except TypeError:
        return False
