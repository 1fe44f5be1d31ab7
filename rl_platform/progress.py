"""How far a run has come."""

from typing import NamedTuple

from rl_platform.config import StopSettings


class Progress(NamedTuple):
    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0

    def plus(self, steps: int, episodes: int, seconds: float) -> "Progress":
        return Progress(self.steps + steps, self.episodes + episodes, self.seconds + seconds)

    def share_of(self, budget: StopSettings) -> float:
        """The share spent of the budget that is nearest its end."""
        spent = (self.steps, self.episodes, self.seconds / 60)
        limits = (budget.steps, budget.episodes, budget.minutes)
        shares = [used / limit for used, limit in zip(spent, limits, strict=True) if limit]
        return min(1.0, max(shares, default=0.0))
