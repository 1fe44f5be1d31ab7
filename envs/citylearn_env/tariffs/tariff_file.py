"""A tariff in a file of its own: YAML, or a CSV table with a row for each period."""

import re
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
from pydantic import ValidationError

from citylearn_env.data.spreadsheet import read_bytes
from citylearn_env.data.typed_table import TypedTable
from citylearn_env.data.units import names_price_unit, price_scale, spelling, split_unit
from citylearn_env.errors import DatasetError
from citylearn_env.tariffs.tariff import MOST_PERIODS, Period, Tariff
from rlp_common.errors import FormatError, suggest
from rlp_common.notations import NUMBERS
from rlp_common.strict_yaml import load_yaml
from rlp_common.text import decode

HIGHEST_WITH_NO_UNIT = 5  # per kWh; higher prices are more likely to be in cents or per MWh

_TIMES = {"months": "months?", "days": "days?", "hours": "hours?|times?"}
_SPAN = {"start": "(start|from)(_time|_hour)?", "end": "(end|to|until)(_time|_hour)?"}
_RATES = {
    "import_price": "(import_|energy_|unit_)?(price|rate)(_.+)?",
    "export_price": "export_(price|rate)(_.+)?",
    "demand_charge": "demand_charge(_.+)?",
}
_HEADINGS = {"name": "name|period"} | _TIMES | _SPAN | _RATES
_REMARKS = "|notes?|remarks?|comments?|description|source|supplier|id"
_NOT_MONTHLY = re.compile(r"_(day|d|daily|week|year|yr|a|annum|annual|yearly)(_|$)")


class _Rates:
    """Converts a file's rates to whole units of currency, and checks those that have no unit."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._with_no_unit: dict[str, list[float]] = {"import_price": [], "export_price": []}

    def converted(self, key: str, number: float, unit: str) -> float:
        if key == "demand_charge":
            if _NOT_MONTHLY.search(unit):
                raise DatasetError(f"{self._path}, {unit}: give it per kW and month.")
            return number * price_scale(re.sub(r"_(per_)?mo(nth)?$", "", unit).replace("mw", "mwh"))
        if not names_price_unit(unit):
            self._with_no_unit[key].append(number)
        return number * price_scale(unit)

    def require_plausible(self) -> None:
        for key, prices in self._with_no_unit.items():
            if prices and (usual := median(prices)) > HIGHEST_WITH_NO_UNIT:
                raise DatasetError(
                    f"{self._path}, {key}: {usual:g} has no unit, and is implausible per kWh. "
                    f"Write it like {usual:g} ct/kWh, {usual:g} per MWh or {usual:g} per kWh."
                )


def read_tariff(path: Path) -> Tariff:
    is_table = path.suffix.lower() not in (".yaml", ".yml", ".json")
    rates = _Rates(path)
    periods = _periods_by_line(path, rates) if is_table else {}
    content = {"periods": [*periods.values()]} if is_table else _with_numbers(_yaml(path), rates)
    try:
        tariff = Tariff.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = [str(part) for part in problem["loc"] if "[" not in str(part) and part != "float"]
        if place[:1] == ["periods"] and len(place) > 1:
            index = int(place[1])
            place[:2] = [f"line {[*periods][index]}" if is_table else f"period {index + 1}"]
        if problem["type"] == "extra_forbidden":
            known = (Period if len(place) > 1 else Tariff).model_fields
            reason = f"is not a setting. {suggest(place[-1], known)}"
        elif problem["type"] == "value_error":
            reason = str(problem["ctx"]["error"])
        else:
            reason = f"{problem['msg']}, not {problem['input']!r:.60}."
        raise DatasetError(f"{', '.join([str(path), *place])}: {reason}") from error
    rates.require_plausible()
    return tariff


def _yaml(path: Path) -> Any:
    try:
        text = decode(read_bytes(path, megabytes=1)).replace("\N{NO-BREAK SPACE}", " ")
        content = load_yaml(text, typed=True, aliases=True)
    except FormatError as error:
        raise DatasetError(f"{path}: {error}") from error
    if not isinstance(content, dict):
        raise DatasetError(f"{path}: holds no tariff. Write lines such as 'import_price: 0.3'.")
    return content["tariff"] if [*content] == ["tariff"] else content


def _with_numbers(content: Any, rates: _Rates, key: str = "") -> Any:
    """YAML content with rates such as '$0.22' as numbers. Faults are left for `Tariff` to name."""
    if isinstance(content, dict) and key in ("", "periods"):
        return {name: _with_numbers(each, rates, name) for name, each in content.items()}
    if isinstance(content, list):
        return [_with_numbers(each, rates, key) for each in content]
    if key not in _RATES:
        return content
    number, unit = split_unit(str(content))
    by_point, by_comma = NUMBERS.readings(number)
    value = by_comma if by_point is None else by_point
    if value is None or ("," in number and by_comma not in (None, value)):
        return content
    return rates.converted(key, value, spelling(f"{key} {unit}"))


def _periods_by_line(path: Path, rates: _Rates) -> dict[int, dict[str, Any]]:
    expected = "months, days, hours, and import_price, export_price or demand_charge"
    table = TypedTable(path, _HEADINGS, _RATES, expected)
    # Ignoring a misspelt column of hours or days would apply its period at all times.
    for name in table.sheet.cells.columns:
        if name not in table.found.values() and not re.fullmatch(_REMARKS, name):
            raise DatasetError(
                f"{path}: the column '{name}' is not known. {suggest(name, _HEADINGS)}"
            )
    if len(table.sheet.cells) > MOST_PERIODS:
        raise DatasetError(
            f"{path}: has over {MOST_PERIODS} periods. Give prices by date to 'rlp city import'."
        )
    times = _times(table)
    others = times.drop(table.totals)
    # Where all rows have the same times, they are the parts of one price, and the total is it.
    if len(table.totals) == 1 and len(others) > 1 and others.duplicated().iloc[1:].all():
        table.drop(others.index)
        times.loc[table.totals[0]] = others.iloc[0]
    else:
        table.drop(table.totals)
    if "name" in table.found:
        times["name"] = table.text("name")
    periods = {
        line: {key: cell for key, cell in times.loc[line].items() if cell}
        for line in table.sheet.cells.index
    }
    for key in (key for key in _RATES if key in table.found):
        numbers, units = table.numbers(key, allow_empty=True).dropna(), table.units(key)
        repeated = times.loc[numbers.index, [*_TIMES]].duplicated() & ~numbers.duplicated()
        for line in numbers.index[repeated] if key != "demand_charge" else ():
            raise table.sheet.error(
                line, f"an earlier row has another {key} for the same times. Give one in all."
            )
        for line, number in numbers.items():
            periods[line][key] = rates.converted(key, number, units[line])
    return periods


def _times(table: TypedTable) -> pd.DataFrame:
    """Each row's months, days and hours, as text. Hours may be given as a start and an end."""
    times = pd.DataFrame(dict.fromkeys(_TIMES, ""), table.sheet.cells.index)
    times = times.assign(**{key: table.text(key) for key in _TIMES if key in table.found})
    if given := _SPAN.keys() & table.found:
        if len(given) == 1 or "hours" in table.found:
            raise DatasetError(f"{table.sheet.path}: give either hours, or a start and an end.")
        times["hours"] = (table.text("start") + "-" + table.text("end")).replace("-", "")
    return times
