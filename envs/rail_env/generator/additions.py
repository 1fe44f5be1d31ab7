"""Ways to change a generated railway, most of them with what format 2 adds. Each works in place."""

import math
from itertools import accumulate

import numpy as np

from rail_env.generator.sampler import Row, Sampler
from rail_env.network import build_network
from rail_env.scenario import Scenario
from rail_env.track import Paths


def other_horizon(rng: Sampler, railway: Row) -> None:
    """Change the horizon, and scale demand with it."""
    railway["horizon_days"] = days = rng.pick([14, 21, 31, 45, 60])
    for flow in railway["flows"]:
        flow["demand_t"] = round(flow["demand_t"] * days / 30, -3)
    for window in railway.get("maintenance", ()):
        window["start_h"] = round(window["start_h"] * days / 30)


def other_fleet_size(rng: Sampler, railway: Row) -> None:
    _scale_fleet(railway, rng.between(0.75, 1.25))


def warm_up(rng: Sampler, railway: Row) -> None:
    """Add a warm-up of one to two round trips, and cut the fleet, since it then carries more."""
    trip_h = build_network(_probe(railway)).trip_h[:, -1]
    railway["warm_up_days"] = math.ceil(trip_h[trip_h < np.inf].max() / 24 * rng.between(1, 2))
    _scale_fleet(railway, 0.88)


def single_track(rng: Sampler, railway: Row) -> None:
    """Make the used links single track, some with barely enough loops, and add a few trains."""
    clearance_h = rng.pick([0, 0.05, 0.1, 0.2])
    busiest, share = rng.between(0.6, 0.95), rng.pick([0.7, 1, 1])
    for link, per_h in zip(railway["links"], _loads_an_hour(railway), strict=True):
        if per_h and rng.chance(share):
            headway_h = rng.between(0.6 * busiest, busiest) / per_h
            link["clearance_h"] = round(min(clearance_h, headway_h / 10), 2)
            both_ways_h = link["loaded_h"] + link["empty_h"]
            sections = both_ways_h / (min(headway_h, 10) - 2 * link["clearance_h"])
            link["loops"] = min(int(sections), 60)
    _scale_fleet(railway, 1 + 0.15 * share)


def possession(rng: Sampler, railway: Row) -> None:
    """One long closure of a link in use, and perhaps a weekly short one."""
    loads = zip(railway["links"], _loads_an_hour(railway), strict=True)
    names = [f"{link['from']} to {link['to']}" for link, per_h in loads if per_h]
    start_h = rng.between(0.15 * _horizon_h(railway), 0.8 * _horizon_h(railway), 6)
    windows = [{"link": rng.pick(names), "start_h": start_h, "hours": rng.between(12, 48, 6)}]
    if rng.chance(0.4):
        weekly = {"start_h": rng.whole(0, 160), "hours": rng.whole(4, 8), "every_h": 168}
        windows.append({"link": rng.pick(names)} | weekly)
    railway["maintenance"] = [*railway.get("maintenance", ()), *windows]


def shifts(rng: Sampler, railway: Row) -> None:
    """A terminal that closes every night, and works faster by day."""
    terminal, hours = rng.pick(railway["terminals"]), rng.whole(4, 10)
    terminal["rate_t_per_h"] = round(terminal["rate_t_per_h"] * 24 / (24 - hours / 2), -1)
    nightly = {"terminal": terminal["name"], "start_h": 22, "hours": hours, "every_h": 24}
    railway["maintenance"] = [*railway.get("maintenance", ()), nightly]


def dated_demand(rng: Sampler, railway: Row) -> None:
    """Ships for some flows and quotas for others, some of them due after the horizon."""
    scenario, horizon_h = _probe(railway), _horizon_h(railway)
    first_trip_h = build_network(scenario).trip_h[:, -1].min(axis=0)
    load_t = max(group.capacity_t for group in scenario.fleet)
    railway["demand"] = rows = []
    for number, flow in enumerate(railway["flows"]):
        kind = rng.pick(["ships", "ships", "quotas", None]) if number else "ships"
        if kind is None:
            continue
        total_t = flow.pop("demand_t")
        if kind == "ships":
            count = max(1, min(round(total_t / load_t / rng.between(3, 7)), 12))
            weights = [rng.between(0.6, 1.4) for _ in range(count)]
        else:
            weights = [1.0] * max(1, round(horizon_h / rng.pick([168, 360])))
        lead_h = 0 if scenario.warm_up_days else min(first_trip_h[number], horizon_h / 2)
        opens_h, quota_share = 0.0, rng.pick([0.5, 0.8])
        for weight, so_far in zip(weights, accumulate(weights), strict=True):
            due_h = lead_h + (horizon_h - lead_h) * so_far / sum(weights)
            row = {"flow": number + 1, "tonnes": round(total_t * weight / sum(weights), -2)}
            if kind == "ships":
                due_h = round(due_h * rng.between(0.8, 1.05))
                row |= {"from_h": max(0, min(due_h, horizon_h) - 24 * rng.whole(4, 10))}
                row |= {"late_share": rng.pick([0, 0.3, 0.5, 0.7])}
            else:
                row |= {"from_h": opens_h, "late_share": quota_share}
            rows.append(row | {"due_h": (opens_h := round(due_h))})


def restricted_trains(rng: Sampler, railway: Row) -> None:
    """Part of the largest group may serve only about half of the flows."""
    group = max(railway["fleet"], key=lambda each: each["count"])
    numbers = rng.shuffled(list(range(1, len(railway["flows"]) + 1)))
    restricted = int(group["count"] * rng.between(0.2, 0.5))
    group["count"] -= restricted
    flows = sorted(numbers[: math.ceil(len(numbers) / 2)])
    railway["fleet"].append(group | {"count": restricted, "flows": flows})


def must_keep_orders(rng: Sampler, railway: Row) -> None:
    network = build_network(_probe(railway))
    railway["orders"] = [
        {"train": number, "flow": 1 + int(rng.pick(list(np.flatnonzero(trip_h < np.inf))))}
        for number, trip_h in enumerate(network.trip_h[network.trains["size_class"], -1], 1)
        for _ in range(rng.pick([0, 0, 0, 1, 2]))
        if (trip_h < np.inf).any()
    ]


def _scale_fleet(railway: Row, factor: float) -> None:
    for group in railway["fleet"]:
        group["count"] = round(group["count"] * factor)


def _horizon_h(railway: Row) -> float:
    return 24 * railway.get("horizon_days", 30)


def _probe(railway: Row) -> Scenario:
    return Scenario.model_validate(railway | {"name": "probe"})


def _loads_an_hour(railway: Row) -> list[float]:
    """[link]: the loaded trains an hour if all demand were carried."""
    scenario = _probe(railway)
    network, paths = build_network(scenario), Paths(scenario, loaded=True)
    tonnes = np.zeros(len(scenario.links))
    for flow in network.flows:
        tonnes[[leg // 2 for leg in paths.legs(*flow["terminal"])]] += flow["demand_t"]
    return (tonnes / network.trains["load_t"].mean() / network.horizon_h).tolist()
