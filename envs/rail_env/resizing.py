"""Change the number of trains or loops, or the horizon, and keep the other tables in step."""

from itertools import groupby
from typing import Any

from rail_env import limits
from rail_env.errors import ScenarioError
from rail_env.network import build_network
from rail_env.references import References
from rail_env.scenario import Scenario
from rail_env.schema import Tables
from rail_env.snapshot import changed_links, read_snapshot, state_table
from rail_env.validation import validate_scenario


def with_trains(scenario: Scenario, count: int, keep_numbers: bool = False) -> Scenario:
    """Resize the fleet. New trains come last, so the others keep their numbers and random draws.

    A smaller fleet keeps its mix and is numbered afresh, or with `keep_numbers` loses its last.
    """
    if not 1 <= count <= limits.TRAINS:
        raise ScenarioError(f"trains: {count:,} is out of range. Use 1 to {limits.TRAINS:,}.")
    trains, names = scenario.trains, scenario.train_names
    staying = min(count, len(trains))
    kept = _evenly(staying, staying if keep_numbers else len(trains))
    rows = [(trains[old], names[old] if trains[old].names else None) for old in kept]
    rows += [(trains[old], None) for old in _evenly(count - staying, len(trains))]
    data = scenario.as_data()
    data["fleet"] = []
    for (group, is_named), run in groupby(rows, lambda row: (row[0], row[1] is not None)):
        own = [name for _, name in run]
        data["fleet"].append(dict(group) | {"count": len(own), "names": own if is_named else []})

    references = References(scenario)
    renamed = {
        old: name or new for new, (old, (_, name)) in enumerate(zip(kept, rows, strict=False), 1)
    }

    def of_kept_trains(table: list[dict[str, Any]]) -> list[dict[str, Any]]:
        numbered = ((references.train(row["train"]), row) for row in table)
        return [row | {"train": renamed[old]} for old, row in numbered if old in renamed]

    data["orders"] = of_kept_trains(data["orders"])
    if data["state"]:
        data["state"]["trains"] = of_kept_trains(data["state"]["trains"])
    return validate_scenario(data)


def with_shorter_horizon(scenario: Scenario, days: float) -> Scenario:
    """The first `days` of a scenario without a state, with the demand that falls in them."""
    data, end_h = scenario.as_data(), 24 * days
    data["horizon_days"] = days
    for flow in data["flows"]:
        flow["demand_t"] = flow["demand_t"] and round(
            flow["demand_t"] * days / scenario.horizon_days, 1
        )
    for row in data["demand"]:
        from_h, due_h = scenario.hour_of(row["from_h"]), scenario.hour_of(row["due_h"])
        if from_h < end_h < due_h:
            row |= {"tonnes": row["tonnes"] * (end_h - from_h) / (due_h - from_h), "due_h": end_h}
    return validate_scenario(data)


def trains_on_new_track(old: Scenario, new: Tables) -> list[dict[str, Any]]:
    """The state's trains. One on a link whose loops changed is placed by its arrival time."""
    rows = old.as_data()["state"]["trains"]
    if not (old.state and (changed := changed_links(old, new))):
        return rows
    network, references = build_network(old), References(old)
    table = state_table(old, network, read_snapshot(old, old.state, network), changed)
    by_name = {row["train"]: row for row in table["trains"]}
    return [
        by_name[old.train_names[references.train(row["train"])]] | {"train": row["train"]}
        if row["link"] and changed.intersection(references.links(row["link"]))
        else row
        for row in rows
    ]


def _evenly(count: int, among: int) -> list[int]:
    return [(2 * step + 1) * among // (2 * count) for step in range(count)]
