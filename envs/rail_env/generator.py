"""New scenarios of the kinds of `corridor` and `harvest`, to try routers on what they never saw.

Places are scattered on a map, and demand is drawn first. Terminals, stocks and the fleet are then
sized to be barely enough for it, since routing matters only where something is scarce.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from rail_env.network import build_network
from rail_env.scenario import Scenario

Row = dict[str, Any]

_HORIZON_H = 720
_PRODUCTS = "soy", "corn", "sugar"


class _Dice:
    """Draws plain, round numbers, as a planner would write them."""

    def __init__(self, seed: int) -> None:
        self._generator = np.random.default_rng(seed)

    def whole(self, low: int, high: int) -> int:
        return int(self._generator.integers(low, high, endpoint=True))

    def between(self, low: float, high: float, step: float = 0.001) -> float:
        return round(max(1, round(self._generator.uniform(low, high) / step)) * step, 3)

    def shuffled(self, items: list[Any]) -> list[Any]:
        return [items[index] for index in self._generator.permutation(len(items))]

    def pick(self, items: list[Any]) -> Any:
        return self.shuffled(items)[0]


def generate_scenario(kind: str, seed: int) -> Scenario:
    return Scenario.model_validate({"name": f"{kind}-{seed}"} | KINDS[kind](_Dice(seed)))


def _corridor(dice: _Dice) -> Row:
    """A line from every mine to every port, one kind of train, and no stocks."""
    mines, ports = _names("Mine", dice.whole(4, 8)), _names("Port", dice.whole(2, 4))
    load_t, side_h = dice.between(4000, 8000, 500), dice.between(35, 55)
    spot = {name: (dice.between(0, side_h), dice.between(0, side_h)) for name in mines + ports}
    links = []
    for mine, port in product(mines, ports):
        hours = max(4, round(math.dist(spot[mine], spot[port])))
        links.append({"from": mine, "to": port, "loaded_h": hours, "empty_h": hours})
    flows = [
        {"mine": mine, "port": port, "demand_t": load_t * dice.whole(9, 31)}
        for mine, port in _pairs(dice, mines, ports)
    ]
    railway = {
        "terminals": [_terminal(dice, name, flows, 1, (0.6, 0.95)) for name in mines + ports],
        "links": links,
        "flows": flows,
        "disturbances": _spreads(dice, "transit_spread", "service_spread"),
    }
    # Trains that change flows run less empty than shuttles, so it takes a cut to make them scarce.
    counts = _shares(_trains_needed(railway, load_t) * dice.between(0.72, 0.88), len(ports))
    fleet = [
        {"count": count, "capacity_t": load_t, "start": port}
        for count, port in zip(counts, ports, strict=True)
    ]
    return railway | {"fleet": fleet}


def _harvest(dice: _Dice) -> Row:
    """A branching line with products, stocks, a mixed fleet, priorities and outages."""
    mines, ports = _names("Mine", dice.whole(3, 6)), _names("Port", dice.whole(2, 3))
    junctions = _names("Junction", dice.whole(2, 4))
    products = list(_PRODUCTS[: dice.whole(2, 3)])
    grown = {mine: dice.shuffled(products)[: dice.pick([1, 1, 2])] for mine in mines}
    flows = [
        {"mine": mine, "port": port, "product": dice.pick(grown[mine])}
        | {"demand_t": dice.between(50e3, 150e3, 6000), "priority": dice.pick([1] * 6 + [1.5, 2])}
        for mine, port in _pairs(dice, mines, ports)
    ]
    terminals = [
        _terminal(dice, name, flows, dice.pick([1, 1, 2]), (0.4, 0.7))
        | {"release_h": dice.between(1, 3, 0.5), "stocks": _stocks(dice, name, flows)}
        for name in mines + ports
    ]
    outages = {"outage_every_h": dice.between(200, 450, 50), "outage_h": dice.whole(6, 14)}
    railway = {
        "terminals": terminals,
        "junctions": [{"name": name} for name in junctions],
        "links": _branching_line(dice, mines, junctions, ports),
        "flows": flows,
        "maintenance": [
            {
                "terminal": name,
                "start_h": dice.between(100, 600, 12),
                "hours": 12 * dice.whole(2, 4),
            }
            for name in dice.shuffled(mines + ports)[: dice.whole(1, 3)]
        ],
        "disturbances": _spreads(dice, "transit_spread", "service_spread", "demand_spread")
        | outages,
    }
    return railway | {"fleet": _mixed_fleet(dice, railway, ports)}


KINDS: dict[str, Callable[[_Dice], Row]] = {"corridor": _corridor, "harvest": _harvest}


def _names(noun: str, count: int) -> list[str]:
    return [f"{noun} {number}" for number in range(1, count + 1)]


def _pairs(dice: _Dice, mines: list[str], ports: list[str]) -> list[tuple[str, str]]:
    """About two flows for each mine, and at least one for every terminal."""
    needed = {(mine, ports[number % len(ports)]) for number, mine in enumerate(mines)}
    others = dice.shuffled([pair for pair in product(mines, ports) if pair not in needed])
    return sorted([*needed, *others[: len(mines) + dice.whole(-1, 2)]])


def _kind(name: str) -> str:
    return name.split()[0].lower()


def _wanted_t_per_h(name: str, flows: list[Row]) -> float:
    return sum(flow["demand_t"] for flow in flows if flow[_kind(name)] == name) / _HORIZON_H


def _terminal(
    dice: _Dice, name: str, flows: list[Row], slots: int, busy: tuple[float, float]
) -> Row:
    """`busy` is the range of the share of its hours that all the demand would take."""
    needed = _wanted_t_per_h(name, flows) / slots
    rate = max(300, dice.between(needed / busy[1], needed / busy[0], 10))
    return {"name": name, "kind": _kind(name), "rate_t_per_h": rate, "slots": slots}


def _stocks(dice: _Dice, name: str, flows: list[Row]) -> list[Row]:
    pace = "refill_t_per_h" if _kind(name) == "mine" else "drain_t_per_h"
    stocks = []
    for cargo in _PRODUCTS:
        if needed := _wanted_t_per_h(name, [flow for flow in flows if flow["product"] == cargo]):
            capacity_t = max(25_000, dice.between(140 * needed, 240 * needed, 5000))
            initial_t = dice.between(0.15 * capacity_t, 0.55 * capacity_t, 1000)
            stocks.append(
                {"product": cargo, "initial_t": initial_t, "capacity_t": capacity_t}
                | {pace: dice.between(0.9 * needed, 1.25 * needed, 10)}
            )
    return stocks


def _branching_line(
    dice: _Dice, mines: list[str], junctions: list[str], ports: list[str]
) -> list[Row]:
    """A trunk of junctions, mines along it, ports off its far end, and one line that skips it."""

    def link(origin: str, destination: str, shortest_h: float, longest_h: float) -> Row:
        loaded_h = dice.between(shortest_h, longest_h, 0.1)
        empty_h = dice.between(0.78 * loaded_h, 0.88 * loaded_h, 0.1)
        return {"from": origin, "to": destination, "loaded_h": loaded_h, "empty_h": empty_h}

    return [
        *(link(mine, dice.pick(junctions), 6, 24) for mine in mines),
        *(link(junctions[i], junctions[i + 1], 6, 15) for i in range(len(junctions) - 1)),
        *(link(dice.pick(junctions[-2:]), port, 9, 21) for port in ports),
        link(dice.pick(mines), dice.pick(ports), 18, 30),
    ]


def _mixed_fleet(dice: _Dice, railway: Row, ports: list[str]) -> list[Row]:
    """Small and large trains, and a few of a middle size that join late."""
    middle_t, spread_t = dice.between(5000, 7000, 200), dice.between(800, 1600, 200)
    trains = _trains_needed(railway, middle_t) * dice.between(0.88, 1.02)
    late = dice.whole(1, 3)
    small, large = _shares(trains - late, 2)
    return [
        {"count": large, "capacity_t": middle_t + spread_t, "start": dice.pick(ports)},
        {"count": small, "capacity_t": middle_t - spread_t, "start": dice.pick(ports)},
        {"count": late, "capacity_t": middle_t, "start": dice.pick(ports)}
        | {"available_h": 12 * dice.whole(1, 6)},
    ]


def _spreads(dice: _Dice, *names: str) -> Row:
    return {name: dice.between(0.1, 0.22, 0.05) for name in names}


def _trains_needed(railway: Row, load_t: float) -> float:
    """To carry all the demand, were each train to shuttle on one flow and never wait."""
    probe = Scenario.model_validate(railway | {"name": "probe", "fleet": [{"capacity_t": load_t}]})
    network = build_network(probe)
    round_trip_h = network.trip_h[0, -1]
    return float(network.flows["demand_t"] @ round_trip_h) / load_t / _HORIZON_H


def _shares(total: float, parts: int) -> list[int]:
    return [(round(total) + part) // parts for part in range(parts)]
