"""The `state` table: the railway at one moment."""

from pydantic import Field

from rail_env import limits
from rail_env.schema.fields import (
    Amount,
    LinkName,
    Moment,
    Name,
    Ordinal,
    Reference,
    Table,
    TrainReference,
    format_2,
)


class TrainState(Table):
    train: TrainReference
    place: Name | None = None
    flow: Reference | None = None  # without one, the train awaits orders
    load_t: Amount = 0.0
    # When it reaches its flow's next terminal. Without a flow: when it is free at `place`. With a
    # link: when it reaches the loop or place named, or else the end of the section or link.
    arrival: Moment | None = None
    service_end: Moment | None = None  # of the loading or unloading under way at `place`
    link: LinkName | None = format_2(None)  # that it is on, or waits at `place` to enter
    section: Ordinal | None = format_2(None)  # like `loop`, from the end that `link` names first
    loop: Ordinal | None = format_2(None)


class StockState(Table):
    terminal: Name
    product: Name | None = None
    stock_t: Amount


class Delivery(Table):
    flow: Reference
    delivered_t: Amount
    demand: Reference | None = format_2(None)  # the row of dated demand that these tonnes filled
    late_t: Amount = format_2(0.0)  # those of them that came late
    late_h: Amount = format_2(0.0)


class StateTable(Table):
    """The railway at one moment. Every episode goes on from there."""

    now: Moment
    start: Moment | None = None  # hour 0 of the horizon; without one, the scenario's, or now
    trains: tuple[TrainState, ...] = Field(default=(), max_length=limits.TRAINS)
    stocks: tuple[StockState, ...] = Field(default=(), max_length=limits.TERMINALS * limits.STOCKS)
    delivered: tuple[Delivery, ...] = Field(
        default=(), max_length=limits.FLOWS + limits.DEMAND_ROWS
    )
