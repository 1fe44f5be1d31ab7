"""All of a scenario's tables together, with its calendar and the names of its rows."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, model_validator

from rail_env import limits
from rail_env.errors import ScenarioError
from rail_env.schema.fields import NUMERIC, Amount, Moment, Name, Positive, Table, format_2
from rail_env.schema.railway import (
    Demand,
    Disturbances,
    Flow,
    Junction,
    Link,
    Maintenance,
    Order,
    Terminal,
    TrainGroup,
)
from rail_env.schema.state import StateTable

FORMAT_VERSION = 2


class Tables(Table):
    """A scenario's tables, each valid in itself. `Scenario` checks that they agree."""

    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION), NUMERIC] = 1
    name: Name
    horizon_days: Annotated[Positive, Field(le=limits.HORIZON_DAYS)] = 30.0
    start: Moment | None = format_2(None)
    warm_up_days: Annotated[Amount, Field(le=limits.WARM_UP_DAYS)] = format_2(0.0)
    terminals: tuple[Terminal, ...] = Field(min_length=1, max_length=limits.TERMINALS)
    junctions: tuple[Junction, ...] = Field(default=(), max_length=limits.JUNCTIONS)
    links: tuple[Link, ...] = Field(min_length=1, max_length=limits.LINKS)
    flows: tuple[Flow, ...] = Field(min_length=1, max_length=limits.FLOWS)
    demand: tuple[Demand, ...] = format_2((), max_length=limits.DEMAND_ROWS)
    fleet: tuple[TrainGroup, ...] = Field(min_length=1, max_length=limits.TRAINS)
    orders: tuple[Order, ...] = format_2((), max_length=limits.ORDERS)
    maintenance: tuple[Maintenance, ...] = Field(default=(), max_length=limits.MAINTENANCE_WINDOWS)
    disturbances: Disturbances = Disturbances()
    state: StateTable | None = None
    _original: "Tables | None" = PrivateAttr(None)  # see `as_variant_of`; never saved

    @model_validator(mode="after")
    def _in_oldest_format(self) -> Self:
        """Set the version to the oldest format that can express this scenario."""
        vars(self)["format_version"] = _oldest_format(self)
        return self

    def as_data(self) -> dict[str, Any]:
        """Plain data with every key, including the unused ones that `model_dump` omits."""
        return _as_data(self)

    def without_state(self) -> Self:
        """The scenario from hour 0: without its state, or the orders that follow from that."""
        if self.state is None:
            return self
        month = self.model_copy(update={"state": None, "orders": ()})
        return month.model_copy(update={"format_version": _oldest_format(month)})

    def as_variant_of(self, original: "Tables") -> Self:
        """A copy that reuses the original's warm-up, as far as that fits.

        Two warm-ups differ by more than most changes gain, which would hide a what-if's effect.
        """
        if not self.warm_up_days or self.warm_up_days != original.warm_up_days or self == original:
            return self
        variant = self.model_copy()
        variant._original = original
        return variant

    def content(self) -> str:
        """Text that differs between any two scenarios that may play differently."""
        return self.model_dump_json() + (self._original.content() if self._original else "")

    @property
    def horizon_h(self) -> float:
        return 24.0 * self.horizon_days

    @property
    def hour_zero(self) -> datetime | None:
        """The date of hour 0, or None if the scenario has no calendar."""
        if self.start is None and self.state:
            return self.state.start or self.state.now
        return self.start

    @property
    def now_h(self) -> float:
        """The hour at which an episode begins."""
        return self.hour_of(self.state.now) if self.state else 0.0

    def hour_of(self, moment: float | datetime) -> float:
        """An hour or a date, as an hour."""
        if isinstance(moment, datetime):
            return (moment - self._calendar()) / timedelta(hours=1)
        return moment

    def moment_of(self, hour: float) -> datetime:
        """The date of an hour, to the minute."""
        return self._calendar() + timedelta(minutes=round(60 * hour))

    def _calendar(self) -> datetime:
        if self.hour_zero is None:
            raise ScenarioError(
                "dates need the scenario's 'start', the date and time of hour 0. Add it, like "
                "2026-03-01 00:00."
            )
        return self.hour_zero

    @property
    def trains(self) -> list[TrainGroup]:
        """Each train's row of the fleet."""
        return [group for group in self.fleet for _ in range(group.count)]

    @property
    def train_names(self) -> list[str]:
        """A train without a name goes by its number."""
        names = (name for group in self.fleet for name in group.names or [""] * group.count)
        return [name or str(number) for number, name in enumerate(names, 1)]

    @property
    def flow_names(self) -> list[str]:
        """Such as 'Pit to Quay (coal)'. A second flow of that name gets '#2'."""
        seen: Counter[str] = Counter()
        names = []
        for name in map(str, self.flows):
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
        return names

    @property
    def link_names(self) -> list[str]:
        return [str(link) for link in self.links]

    @property
    def demand_names(self) -> list[str]:
        return [each.name or f"row {row}" for row, each in enumerate(self.demand, 1)]


def _oldest_format(tables: Tables) -> int:
    return 2 if _uses_format_2(tables) else 1


def _uses_format_2(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_uses_format_2, value))
    if not isinstance(value, Table):
        return False
    for name, field in type(value).model_fields.items():
        held = getattr(value, name)
        if field.exclude_if and not field.exclude_if(held):
            return True
        if _uses_format_2(held):
            return True
    return False


def _as_data(value: Any) -> Any:
    if isinstance(value, Table):
        fields = type(value).model_fields.items()
        return {field.alias or name: _as_data(getattr(value, name)) for name, field in fields}
    return [_as_data(each) for each in value] if isinstance(value, tuple) else value
