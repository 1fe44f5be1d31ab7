"""The tables of a scenario, and what each field may hold."""

import unicodedata
from collections import Counter
from datetime import date, datetime, timedelta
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
    return tidy_spelling(name)


def tidy_spelling(name: str) -> str:
    """Names that look alike must match, however an editor encodes a space or an accent."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _local_time(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r:.40} is not a date. Write it like 2026-03-09 06:00.") from None
    if moment.tzinfo or moment.year not in limits.YEARS:
        raise ValueError(
            f"should be a local time with no zone, in {limits.YEARS[0]} to {limits.YEARS[-1]}."
        )
    return (moment + timedelta(seconds=0.5)).replace(microsecond=0)  # spreadsheets blur the rest


_NUMERIC = BeforeValidator(_not_a_flag)
_SIZEABLE = AfterValidator(_not_vanishing)
Amount = Annotated[float, Field(ge=0, le=limits.LARGEST_FIGURE), _NUMERIC, _SIZEABLE]
Positive = Annotated[float, Field(gt=0, le=limits.LARGEST_FIGURE), _NUMERIC, _SIZEABLE]
Spread = Annotated[float, Field(ge=0, lt=1), _NUMERIC]
Count = Annotated[int, Field(ge=0), _NUMERIC]
Moment = Annotated[datetime, BeforeValidator(_local_time)]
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


class TrainState(_Table):
    train: Annotated[int, Field(ge=1), _NUMERIC]
    place: Name | None = None
    flow: Name | None = None  # its number or its name; without one, the train awaits orders
    load_t: Amount = 0.0
    arrival: Moment | None = None  # at its flow's next terminal, or without a flow at `place`
    service_end: Moment | None = None  # of the loading or unloading under way at `place`


class StockState(_Table):
    terminal: Name
    product: Name | None = None
    stock_t: Amount


class Delivery(_Table):
    flow: Name
    delivered_t: Amount


class StateTable(_Table):
    """The railway at one moment. Every episode goes on from there."""

    now: Moment
    start: Moment | None = None  # hour 0 of the horizon; without one, now
    trains: tuple[TrainState, ...] = Field(default=(), max_length=limits.TRAINS)
    stocks: tuple[StockState, ...] = Field(default=(), max_length=limits.TERMINALS * limits.STOCKS)
    delivered: tuple[Delivery, ...] = Field(default=(), max_length=limits.FLOWS)

    def hour_of(self, moment: datetime) -> float:
        return (moment - (self.start or self.now)) / timedelta(hours=1)

    def moment_of(self, hour: float) -> datetime:
        """To the minute."""
        return (self.start or self.now) + timedelta(minutes=round(60 * hour))


class Tables(_Table):
    """A scenario's tables, each valid in itself. `Scenario` checks that they agree."""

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
    state: StateTable | None = None

    @property
    def flow_names(self) -> list[str]:
        """Such as 'Pit to Quay (coal)'. A second flow of that name gets '#2'."""
        seen: Counter[str] = Counter()
        names = []
        for name in map(str, self.flows):
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
        return names

    def without_state(self) -> Self:
        """The whole month, from its start."""
        return self.model_copy(update={"state": None})

    @property
    def trains(self) -> list[TrainGroup]:
        """Each train's row of the fleet."""
        return [group for group in self.fleet for _ in range(group.count)]
