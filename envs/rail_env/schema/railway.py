"""The rows of the tables that describe a railway, its demand and its fleet."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rail_env import limits
from rail_env.schema.fields import (
    NUMERIC,
    Amount,
    Count,
    Hour,
    LinkName,
    Name,
    NameList,
    Positive,
    Reference,
    Spread,
    Table,
    TrainReference,
    format_2,
    lower_case,
    split_names,
)


class Stock(Table):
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


class Terminal(Table):
    name: Name
    kind: Annotated[Literal["mine", "port"], BeforeValidator(lower_case)]
    rate_t_per_h: Positive
    slots: Annotated[int, Field(ge=1, le=limits.SLOTS), NUMERIC] = 1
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


class Junction(Table):
    name: Name


class Link(Table):
    origin: Name = Field(alias="from")
    destination: Name = Field(alias="to")
    loaded_h: Amount
    empty_h: Amount
    loops: Annotated[Count, Field(le=limits.LOOPS)] | None = format_2(None)  # makes it single track
    clearance_h: Amount = format_2(0.0)

    def __str__(self) -> str:
        return f"{self.origin} to {self.destination}"

    @property
    def sections(self) -> int:
        return (self.loops or 0) + 1


class Flow(Table):
    mine: Name
    port: Name
    demand_t: Amount | None = None  # rows of dated demand replace it
    product: Name | None = None
    priority: Positive = 1.0

    def __str__(self) -> str:
        return f"{self.mine} to {self.port}" + (f" ({self.product})" if self.product else "")


class Demand(Table):
    """A quota or a ship."""

    flow: Reference
    tonnes: Amount
    due_h: Hour
    from_h: Hour = 0.0
    late_share: Annotated[Amount, Field(le=1)] = 0.0
    name: Reference | None = None


class TrainGroup(Table):
    capacity_t: Positive
    count: Count = 1
    start: Name | None = None  # without one, a train starts at the port of its first flow
    available_h: Hour = 0.0
    names: NameList = format_2((), max_length=limits.TRAINS)
    flows: NameList = format_2((), max_length=limits.FLOWS)  # flows or products; without any, all

    @model_validator(mode="before")
    @classmethod
    def _count_names(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("count") is None:
            names = split_names(data.get("names"))
            if names and isinstance(names, list | tuple):
                return data | {"count": len(names)}
        return data


class Order(Table):
    """A trip that a train must make before the router decides for it."""

    train: TrainReference
    flow: Reference


class Maintenance(Table):
    """A closure of a terminal, or a possession of a link."""

    terminal: Name | None = None
    start_h: Hour
    hours: Amount
    link: LinkName | None = format_2(None)
    every_h: Positive | None = format_2(None)


class Disturbances(Table):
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
