"""A sweep's record of the points tried and how their trials ended."""

from itertools import starmap
from statistics import fmean
from typing import Literal, Self

from pydantic import BaseModel, JsonValue, model_validator

from rl_platform.config.overrides import validated
from rl_platform.config.sweep import PARENT, SweepSettings, trial_name
from rl_platform.runs.directory import SweepDirectory
from rl_platform.runs.storage.locations import joined, moved_to_this_job


class Outcome(BaseModel):
    state: Literal["finished", "pruned", "failed"]
    score: float | None = None
    evaluation: float | None = None  # the mean return on unseen episodes
    evaluation_margin: float | None = None  # of its 95% interval over those episodes
    failure: str | None = None


class SweepRecord(BaseModel):
    sweep: SweepSettings
    base: dict[str, JsonValue]
    points: list[dict[str, JsonValue]] = []
    outcomes: dict[str, Outcome] = {}  # by trial

    @model_validator(mode="after")
    def _points_lie_in_the_space(self) -> Self:
        """Refuse points outside the space, which could name code that the sweep's file doesn't."""
        space = self.sweep.space

        def is_allowed(key: str, value: JsonValue) -> bool:
            values = space.get(key)
            return value in values if isinstance(values, list) else isinstance(value, int | float)

        for point in self.points:
            if point.keys() - {PARENT} != space.keys() or not all(
                starmap(is_allowed, point.items())
            ):
                raise ValueError("points: one is not in the sweep's space. Restore it from a copy.")
        return self

    @classmethod
    def read(cls, folder: SweepDirectory) -> "SweepRecord":
        return validated(
            cls, moved_to_this_job(folder.record()), joined(folder.location, "sweep.json")
        )

    def is_the_same_sweep(self, other: "SweepRecord") -> bool:
        ours, theirs = (each.sweep.model_dump(exclude={"format_version"}) for each in (self, other))
        return (ours, self.base) == (theirs, other.base)

    def outcomes_at(self, point: int) -> list[Outcome]:
        names = (trial_name(point, repeat) for repeat in range(self.sweep.seeds))
        return [self.outcomes[name] for name in names if name in self.outcomes]

    def scores_at(self, point: int) -> list[float]:
        return [each.score for each in self.outcomes_at(point) if each.score is not None]

    def score(self, point: int) -> float | None:
        """A point's mean score. None until all its trials have ended, or if none has a score."""
        scores, ended = self.scores_at(point), len(self.outcomes_at(point))
        return fmean(scores) if scores and ended == self.sweep.seeds else None

    def ranked(self) -> list[int]:
        """Point indices, best first. Those with a pruned or failed trial come after the rest."""
        sign = -1 if self.sweep.mode == "max" else 1

        def standing(point: int) -> tuple[bool, bool, bool, float]:
            states, score = {each.state for each in self.outcomes_at(point)}, self.score(point)
            return score is None, "failed" in states, "pruned" in states, sign * (score or 0)

        return sorted(range(len(self.points)), key=standing)
