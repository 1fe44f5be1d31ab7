"""How far a run has come, and where its time goes."""

import time
from collections import defaultdict
from typing import NamedTuple, Protocol


class Budget(Protocol):
    @property
    def steps(self) -> int | None: ...
    @property
    def episodes(self) -> int | None: ...
    @property
    def minutes(self) -> float | None: ...


class Progress(NamedTuple):
    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0

    def plus(self, steps: int, episodes: int, seconds: float) -> "Progress":
        return Progress(self.steps + steps, self.episodes + episodes, self.seconds + seconds)

    def share_of(self, budget: Budget) -> float:
        """The spent fraction of the budget, by whichever of its limits is nearest."""
        spent = (self.steps, self.episodes, self.seconds / 60)
        limits = (budget.steps, budget.episodes, budget.minutes)
        shares = [used / limit for used, limit in zip(spent, limits, strict=True) if limit]
        return min(1.0, max(shares, default=0.0))


class Stopwatch:
    """Adds up elapsed time by activity."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._last = time.perf_counter()

    def lap(self, activity: str) -> None:
        """Charge the time since the last lap to this activity."""
        before, self._last = self._last, time.perf_counter()
        self._seconds[activity] += self._last - before

    def read(self, last_activity: str) -> dict[str, float]:
        self.lap(last_activity)
        return dict(self._seconds)
