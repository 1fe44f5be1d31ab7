"""A sweep's record of the points tried and how their trials ended."""

from statistics import fmean
from typing import Literal

from pydantic import BaseModel, JsonValue

from rl_platform.config.sweep import SweepSettings
from rl_platform.runs.directory import trial_name


class Outcome(BaseModel):
    state: Literal["finished", "pruned", "failed"]
    score: float | None = None
    evaluation: float | None = None  # the mean return on unseen episodes
    failure: str | None = None


class SweepRecord(BaseModel):
    sweep: SweepSettings
    base: dict[str, JsonValue]
    points: list[dict[str, JsonValue]] = []
    outcomes: dict[str, Outcome] = {}  # by trial

    def outcomes_at(self, point: int) -> list[Outcome]:
        names = (trial_name(point, repeat) for repeat in range(self.sweep.seeds))
        return [self.outcomes[name] for name in names if name in self.outcomes]

    def score(self, point: int) -> float | None:
        """None until all its trials have ended, or if none has a score."""
        outcomes = self.outcomes_at(point)
        scores = [outcome.score for outcome in outcomes if outcome.score is not None]
        return fmean(scores) if scores and len(outcomes) == self.sweep.seeds else None
