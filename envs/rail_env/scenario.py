"""The tables of a scenario, and what each field may hold."""

import unicodedata
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from rail_env import limits
from rail_env.checks import check_scenario

FORMAT_VERSION = 1


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}.")
    return value


def _not_vanishing(value: float) -> float:
    if 0 < value < limits.SMALLEST_FIGURE:
        raise ValueError(f"{value:g} is too small. Use at least {limits.SMALLEST_FIGURE:f}.")
    return value


def _tidy_name(name: str) -> str:
    if any(unicodedata.category(letter) == "Cc" for letter in name):
        raise ValueError(f"{name!r} holds a control character. Remove it.")
    # Names that look alike must match, however an editor encodes a space or an accent.
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


_NUMERIC = BeforeValidator(_not_a_flag)
_SIZEABLE = AfterValidator(_not_vanishing)
Amount = Annotated[float, Field(ge=0, le=limits.LARGEST_FIGURE), _NUMERIC, _SIZEABLE]
Positive = Annotated[float, Field(gt=0, le=limits.LARGEST_FIGURE), _NUMERIC, _SIZEABLE]
Spread = Annotated[float, Field(ge=0, lt=1), _NUMERIC]
Count = Annotated[int, Field(ge=0), _NUMERIC]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.NAME_LENGTH),
    AfterValidator(_tidy_name),
]


class _Table(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _leave_out_blanks(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        return {key: value for key, value in data.items() if value is not None or key not in known}


class Stock(_Table):
    product: Name | None = None
    initial_t: Amount
    capacity_t: Positive
    refill_t_per_h: Amount = 0.0
    drain_t_per_h: Amount = 0.0

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.initial_t > self.capacity_t:
            raise ValueError("initial_t is more than capacity_t. Lower it, or raise the capacity.")
        return self


class Terminal(_Table):
    name: Name
    kind: Annotated[Literal["mine", "port"], BeforeValidator(_lower_case)]
    rate_t_per_h: Positive
    slots: Annotated[int, Field(ge=1, le=limits.SLOTS), _NUMERIC] = 1
    release_h: Amount = 0.0
    stocks: tuple[Stock, ...] = Field(default=(), max_length=limits.STOCKS)

    @model_validator(mode="after")
    def _stocks_suit_kind(self) -> Self:
        if self.kind == "mine" and any(stock.drain_t_per_h for stock in self.stocks):
            raise ValueError("a mine's stocks refill. Use refill_t_per_h, not drain_t_per_h.")
        if self.kind == "port" and any(stock.refill_t_per_h for stock in self.stocks):
            raise ValueError("a port's stocks drain. Use drain_t_per_h, not refill_t_per_h.")
        if len({stock.product for stock in self.stocks}) < len(self.stocks):
            raise ValueError("two stocks hold the same product. Keep one stock for each.")
        return self


class Junction(_Table):
    name: Name


class Link(_Table):
    origin: Name = Field(alias="from")
    destination: Name = Field(alias="to")
    loaded_h: Amount
    empty_h: Amount


class Flow(_Table):
    mine: Name
    port: Name
    demand_t: Amount
    product: Name | None = None
    priority: Positive = 1.0

    def __str__(self) -> str:
        return f"{self.mine} to {self.port}" + (f" ({self.product})" if self.product else "")


class TrainGroup(_Table):
    capacity_t: Positive
    count: Count = 1
    start: Name | None = None  # without one, a train starts at the port of its first flow
    available_h: Amount = 0.0


class Maintenance(_Table):
    terminal: Name
    start_h: Amount
    hours: Amount


class Disturbances(_Table):
    transit_spread: Spread = 0.0
    service_spread: Spread = 0.0
    demand_spread: Spread = 0.0
    outage_every_h: Annotated[Positive, Field(ge=1)] | None = None
    outage_h: Amount | None = None

    @model_validator(mode="after")
    def _outages_complete(self) -> Self:
        if (self.outage_every_h is None) != (self.outage_h is None):
            raise ValueError("outage_every_h and outage_h go together. Give both or neither.")
        return self


class Scenario(_Table):
    """A railway, its demand and its fleet. Every instance has passed all the checks."""

    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION), _NUMERIC] = FORMAT_VERSION
    name: Name
    horizon_days: Annotated[Positive, Field(le=limits.HORIZON_DAYS)] = 30.0
    terminals: tuple[Terminal, ...] = Field(min_length=1, max_length=limits.TERMINALS)
    junctions: tuple[Junction, ...] = Field(default=(), max_length=limits.JUNCTIONS)
    links: tuple[Link, ...] = Field(min_length=1, max_length=limits.LINKS)
    flows: tuple[Flow, ...] = Field(min_length=1, max_length=limits.FLOWS)
    fleet: tuple[TrainGroup, ...] = Field(min_length=1, max_length=limits.TRAINS)
    maintenance: tuple[Maintenance, ...] = Field(default=(), max_length=limits.MAINTENANCE_WINDOWS)
    disturbances: Disturbances = Disturbances()

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        check_scenario(self)
        return self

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
    def trains(self) -> list[TrainGroup]:
        """Each train's row of the fleet."""
        return [group for group in self.fleet for _ in range(group.count)]
