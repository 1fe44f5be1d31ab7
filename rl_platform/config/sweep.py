"""The settings of a sweep."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, NonNegativeInt, PositiveInt, field_validator, model_validator

from rl_platform.config.section import Section

MOST_TRIALS = 10_000
FIXED_IN_PBT = ("network", "algorithm.name", "env.normalise", "init_from")
# A member keeps its placement group, and all exchange at the same shares of one budget.
SHARED_IN_PBT = ("actors", "learners", "resources", "schedule.name", "stop")

Point = dict[str, Any]  # a value for each key of the space
PARENT = "from point"  # in pbt of format 1, the point whose policy a trial starts from


class Range(Section):
    low: float
    """The least value. A setting that takes whole numbers gets whole numbers."""
    high: float
    """The greatest value."""
    log: bool = False
    """Draw evenly over orders of magnitude."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high:
            raise ValueError("'low' must be less than 'high'.")
        if self.log and self.low <= 0:
            raise ValueError("with 'log', 'low' must be above 0.")
        return self


class AshaSettings(Section):
    grace: Annotated[float, Field(ge=0.001, lt=1)] = 0.25
    """The share of its budget that every trial gets."""
    reduction: Annotated[float, Field(ge=1.1)] = 2
    """One trial in this many goes on at each rung, and each rung is this many times as far."""

    @property
    def rungs(self) -> list[float]:
        count = math.ceil(math.log(1 / self.grace, self.reduction))
        return [self.grace * self.reduction**rung for rung in range(count)]


class PbtSettings(Section):
    rounds: Annotated[int, Field(ge=1)] = 4
    """Exchanges between the members, evenly spaced over their budget."""
    replaced: Annotated[float, Field(gt=0, le=0.5)] = 0.25
    """The share of members, and at least one, that take over a leader's state at an exchange."""
    factor: Annotated[float, Field(gt=1)] = 1.25
    """They multiply or divide the leader's values by this, or take a neighbour in a list."""


class SweepSettings(Section):
    format_version: Literal[1, 2] = 2
    """The version of this format."""
    preset: str
    """The preset, or the settings file, that each trial starts from."""
    settings: dict[str, JsonValue] = {}
    """Changes to it for every trial."""
    space: dict[str, list[JsonValue] | Range] = {}
    """For each setting that varies, by dotted key, a list of values or a range."""
    search: Literal["grid", "random", "optuna"] = "grid"
    """Every combination; independent draws; or draws near the best so far (TPE)."""
    points: PositiveInt | None = None
    """How many points `random` and `optuna` try."""
    seeds: PositiveInt = 1
    """Trials for each point, with consecutive seeds. Its score is their mean."""
    at_once: PositiveInt | None = None
    """The most trials at a time. By default, as many as half of the free CPUs hold."""
    asha: AshaSettings | None = None
    """Stop the trials that are behind, by asynchronous successive halving."""
    pbt: PbtSettings | None = None
    """Population-based training, with the `points` of a `random` search as its members."""
    metric: str = "best_validation_return"
    """The column of progress.csv whose last value is a trial's score."""
    mode: Literal["max", "min"] = "max"
    """Whether a high or a low score is better."""
    search_seed: NonNegativeInt = 0
    """Decides the draws of `random` and `optuna`."""

    @property
    def size(self) -> int:
        """The number of points to try."""
        lists = (values for values in self.space.values() if isinstance(values, list))
        count = self.points or math.prod(map(len, lists))
        return count * self.pbt.rounds if self.pbt and self.format_version == 1 else count

    @property
    def milestones(self) -> list[float]:
        """The shares of the budget at which trials are compared."""
        if self.pbt and self.seeds == 1:  # in format 1, a point's seeds had to keep its values
            return [n / (self.pbt.rounds + 1) for n in range(1, self.pbt.rounds + 1)]
        return self.asha.rungs if self.asha else []

    @field_validator("asha", "pbt", mode="before")
    @classmethod
    def _take_a_switch(cls, value: Any) -> Any:
        return ({} if value else None) if isinstance(value, bool) else value

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        ranges = [key for key, values in self.space.items() if isinstance(values, Range)]
        if "seed" in self.space:
            raise ValueError("space.seed: write 'seeds: N' instead, for N trials of each point.")
        if self.search == "grid" and ranges:
            raise ValueError(
                f"space.{ranges[0]}: a grid needs a list of values. List them, or set "
                "'search: random' or 'search: optuna'."
            )
        if self.search == "grid" and self.points:
            raise ValueError(
                "points: a grid tries every point. Remove it, or set 'search: random'."
            )
        if self.search != "grid" and not self.points:
            raise ValueError(f"points: say how many points {self.search} search should try.")
        if self.pbt and (self.search != "random" or self.points == 1 or self.asha):
            raise ValueError("pbt: it needs 'search: random', at least 2 points, and no 'asha'.")
        if self.pbt and (fixed := [key for key in self.space if key.startswith(FIXED_IN_PBT)]):
            raise ValueError(f"space.{fixed[0]}: pbt passes weights on, so this can't vary.")
        is_tunes_pbt = self.pbt and self.format_version > 1
        if is_tunes_pbt and (shared := [k for k in self.space if k.startswith(SHARED_IN_PBT)]):
            raise ValueError(
                f"space.{shared[0]}: all members of pbt share it. Set it in 'settings'."
            )
        if self.size * self.seeds > MOST_TRIALS:
            raise ValueError(
                f"that makes {self.size * self.seeds:,} trials, and the limit is {MOST_TRIALS:,}. "
                "Use fewer points or seeds."
            )
        return self


def trial_name(point: int, repeat: int) -> str:
    return f"point{point + 1:03}-trial{repeat + 1}"


def trial_numbers(name: str) -> tuple[int, int]:
    point, repeat = re.findall(r"\d+", name)
    return int(point) - 1, int(repeat) - 1
