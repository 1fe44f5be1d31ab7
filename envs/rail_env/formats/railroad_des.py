"""Import a model saved by RailroadDES (github.com/MatheusCascalho/RailroadDES)."""

import itertools
import warnings
from datetime import timedelta
from typing import Any

from rail_env import limits
from rail_env.errors import ScenarioError
from rail_env.formats.stand_ins import StandIn


def import_railroad(railroad: StandIn) -> dict[str, Any]:
    """A scenario's plain data, from the stand-in for a `Railroad`."""
    mesh = _get(railroad, "mesh")
    mines = [_terminal(node, "mine") for node in _rows(mesh, "load_points", limits.TERMINALS)]
    ports = [_terminal(node, "port") for node in _rows(mesh, "unload_points", limits.TERMINALS)]
    trains = _rows(railroad, "trains", limits.TRAINS)
    capacities = [_number(_get(train, "load_system"), "capacity") for train in trains]
    data = {
        "name": "RailroadDES model",
        "terminals": mines + ports,
        "links": [_link(transit) for transit in _rows(mesh, "transit_times", limits.LINKS)],
        "flows": [_flow(demand) for demand in _demands(railroad)],
        "fleet": [
            {"capacity_t": capacity, "count": len(list(run))}
            for capacity, run in itertools.groupby(capacities)
        ],
    }
    if any(port["stocks"] for port in ports):
        warnings.warn(
            "RailroadDES ports never drain, so they block once they are full. Convert the model "
            "to YAML, then give each port's stock a drain_t_per_h or remove the stock.",
            stacklevel=2,
        )
    return data


def _terminal(node: StandIn, kind: str) -> dict[str, Any]:
    units = _rows(node, "process_units", limits.SLOTS)
    rates = {
        _number(rate, "rate") for unit in units for rate in _by_product(unit, "rates").values()
    }
    if len(rates) > 1:
        warnings.warn(
            f"'{_name(node)}' has several rates, and a terminal has one: the slowest is used.",
            stacklevel=2,
        )
    refills = {}
    if kind == "mine" and (replenisher := node.attributes.get("replenisher")):
        refills = _by_product(replenisher, "replenish_rates")
    return {
        "name": _name(node),
        "kind": kind,
        "rate_t_per_h": min(rates, default=None),
        "slots": len(units),
        "release_h": _hours(_get(node, "maneuvering_constraint_factory"), "post_operation_time"),
        "stocks": [
            {
                "product": product,
                "initial_t": _number(stock, "_volume"),
                "capacity_t": _number(stock, "capacity"),
                "refill_t_per_h": _number(refills[product], "rate") if product in refills else 0,
            }
            for product, stock in _by_product(node, "stocks").items()
        ],
    }


def _link(transit: StandIn) -> dict[str, Any]:
    return {
        "from": _name(_get(transit, "load_origin")),
        "to": _name(_get(transit, "load_destination")),
        "loaded_h": _hours(transit, "loaded_time"),
        "empty_h": _hours(transit, "empty_time"),
    }


def _demands(railroad: StandIn) -> list[Any]:
    on_root = railroad.attributes.get("demands")
    return _rows(
        railroad if on_root else _get(railroad, "router", "_router"), "demands", limits.FLOWS
    )


def _flow(demand: StandIn) -> dict[str, Any]:
    flow = _get(demand, "flow")
    return {
        "mine": _name(_get(flow, "origin")),
        "port": _name(_get(flow, "destination")),
        "product": _name(_get(flow, "product")),
        "demand_t": _number(demand, "volume"),
    }


def _get(owner: Any, *names: str) -> Any:
    """The attribute under the first of the names that versions of RailroadDES have given it."""
    for name in names:
        if isinstance(owner, StandIn) and owner.attributes.get(name) is not None:
            return owner.attributes[name]
    raise _unexpected(owner, f"has no '{names[0]}'")


def _typed(owner: Any, name: str, kind: Any, noun: str) -> Any:
    value = _get(owner, name)
    if not isinstance(value, kind):
        raise _unexpected(owner, f"has a '{name}' that is not {noun}")
    return value


def _name(thing: Any) -> str:
    name = thing if isinstance(thing, str) else _get(thing, "name", "_name", "_Entity__name")
    if not isinstance(name, str | int):
        raise _unexpected(thing, "has a name that is not text")
    return str(name)


def _number(owner: Any, name: str) -> float:
    return _typed(owner, name, int | float, "a plain number")


def _hours(owner: Any, name: str) -> float:
    return _typed(owner, name, timedelta, "a timedelta") / timedelta(hours=1)


def _rows(owner: Any, name: str, limit: int) -> list[Any]:
    rows = _typed(owner, name, list | tuple | StandIn, "a list")
    rows = rows.elements if isinstance(rows, StandIn) else rows
    if len(rows) > limit:
        raise ScenarioError(f"the model has more than {limit:,} {name}. Make it smaller.")
    return list(rows)


def _by_product(owner: Any, name: str) -> dict[str, Any]:
    table = _typed(owner, name, dict | StandIn, "a mapping")
    table = table.entries if isinstance(table, StandIn) else table
    if len(table) > limits.STOCKS:
        raise ScenarioError(f"a node has more than {limits.STOCKS} {name}. Make the model smaller.")
    return {_name(product): value for product, value in table.items()}


def _unexpected(owner: Any, fault: str) -> ScenarioError:
    return ScenarioError(
        f"in this RailroadDES model, a {type(owner).__name__:.60} {fault}. Save a whole Railroad, "
        "or write the scenario as YAML."
    )
