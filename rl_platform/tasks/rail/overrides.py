"""Change a scenario by `key=value`, such as `flows.3.demand_t=+20%` or `trains=24`."""

import copy
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from rail_env import Scenario, ScenarioError, limits
from rail_env.formats.text import read_yaml
from rail_env.validation import validate_scenario
from rl_platform.core.errors import UserError
from rlp_common.errors import suggest

_RELATIVE = re.compile(r"([-+]\d{1,12}(?:\.\d*)?) ?(%?)")


def apply_overrides(scenario: Scenario, changes: Sequence[str]) -> Scenario:
    """`trains` is applied last, and the other changes in order."""
    if not changes:
        return scenario
    data = scenario.model_dump(mode="json", by_alias=True)
    data["trains"] = trains = len(scenario.trains)
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise UserError(f"'{change}' is not a change. Write it like flows.3.demand_t=+20%.")
        try:
            _set(data, key.strip(), read_yaml(text.encode(errors="replace")))
        except ScenarioError as error:
            raise UserError(f"{change}: {error}") from error
    try:
        wanted = data.pop("trains")
        _check_numbers_hold(scenario, data)
        result = validate_scenario(data)
        return result if wanted is trains else with_trains(result, _whole_number(wanted))
    except ScenarioError as error:
        raise UserError(f"With {' '.join(changes)}: {error}") from error


def _set(table: dict[str, Any], path: str, value: Any) -> None:
    key, _, rest = path.partition(".")
    if key not in table:
        raise ScenarioError(f"unknown key '{key}'. {suggest(key, table)}")
    if not rest:
        table[key] = _new_value(table[key], value)
    elif isinstance(table[key], list):
        _set_in_rows(table[key], rest, value)
    elif isinstance(table[key], dict):
        _set(table[key], rest, value)
    elif key == "state":
        table[key] = {"now": None, "start": None, "trains": [], "stocks": [], "delivered": []}
        _set(table[key], rest, value)
    else:
        raise ScenarioError(f"'{key}' is a single value, with nothing under it.")


def _set_in_rows(rows: list[Any], path: str, value: Any) -> None:
    if path == "new":
        rows.append(copy.deepcopy(value))
        return
    picked, rest = _pick_rows([row for row in rows if isinstance(row, dict)], path)
    if rest:
        for row in picked:
            _set(row, rest, value)
    elif value is None:
        rows[:] = [row for row in rows if not any(row is each for each in picked)]
    else:
        raise ScenarioError("names a whole row. Add a column to the key, or drop it with =null.")


def _pick_rows(rows: list[dict[str, Any]], path: str) -> tuple[list[dict[str, Any]], str]:
    """The rows that a path begins with, and its rest: all, one by number, or some by a name."""
    head, _, rest = path.partition(".")
    if not rows or head in rows[0]:  # a terminal without stocks has nothing to change
        return rows, path
    if re.fullmatch(r"[0-9]{1,9}", head):
        if not 1 <= int(head) <= len(rows):
            raise ScenarioError(f"there is no row {head}. Use 1 to {len(rows)}.")
        return [rows[int(head) - 1]], rest
    names = {value: None for row in rows for value in row.values() if isinstance(value, str)}
    leading = [name for name in names if f"{path}.".startswith(f"{name}.")]  # names may hold dots
    if not leading:
        raise ScenarioError(
            f"'{head}' is no column, row or name. {suggest(head, [*rows[0], *names])}"
        )
    name = max(leading, key=len)
    return [row for row in rows if name in row.values()], path[len(name) + 1 :]


def _new_value(old: Any, new: Any) -> Any:
    """No figure of a scenario is negative, so one with a sign is a change."""
    if not (isinstance(new, str) and (match := _RELATIVE.fullmatch(new))):
        return copy.deepcopy(new)
    try:
        base = float(old)
    except (TypeError, ValueError):
        raise ScenarioError("there is no figure to change. Give a value with no sign.") from None
    result = base + float(match[1]) * (base / 100 if match[2] else 1)
    return round(result) if isinstance(old, int) else result


def _whole_number(value: Any) -> int:
    if not re.fullmatch(r"-?[0-9]{1,9}", str(value)):
        raise ScenarioError("trains: should be a whole number, or a change such as +2 or -20%.")
    return int(value)


def _check_numbers_hold(old: Scenario, new: dict[str, Any]) -> None:
    """A state refers to trains and flows by number, so no change may shift those."""
    if not (old.state and new["state"] and (old.state.trains or old.state.delivered)):
        return
    bare = validate_scenario(new | {"state": None})
    if len(bare.flows) < len(old.flows):
        raise ScenarioError("the state refers to flows by number. Set demand_t=0 to drop one.")
    counts = [group.count for group in old.fleet[:-1]]
    if old.state.trains and counts != [group.count for group in bare.fleet[: len(counts)]]:
        raise ScenarioError("the state refers to trains by number. Resize the fleet with trains=N.")


def with_trains(scenario: Scenario, count: int) -> Scenario:
    """A fleet of the same mix. New trains come last, so the others keep their numbers and luck."""
    if not 1 <= count <= limits.TRAINS:
        raise ScenarioError(f"trains: {count:,} is out of range. Use 1 to {limits.TRAINS:,}.")
    trains = scenario.trains
    kept = _evenly(min(count, len(trains)), len(trains))
    added = _evenly(count - len(kept), len(trains))
    data = scenario.model_dump(by_alias=True)
    data["fleet"] = [
        group.model_dump() | {"count": len(list(run))}
        for group, run in groupby(trains[number] for number in kept + added)
    ]
    if state := data["state"]:
        numbers = {old + 1: new for new, old in enumerate(kept, 1)}
        staying = [row for row in state["trains"] if row["train"] in numbers]
        state["trains"] = [row | {"train": numbers[row["train"]]} for row in staying]
    return validate_scenario(data)


def _evenly(count: int, among: int) -> list[int]:
    return [(2 * step + 1) * among // (2 * count) for step in range(count)]
