"""Change a scenario by `key=value`, such as `flows.3.demand_t=+20%` or `trains=24`."""

import copy
import re
import sys
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from rail_env import Scenario, ScenarioError
from rail_env.formats.text import read_yaml
from rail_env.references import References
from rail_env.resizing import trains_on_new_track, with_trains
from rail_env.schema import Tables
from rail_env.validation import validate_scenario, validate_tables
from rl_platform.core.errors import UserError
from rlp_common.errors import suggest

Row = dict[str, Any]

_RELATIVE = re.compile(r"([-+]\d{1,12}(?:\.\d*)?) ?(%?)")


def apply_overrides(scenario: Scenario, changes: Sequence[str]) -> Scenario:
    """A copy of the scenario with the changes applied in order, except that `trains` comes last."""
    if not changes:
        return scenario
    data = scenario.as_data()
    data["trains"] = trains = len(scenario.trains)
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise UserError(f"'{change}' is not a change. Write it like flows.3.demand_t=+20%.")
        try:
            _apply(data, key.strip(), read_yaml(text.encode(errors="replace")))
        except ScenarioError as error:
            raise UserError(f"{change}: {error}") from error
    try:
        wanted = data.pop("trains")
        tables = validate_tables(_without(data, "state"))
        _check_numbers_hold(scenario, tables, keeps_state=bool(data["state"]))
        if scenario.state and isinstance(data["state"], dict):
            _refit_state(scenario, tables, data["state"])
        result = validate_scenario(data)
        return result if wanted is trains else _resized(result, _whole_number(wanted))
    except ScenarioError as error:
        raise UserError(f"With {' '.join(changes)}: {error}") from error


def _apply(data: Row, path: str, value: Any) -> None:
    """Set one value by its dotted path, which may also begin with a workbook sheet's name."""
    path = re.sub(r"^state_", "state.", path.removeprefix("scenario."))
    if path.partition(".")[0] == "stocks":
        _set_in_stocks(data, path, value)
    elif re.fullmatch(r"flows\.(.*\.)?demand_t", path) and data["demand"]:
        _set_in_dated_flows(data, path, value)
    else:
        _set(data, path, value)


def _set_in_stocks(data: Row, path: str, value: Any) -> None:
    terminals = {each.get("name"): each for each in _rows(data["terminals"])}
    sheet = {
        "stocks": [
            {"terminal": name} | stock
            for name, terminal in terminals.items()
            for stock in _rows(terminal.get("stocks"))
        ]
    }
    if not sheet["stocks"] and path not in ("stocks", "stocks.new"):
        raise ScenarioError("no terminal has stocks. Add one with stocks.new={terminal: ...}.")
    _set(sheet, path, value)
    for terminal in terminals.values():
        terminal["stocks"] = []
    if sheet["stocks"] is not None and sheet["stocks"] != _rows(sheet["stocks"]):
        raise ScenarioError("a stock holds keys with values, such as {terminal: Pit, ...}.")
    for stock in _rows(sheet["stocks"]):
        if (name := str(stock.pop("terminal", ""))) not in terminals:
            raise ScenarioError(f"unknown terminal '{name}'. {suggest(name, map(str, terminals))}")
        terminals[name]["stocks"].append(stock)


def _set_in_dated_flows(data: Row, path: str, value: Any) -> None:
    """Set flows' `demand_t`. A flow with dated demand has its rows scaled to the new total."""
    scenario = validate_tables(_without(data, "trains", "state"))
    references, flows = References(scenario), data["flows"]
    owners = [references.flow(row.flow) for row in scenario.demand]
    total_t = dict.fromkeys(owners, 0.0)
    for number, row in zip(owners, scenario.demand, strict=True):
        flows[number]["demand_t"] = total_t[number] = total_t[number] + row.tonnes
    _set(data, path, value)
    wanted = validate_tables(_without(data, "trains", "state")).flows
    for number, row, checked in zip(owners, data["demand"], scenario.demand, strict=True):
        if (wanted_t := wanted[number].demand_t) != total_t[number]:
            if wanted_t is None or not total_t[number]:
                raise ScenarioError("that flow's demand is in the 'demand' table. Change it there.")
            row["tonnes"] = checked.tonnes * wanted_t / total_t[number]
        flows[number]["demand_t"] = None


def _without(data: Row, *keys: str) -> Row:
    return {key: value for key, value in data.items() if key not in keys}


def _rows(table: Any) -> list[Row]:
    """A table's rows, or none if an earlier change replaced it with something else."""
    return [row for row in table if isinstance(row, dict)] if isinstance(table, list) else []


def _set(table: Row, path: str, value: Any) -> None:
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
    picked, rest = _pick_rows(_rows(rows), path)
    if rest:
        if _RELATIVE.fullmatch(str(value)):  # such as `links.loops=+1`, for the links with loops
            picked = [row for row in picked if row.get(rest, "") is not None] or picked
        for row in picked:
            _set(row, rest, value)
    elif value is None:
        rows[:] = [row for row in rows if not any(row is each for each in picked)]
    else:
        raise ScenarioError("names a whole row. Add a column to the key, or drop it with =null.")


def _pick_rows(rows: list[Row], path: str) -> tuple[list[Row], str]:
    """The rows that the path's start selects (all, by number or by name), and its rest."""
    head, _, rest = path.partition(".")
    if not rows or not path or head in rows[0]:  # a terminal without stocks has nothing to change
        return rows, path
    if re.fullmatch(r"[0-9]{1,9}", head):
        if not 1 <= int(head) <= len(rows):
            raise ScenarioError(f"there is no row {head}. Use 1 to {len(rows)}.")
        return [rows[int(head) - 1]], rest
    names = dict.fromkeys(name for row in rows for name in _names_of(row))
    leading = [name for name in names if f"{path}.".startswith(f"{name}.")]  # names may hold dots
    if not leading:
        raise ScenarioError(
            f"'{head}' is no column, row or name. {suggest(head, [*rows[0], *names])}"
        )
    name = max(leading, key=len)
    return _pick_rows([row for row in rows if name in _names_of(row)], path[len(name) + 1 :])


def _names_of(row: Row) -> list[str]:
    """The names by which a row can be selected: its text cells, and 'A to B' for a link or flow."""
    names = [value for value in row.values() if isinstance(value, str)]
    if "from" in row:
        names += [f"{row['from']} to {row.get('to')}", f"{row.get('to')} to {row['from']}"]
    if "mine" in row:
        names.append(ends := f"{row['mine']} to {row.get('port')}")
        names += [f"{ends} ({row['product']})"] if row.get("product") else []
    return names


def _new_value(old: Any, new: Any) -> Any:
    """The value after a change. A signed one is relative, and moves a date by that many hours."""
    if not (isinstance(new, str) and (match := _RELATIVE.fullmatch(new))):
        return copy.deepcopy(new)
    step, is_percent = float(match[1]), bool(match[2])
    try:
        if isinstance(old, datetime) and not is_percent:
            return old + timedelta(hours=step)
        base = float(old)
    except (TypeError, ValueError, OverflowError):
        raise ScenarioError("there is no figure to change. Give a value with no sign.") from None
    result = base + step * (base / 100 if is_percent else 1)
    return round(result) if isinstance(old, int) else result


def _whole_number(value: Any) -> int:
    if not re.fullmatch(r"-?[0-9]{1,9}", str(value)):
        raise ScenarioError("trains: should be a whole number, or a change such as +2 or -20%.")
    return int(value)


def _resized(scenario: Scenario, count: int) -> Scenario:
    """Resize the fleet. If other tables name trains, drop the last, so none is renumbered."""
    names, in_use = (
        scenario.train_names,
        scenario.orders or (scenario.state and scenario.state.trains),
    )
    resized = with_trains(scenario, count, keep_numbers=bool(in_use))
    if in_use and count < len(names):
        gone = names[count] if count + 1 == len(names) else f"{names[count]} to {names[-1]}"
        print(
            f"Note: trains={count} takes out train {gone}, with any load and orders. The others "
            "keep their numbers.",
            file=sys.stderr,
        )
    return resized


def _refit_state(old: Scenario, new: Tables, state: Row) -> None:
    """Adapt the state's trains to changed loops. Refuse a change that reinterprets `arrival`."""
    rows, before = _rows(state.get("trains")), old.as_data()["state"]["trains"]
    for was, refitted in zip(before, trains_on_new_track(old, new), strict=True):
        for row in (each for each in rows if each.get("train") == was["train"]):
            if row == was:
                row |= dict.fromkeys(was) | refitted
            elif (
                was["arrival"]
                and not was["flow"]
                and row.get("flow")
                and row == was | {"flow": row["flow"]}
            ):
                raise ScenarioError(
                    f"train {was['train']} is yet to come free at '{was['place']}', and with a "
                    "flow its arrival would be the one at the mine. Give it an order instead: "
                    f'"orders.new={{train: {was["train"]}, flow: {row["flow"]}}}".'
                )


def _check_numbers_hold(old: Scenario, new: Tables, keeps_state: bool) -> None:
    """Tables may refer to trains, flows and demand by number, so no change may shift those."""
    state = old.state if keeps_state else None
    trains, delivered = (state.trains, state.delivered) if state else ((), ())
    orders, demand = old.orders if new.orders else (), old.demand if new.demand else ()
    flows = [row.flow for row in orders + demand] + [f for row in new.fleet for f in row.flows]
    if len(new.flows) < len(old.flows) and (trains or delivered or any(map(str.isdecimal, flows))):
        raise ScenarioError("other tables refer to flows by number. Set demand_t=0 to drop one.")
    if len(new.demand) < len(old.demand) and any(
        (row.demand or "").isdecimal() for row in delivered
    ):
        raise ScenarioError("the state refers to demand by row. Set tonnes=0 to drop one.")
    counts = [group.count for group in old.fleet[:-1]]
    if (trains or orders) and counts != [group.count for group in new.fleet[: len(counts)]]:
        raise ScenarioError(
            "the state or the orders refer to trains by number. Resize the fleet with trains=N."
        )
