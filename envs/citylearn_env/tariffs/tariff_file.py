"""A tariff in a file of its own: YAML, or a CSV table with a row for each period."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from citylearn_env.data.spreadsheet import read_bytes
from citylearn_env.data.typed_table import TypedTable
from citylearn_env.errors import DatasetError
from citylearn_env.tariffs.tariff import MOST_PERIODS, Period, Tariff
from citylearn_env.tariffs.typed_rates import TypedRates
from rlp_common.errors import FormatError, suggest
from rlp_common.strict_yaml import load_yaml
from rlp_common.text import decode

_TIMES = {"months": "months?", "days": "days?", "hours": "hours?|times?"}
_SPAN = {"start": "(start|from)(_time|_hour)?", "end": "(end|to|until)(_time|_hour)?"}
_RATES = {
    "import_price": "(import_|energy_|unit_)?(price|rate)(_.+)?",
    "export_price": "export_(price|rate)(_.+)?",
    "demand_charge": "demand_charge(_.+)?",
}
# These are for the whole tariff, on whichever rows they stand.
_WHOLE = {
    "standing_charge": "(daily_|monthly_|annual_)?(standing|fixed|supply|customer)_charge(_.+)?",
    "holidays": "(public_|bank_)?holidays?",
}
_HEADINGS = {"name": "name|period"} | _TIMES | _SPAN | _RATES | _WHOLE
_REMARKS = "|notes?|remarks?|comments?|description|source|supplier|id"


def read_tariff(path: Path) -> Tariff:
    is_table = path.suffix.lower() not in (".yaml", ".yml", ".json")
    rates = TypedRates(path)
    content, lines = _from_table(path, rates) if is_table else (rates.as_numbers(_yaml(path)), [])
    try:
        tariff = Tariff.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = [str(part) for part in problem["loc"] if "[" not in str(part) and part != "float"]
        if place[:1] == ["periods"] and len(place) > 1:
            index = int(place[1])
            place[:2] = [f"line {lines[index]}" if is_table else f"period {index + 1}"]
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


def _from_table(path: Path, rates: TypedRates) -> tuple[dict[str, Any], list[int]]:
    """The tariff's data, and the line of each of its periods."""
    expected = "months, days, hours, and import_price, export_price or demand_charge"
    table = TypedTable(path, _HEADINGS, [*_RATES, "standing_charge"], expected)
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
    whole = _for_whole_tariff(table)
    periods = _periods_by_line(table, rates)
    return whole | {"periods": [*periods.values()]}, [*periods]


def _for_whole_tariff(table: TypedTable) -> dict[str, Any]:
    """The standing charge and holidays. Rows that hold nothing else are dropped from the table."""
    whole: dict[str, Any] = {}
    given = {key: table.text(key) for key in _WHOLE if key in table.found}
    if "holidays" in given:
        whole["holidays"] = given["holidays"].tolist()
    if "standing_charge" in given:
        amounts = table.numbers("standing_charge", allow_empty=True).drop(table.totals).dropna()
        for line, amount in amounts[amounts != 0].items():
            charge = f"{amount:f} {table.units('standing_charge')[line]}"
            if whole.setdefault("standing_charge", charge) != charge:
                raise table.sheet.error(
                    line, "an earlier row has another standing_charge. Give one in all."
                )
    has_rate = sum(table.text(key) != "" for key in _RATES if key in table.found)
    has_other = sum(cells != "" for cells in given.values())
    lines = table.sheet.cells.index
    table.drop(lines[pd.Series((has_rate == 0) & (has_other > 0), lines)].difference(table.totals))
    return whole


def _periods_by_line(table: TypedTable, rates: TypedRates) -> dict[int, dict[str, Any]]:
    times = _times(table)
    others = times.drop(table.totals)
    # If all rows have the same times, they are parts of one price, so keep only the total.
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
