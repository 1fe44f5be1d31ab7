"""A tariff in a file of its own: YAML, or a CSV table with a row for each period."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from citylearn_env.errors import DatasetError
from citylearn_env.importer.vocabulary import spelling
from citylearn_env.spreadsheet import read_bytes, read_sheet
from citylearn_env.tariff import MOST_PERIODS, Period, Tariff
from citylearn_env.units import price_scale
from rlp_common.errors import FormatError, suggest
from rlp_common.strict_yaml import load_yaml
from rlp_common.text import decode

_TIMES = {"name": "name|period", "months": "months?", "days": "days?", "hours": "hours?|times?"}
_RATES = {
    "import_price": "(import_)?price(_.+)?",
    "export_price": "export_price(_.+)?",
    "demand_charge": "demand_charge(_.+)?",
}
_REMARKS = "|notes?|remarks?|comments?|description"


def read_tariff(path: Path) -> Tariff:
    is_table = path.suffix.lower() not in (".yaml", ".yml", ".json")
    periods = _periods_by_line(path) if is_table else {}
    try:
        return Tariff.model_validate({"periods": [*periods.values()]} if is_table else _yaml(path))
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


def _yaml(path: Path) -> Any:
    try:
        text = decode(read_bytes(path, megabytes=1)).replace("\N{NO-BREAK SPACE}", " ")
        content = load_yaml(text, typed=True, aliases=True)
    except FormatError as error:
        raise DatasetError(f"{path}: {error}") from error
    if not isinstance(content, dict):
        raise DatasetError(f"{path}: holds no tariff. Write lines such as 'import_price: 0.3'.")
    return content["tariff"] if [*content] == ["tariff"] else content


def _periods_by_line(path: Path) -> dict[int, dict[str, Any]]:
    headings = _TIMES | _RATES
    expected = "months, days, hours, and import_price, export_price or demand_charge"
    sheet = read_sheet(path, re.compile("|".join(headings.values())).fullmatch, expected)
    found = sheet.find(headings)
    # A column that was passed over would leave its period holding at all times.
    for name in sheet.cells.columns:
        if name not in found.values() and not re.fullmatch(_REMARKS, name):
            raise DatasetError(
                f"{path}: the column '{name}' is not known. {suggest(name, headings)}"
            )
    for line in sheet.cells.index[sheet.cells.iloc[:, 0].str.fullmatch(r"(?i)\s*(total|sum)\W*")]:
        raise sheet.error(line, "a total would be read as the price at all times. Remove it.")
    if len(sheet.cells) > MOST_PERIODS:
        raise DatasetError(
            f"{path}: has over {MOST_PERIODS} periods. Give prices by date to 'rlp city import'."
        )
    cells = {key: sheet.text(found[key]) for key in _TIMES if key in found}
    for key in _RATES.keys() & found:
        cells[key] = sheet.numbers(found[key], allow_empty=True) * price_scale(spelling(found[key]))
    return {
        line: {key: each[line] for key, each in cells.items() if sheet.text(found[key])[line]}
        for line in sheet.cells.index
    }
