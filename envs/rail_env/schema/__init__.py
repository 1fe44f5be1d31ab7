"""The tables of a scenario, and what each field may hold."""

from rail_env.schema.railway import (
    Demand,
    Disturbances,
    Flow,
    Junction,
    Link,
    Maintenance,
    Order,
    Stock,
    Terminal,
    TrainGroup,
)
from rail_env.schema.state import Delivery, StateTable, StockState, TrainState
from rail_env.schema.tables import FORMAT_VERSION, Tables

__all__ = [
    "FORMAT_VERSION",
    "Delivery",
    "Demand",
    "Disturbances",
    "Flow",
    "Junction",
    "Link",
    "Maintenance",
    "Order",
    "StateTable",
    "Stock",
    "StockState",
    "Tables",
    "Terminal",
    "TrainGroup",
    "TrainState",
]
