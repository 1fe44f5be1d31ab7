"""Railways with several layouts, in format 1 and for a month of 30 days.

Places are scattered on a map, and demand is drawn first. Terminals, stocks and the fleet are then
sized to be barely enough for it, since routing matters only where something is scarce.
"""

import math
from itertools import pairwise, product

from rail_env.generator.sampler import Row, Sampler
from rail_env.network import build_network
from rail_env.scenario import Scenario

Range = tuple[int, int]

_HORIZON_H = 720
_PRODUCTS = "soy", "corn", "sugar"


def corridor(rng: Sampler, mine_range: Range = (4, 8), port_range: Range = (2, 4)) -> Row:
    """A line from every mine to every port, one kind of train, and no stocks."""
    mines, ports = (_names("Mine", rng.whole(*mine_range)), _names("Port", rng.whole(*port_range)))
    load_t, side_h = rng.between(4000, 8000, 500), rng.between(35, 55)
    spot = {name: (rng.between(0, side_h), rng.between(0, side_h)) for name in mines + ports}
    links = []
    for mine, port in product(mines, ports):
        hours = max(4, round(math.dist(spot[mine], spot[port])))
        links.append({"from": mine, "to": port, "loaded_h": hours, "empty_h": hours})
    flows = [
        {"mine": mine, "port": port, "demand_t": load_t * rng.whole(9, 31)}
        for mine, port in _pairs(rng, mines, ports)
    ]
    railway = {
        "terminals": [_terminal(rng, name, flows, 1, (0.6, 0.95)) for name in mines + ports],
        "links": links,
        "flows": flows,
        "disturbances": _spreads(rng, "transit_spread", "service_spread"),
    }
    # Trains that change flows run less empty than shuttles, so scarcity needs a smaller fleet.
    counts = _shares(_trains_needed(railway, load_t) * rng.between(0.72, 0.88), len(ports))
    fleet = [
        {"count": count, "capacity_t": load_t, "start": port}
        for count, port in zip(counts, ports, strict=True)
    ]
    return railway | {"fleet": fleet}


def harvest(rng: Sampler, mine_range: Range = (3, 6), port_range: Range = (2, 3)) -> Row:
    """A branching line with products, stocks, a mixed fleet, priorities and outages."""
    mines, ports = (_names("Mine", rng.whole(*mine_range)), _names("Port", rng.whole(*port_range)))
    junctions = _names("Junction", rng.whole(2, 4))
    products = list(_PRODUCTS[: rng.whole(2, 3)])
    grown = {mine: rng.shuffled(products)[: rng.pick([1, 1, 2])] for mine in mines}
    flows = [
        {"mine": mine, "port": port, "product": rng.pick(grown[mine])}
        | {"demand_t": rng.between(50e3, 150e3, 6000), "priority": rng.pick([1] * 6 + [1.5, 2])}
        for mine, port in _pairs(rng, mines, ports)
    ]
    terminals = [
        _terminal(rng, name, flows, rng.pick([1, 1, 2]), (0.4, 0.7))
        | {"release_h": rng.between(1, 3, 0.5), "stocks": _stocks(rng, name, flows)}
        for name in mines + ports
    ]
    outages = {"outage_every_h": rng.between(200, 450, 50), "outage_h": rng.whole(6, 14)}
    railway = {
        "terminals": terminals,
        "junctions": [{"name": name} for name in junctions],
        "links": _branching_line(rng, mines, junctions, ports),
        "flows": flows,
        "maintenance": _maintenance(rng, mines + ports),
        "disturbances": _spreads(rng, "transit_spread", "service_spread", "demand_spread")
        | outages,
    }
    return railway | {"fleet": _mixed_fleet(rng, railway, ports)}


def long_line(rng: Sampler) -> Row:
    """Mines along branches, a main line that takes days to the ports, and trains with no start."""
    mines, ports = _names("Mine", rng.whole(4, 8)), _names("Port", rng.whole(2, 4))
    load_t, products = rng.between(6000, 12000, 500), list(_PRODUCTS[: rng.whole(1, 3)])
    loads = {mine: rng.pick([8, 12, 18, 40]) for mine in mines}
    flows = [
        {"mine": mine, "port": port, "product": rng.pick(products)}
        | {"demand_t": load_t * rng.whole(loads[mine] // 2, loads[mine] * 3 // 2)}
        | {"priority": rng.pick([1, 1, 1, 0.5, 1.1, 1.2])}
        for mine, port in _pairs(rng, mines, ports)
    ]
    junctions = _names("Junction", rng.whole(2, 4))
    links = [_link(rng, near, far, 10, 25) for near, far in pairwise(junctions)]
    links += [_link(rng, junctions[-1], port, 3, 6) for port in ports]
    tips = rng.shuffled(junctions[:-1] * 2)[:2]
    for mine in mines:
        branch = rng.whole(0, 1)
        links.append(_link(rng, mine, tips[branch], 6, 15))
        tips[branch] = mine
    railway = {
        "terminals": [
            _terminal(rng, name, flows, rng.whole(1, 3), (0.45, 0.9))
            | {"release_h": rng.whole(2, 5), "stocks": _stocks(rng, name, flows)}
            for name in mines + ports
        ],
        "junctions": [{"name": name} for name in junctions],
        "links": links,
        "flows": flows,
        "maintenance": _maintenance(rng, mines + ports),
        "disturbances": _spreads(rng, "transit_spread", "service_spread", "demand_spread")
        | {"outage_every_h": rng.between(100, 400, 20), "outage_h": rng.whole(4, 10)},
    }
    trains = _trains_needed(railway, load_t) * rng.between(0.8, 1.15)
    light = round(trains * rng.between(0.05, 0.3))
    fleet = [
        {"count": round(trains) - light, "capacity_t": load_t},
        {"count": light, "capacity_t": load_t - rng.between(1000, 0.4 * load_t, 500)},
    ]
    return railway | {"fleet": fleet}


def large(rng: Sampler) -> Row:
    if rng.chance(0.5):
        return corridor(rng, mine_range=(15, 48), port_range=(6, 15))
    return harvest(rng, mine_range=(12, 30), port_range=(4, 10))


def tiny(rng: Sampler) -> Row:
    make = corridor if rng.chance(0.5) else harvest
    return make(rng, mine_range=(2, 3), port_range=(1, 2))


def _names(noun: str, count: int) -> list[str]:
    return [f"{noun} {number}" for number in range(1, count + 1)]


def _pairs(rng: Sampler, mines: list[str], ports: list[str]) -> list[tuple[str, str]]:
    """About two flows for each mine, and at least one for every terminal."""
    needed = {(mine, ports[number % len(ports)]) for number, mine in enumerate(mines)}
    others = rng.shuffled([pair for pair in product(mines, ports) if pair not in needed])
    return sorted([*needed, *others[: len(mines) + rng.whole(-1, 2)]])


def _kind(name: str) -> str:
    return name.split()[0].lower()


def _wanted_t_per_h(name: str, flows: list[Row]) -> float:
    return sum(flow["demand_t"] for flow in flows if flow[_kind(name)] == name) / _HORIZON_H


def _terminal(
    rng: Sampler, name: str, flows: list[Row], slots: int, busy: tuple[float, float]
) -> Row:
    """A terminal sized so that all demand would take a share of its hours within `busy`."""
    needed = _wanted_t_per_h(name, flows) / slots
    rate = max(300, rng.between(needed / busy[1], needed / busy[0], 10))
    return {"name": name, "kind": _kind(name), "rate_t_per_h": rate, "slots": slots}


def _stocks(rng: Sampler, name: str, flows: list[Row]) -> list[Row]:
    pace = "refill_t_per_h" if _kind(name) == "mine" else "drain_t_per_h"
    stocks = []
    for cargo in _PRODUCTS:
        if needed := _wanted_t_per_h(name, [flow for flow in flows if flow["product"] == cargo]):
            capacity_t = max(25_000, rng.between(140 * needed, 240 * needed, 5000))
            initial_t = rng.between(0.15 * capacity_t, 0.55 * capacity_t, 1000)
            stocks.append(
                {"product": cargo, "initial_t": initial_t, "capacity_t": capacity_t}
                | {pace: rng.between(0.9 * needed, 1.25 * needed, 10)}
            )
    return stocks


def _maintenance(rng: Sampler, terminals: list[str]) -> list[Row]:
    return [
        {"terminal": name, "start_h": rng.between(100, 600, 12), "hours": 12 * rng.whole(2, 4)}
        for name in rng.shuffled(terminals)[: rng.whole(1, 3)]
    ]


def _link(rng: Sampler, origin: str, destination: str, shortest_h: float, longest_h: float) -> Row:
    loaded_h = rng.between(shortest_h, longest_h, 0.1)
    empty_h = rng.between(0.78 * loaded_h, 0.88 * loaded_h, 0.1)
    return {"from": origin, "to": destination, "loaded_h": loaded_h, "empty_h": empty_h}


def _branching_line(
    rng: Sampler, mines: list[str], junctions: list[str], ports: list[str]
) -> list[Row]:
    """A trunk of junctions, mines along it, ports off its far end, and one line that skips it."""
    return [
        *(_link(rng, mine, rng.pick(junctions), 6, 24) for mine in mines),
        *(_link(rng, junctions[i], junctions[i + 1], 6, 15) for i in range(len(junctions) - 1)),
        *(_link(rng, rng.pick(junctions[-2:]), port, 9, 21) for port in ports),
        _link(rng, rng.pick(mines), rng.pick(ports), 18, 30),
    ]


def _mixed_fleet(rng: Sampler, railway: Row, ports: list[str]) -> list[Row]:
    """Small and large trains, and a few of a middle size that join late."""
    middle_t, spread_t = rng.between(5000, 7000, 200), rng.between(800, 1600, 200)
    trains = _trains_needed(railway, middle_t) * rng.between(0.88, 1.02)
    late = rng.whole(1, 3)
    small, large = _shares(max(trains - late, 2), 2)
    return [
        {"count": large, "capacity_t": middle_t + spread_t, "start": rng.pick(ports)},
        {"count": small, "capacity_t": middle_t - spread_t, "start": rng.pick(ports)},
        {"count": late, "capacity_t": middle_t, "start": rng.pick(ports)}
        | {"available_h": 12 * rng.whole(1, 6)},
    ]


def _spreads(rng: Sampler, *names: str) -> Row:
    return {name: rng.between(0.1, 0.22, 0.05) for name in names}


def _trains_needed(railway: Row, load_t: float) -> float:
    """The trains needed for all demand if each shuttled on one flow and never waited."""
    probe = Scenario.model_validate(railway | {"name": "probe", "fleet": [{"capacity_t": load_t}]})
    network = build_network(probe)
    round_trip_h = network.trip_h[0, -1]
    return float(network.flows["demand_t"] @ round_trip_h) / load_t / _HORIZON_H


def _shares(total: float, parts: int) -> list[int]:
    return [(round(total) + part) // parts for part in range(parts)]
