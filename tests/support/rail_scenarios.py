"""Scenarios for the rail tests: one small enough to work out by hand, and random ones."""

from pathlib import Path
from typing import Any

import numpy as np

from rail_env import Scenario

MONDAY = Path(__file__).with_name("rail_monday.yaml")  # `harvest`, on its ninth day


def shuttle_data(**changes: Any) -> dict[str, Any]:
    """One train whose trip takes 10 h: 2 empty, 1 loading, 5 loaded and 2 unloading."""
    return {
        "name": "shuttle",
        "horizon_days": 1,
        "terminals": terminals(),
        "links": [{"from": "Pit", "to": "Quay", "loaded_h": 5, "empty_h": 2}],
        "flows": [flow()],
        "fleet": [{"capacity_t": 100}],
    } | changes


def shuttle(**changes: Any) -> Scenario:
    return Scenario.model_validate(shuttle_data(**changes))


def terminals(
    mine: dict[str, Any] | None = None, port: dict[str, Any] | None = None
) -> list[dict[str, Any]]:
    return [
        {"name": "Pit", "kind": "mine", "rate_t_per_h": 100} | (mine or {}),
        {"name": "Quay", "kind": "port", "rate_t_per_h": 50} | (port or {}),
    ]


def flow(**changes: Any) -> dict[str, Any]:
    return {"mine": "Pit", "port": "Quay", "demand_t": 1000} | changes


def random_scenario(seed: int, outages: bool = True) -> Scenario:
    """A tree of links with every feature of the model. Whole hours make events coincide."""
    draw = np.random.default_rng(seed)

    def between(low: int, high: int) -> int:
        return int(draw.integers(low, high, endpoint=True))

    def pick(choices: list[Any]) -> Any:
        return choices[between(0, len(choices) - 1)]

    def terminal(name: str, kind: str) -> dict[str, Any]:
        rate = "refill_t_per_h" if kind == "mine" else "drain_t_per_h"
        stocks = [
            {"product": product, "initial_t": between(0, 300), "capacity_t": between(300, 900)}
            | {rate: pick([0, 5, 20, 50])}
            for product in pick([[], products])
        ]
        figures = {"rate_t_per_h": pick([20, 50, 100]), "release_h": between(0, 3)}
        return {"name": name, "kind": kind, "slots": between(1, 3), "stocks": stocks} | figures

    products = ["coal", "ore"]
    mines = [f"mine {number}" for number in range(between(1, 3))]
    ports = [f"port {number}" for number in range(between(1, 3))]
    places = ["yard", *mines, *ports]
    data = {
        "name": f"random {seed}",
        "horizon_days": between(2, 10),
        "terminals": [terminal(name, name.split()[0]) for name in mines + ports],
        "junctions": [{"name": "yard"}],
        "links": [
            {"from": name, "to": pick(places[:number])}
            | {"loaded_h": between(1, 9), "empty_h": between(0, 9)}
            for number, name in enumerate(places[1:], 1)
        ],
        "flows": [
            {"mine": pick(mines), "port": pick(ports), "product": pick(products)}
            | {"demand_t": between(100, 6000), "priority": between(1, 3)}
            for _ in range(between(1, 5))
        ],
        "fleet": [
            {"capacity_t": capacity_t, "count": between(1, 4), "start": pick([None, *places])}
            | {"available_h": pick([0, between(0, 40)])}
            for capacity_t in [100, pick([100, 200]), 400][: between(1, 3)]
        ],
        "maintenance": [
            {"terminal": pick(mines + ports), "start_h": between(0, 90), "hours": between(0, 40)}
            for _ in range(between(0, 4))
        ],
        "disturbances": {"transit_spread": 0.3, "service_spread": 0.2, "demand_spread": 0.1}
        | ({"outage_every_h": 40, "outage_h": 6} if outages else {}),
    }
    return Scenario.model_validate(data)


def single_line(loops: int | None, **changes: Any) -> dict[str, Any]:
    """The shuttle's link as single track: 12 h loaded and 10 h empty, with instant terminals."""
    quick = {"rate_t_per_h": 1e9}
    link = {"from": "Pit", "to": "Quay", "loaded_h": 12, "empty_h": 10, "loops": loops}
    railway = {"terminals": terminals(quick, quick), "links": [link], "flows": [flow(demand_t=1e6)]}
    return shuttle_data(horizon_days=10, start="2026-03-01", **railway) | changes


def random_real_scenario(seed: int) -> Scenario:
    """`random_scenario`, with each addition of format 2 left to chance."""
    data, draw = random_scenario(seed).as_data(), np.random.default_rng([seed, 2])
    horizon_h, flows = 24 * data["horizon_days"], range(1, len(data["flows"]) + 1)

    def between(low: float, high: float) -> int:
        return int(draw.integers(low, high, endpoint=True))

    def pick(choices: Any) -> Any:
        return choices[between(0, len(choices) - 1)]

    def some(most: int) -> range:
        return range(pick([0, between(1, most), between(1, most)]))

    ends = [pick(data["terminals"])["name"], pick(data["terminals"])["name"]]
    data["links"].append({"from": ends[0], "to": ends[1], "loaded_h": 9, "empty_h": 3})
    for link in data["links"]:
        link |= {"loops": pick([None, 0, 1, 2, 3]), "clearance_h": pick([0, 0, 0.5])}
    for link in (pick(data["links"]) for _ in some(3)):
        window = {"start_h": between(0, 90), "hours": between(1, 20), "every_h": pick([None, 36])}
        data["maintenance"].append({"link": f"{link['to']} to {link['from']}"} | window)
    for _ in some(8):
        from_h = pick([0, between(0, horizon_h)])
        data["demand"].append(
            {"flow": pick(flows), "tonnes": 50 * between(1, 20), "late_share": pick([0, 0.5, 1])}
            | {"from_h": from_h, "due_h": from_h + between(0, horizon_h / 2)}
        )
    # The first group is never restricted, and its loads fit every stock.
    data["orders"] = [
        {"train": between(1, data["fleet"][0]["count"]), "flow": pick(flows)} for _ in some(4)
    ]
    for group in data["fleet"][1:]:
        group["flows"] = [pick(flows) for _ in some(2)]
    return Scenario.model_validate(data | {"start": "2026-03-01", "warm_up_days": pick([0, 0, 2])})
