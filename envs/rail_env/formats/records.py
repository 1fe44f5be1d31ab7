"""A sheet's rows as records: find the header, and read each cell as its column's type."""

import difflib
import functools
import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, time, timedelta
from itertools import chain, islice
from typing import Any, NamedTuple

from rail_env import limits
from rail_env.errors import ScenarioError
from rail_env.formats.sheets import Cells, Sheet, Unreadable
from rlp_common.dates import SPREADSHEET_DAY_ZERO
from rlp_common.notations import DATES, NUMBERS, Notation
from rlp_common.tables import plain_name

Columns = Mapping[str, Any]  # each one's type
Record = dict[str, Any]

HOUR_OR_DATE, NUMBER_OR_NAME = float | datetime, int | str
_NOTATIONS = {int: [NUMBERS], float: [NUMBERS], datetime: [DATES], HOUR_OR_DATE: [NUMBERS, DATES]}
_GROUPED_NUMBER = re.compile(r"[12][., ]\d{3}")  # of a train
_UNITS = {  # by the end of a column's name, of which the first that fits counts
    "_t_per_h": "t/h|tph|(tonnes?|t) ?(/|per) ?(hour|hr|h)",
    "_t": "tonnes?|t",
    "_h": "hours?|hrs?|h",
    "hours": "hours?|hrs?|h",
    "_days": "days?|d",
}
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|soma):?", re.IGNORECASE)
_FORMAT_2_NAMES = "demand orders warm_up_days loops clearance_h link every_h section loop flows"


class Records(NamedTuple):
    sheet: Sheet
    columns: Columns
    rows: dict[int, Record]  # by row number, without blank cells

    def texts(self, notation: Notation) -> list[str]:
        """The text of the cells in the columns that use this notation (numbers or dates)."""
        kinds = self.columns.items()
        columns = {name for name, kind in kinds if notation in _NOTATIONS.get(kind, ())}
        cells = (
            _without_unit(name, row.get(name)) for row in self.rows.values() for name in columns
        )
        return [cell.removesuffix("%").strip() for cell in cells if isinstance(cell, str)]


def headings_in(columns: Collection[str], cells: Cells) -> int:
    return len({plain_name(cell) for cell in cells if cell} & {*columns})


def match_names(given: Iterable[Any], known: Collection[str], noun: str, place: str) -> Record:
    """Map known names to their given spelling. Refuse likely typos, and warn of other names."""
    found: Record = {}
    others = []
    for each in given:
        if (name := plain_name(each)) not in known:
            others.append(each)
        elif name in found:
            raise ScenarioError(f"{place}the {noun} '{name}' is there twice. Keep one.")
        else:
            found[name] = each
    absent = [name for name in known if name not in found]
    for each in others:
        if nearest := _misspelt(plain_name(each), absent):
            raise ScenarioError(f"{place}unknown {noun} '{each:.60}'. Did you mean '{nearest}'?")
    if others:
        listed = ", ".join(f"'{each:.60}'" for each in others[:10])
        warnings.warn(f"{place}ignored the {noun} {listed}.", stacklevel=1)
    return found


def _misspelt(given: str, absent: list[str]) -> str | None:
    """The name that `given` is probably a typo of, if any.

    Format 2's names need a closer match, since a format 1 file may have notes with similar titles.
    """
    for name in difflib.get_close_matches(given, absent, cutoff=0.65):
        is_very_like = difflib.SequenceMatcher(a=given, b=name).ratio() >= 0.8
        if name != "names" and (is_very_like or name not in _FORMAT_2_NAMES.split()):
            return name
    return None


def find_header(sheet: Sheet, columns: Columns) -> tuple[int, dict[str, int]]:
    """The number of the row near the top that names most columns, and each one's index in it."""
    top = islice(sheet.rows, limits.TITLE_ROWS)
    header_row = max(top, key=lambda number: headings_in(columns, sheet.rows[number]))
    header = [cell if cell is None else str(cell) for cell in sheet.rows[header_row]]
    if not headings_in(columns, header):
        raise ScenarioError(
            f"{sheet.label}: no row names the columns. Add one with: {', '.join(columns)}."
        )
    place = f"{sheet.label}, row {header_row}: "
    found = match_names(filter(None, header), columns, "column", place)
    return header_row, {name: header.index(heading) for name, heading in found.items()}


def find_records(sheet: Sheet, columns: Columns) -> Records:
    """The rows under the header."""
    if not sheet.rows:  # a blank sheet of a workbook
        return Records(sheet, columns, {})
    header_row, indices = find_header(sheet, columns)
    rows = {}
    for number, cells in sheet.rows.items():
        if number > header_row:
            _check_headed(sheet, number, sheet.rows[header_row])
            filled = {index: cell for index, cell in enumerate(cells) if cell is not None}
            if row := {name: filled[index] for name, index in indices.items() if index in filled}:
                rows[number] = row
    if rows and _holds_units(rows[min(rows)], columns):
        del rows[min(rows)]
    return Records(sheet, columns, rows)


def _unit_of(column: str) -> str:
    return next((unit for end, unit in _UNITS.items() if column.endswith(end)), "")


def _holds_units(row: Record, columns: Columns) -> bool:
    """Whether a row only gives the columns' expected units. Other units, such as kt, fail later."""
    return any(columns[name] in _NOTATIONS for name in row) and all(
        re.fullmatch(rf"[\[(]?({_unit_of(name)}|[-–%]|date)[\])]?", str(cell), re.IGNORECASE)
        for name, cell in row.items()
    )


def _without_unit(column: str, cell: Any) -> Any:
    if not (isinstance(cell, str) and (unit := _unit_of(column))):
        return cell
    match = re.fullmatch(rf"([^:/]*\d)\s*({unit})", cell, re.IGNORECASE)
    return match[1] if match else cell


def without_totals(records: Records, places: Collection[str] = ()) -> Records:
    """Drop the rows that hold only numbers and a word such as 'Total'.

    That word may also name one of `places`, or a ship or train whose row is filled like the first.
    """

    def is_total(number: int, row: Record) -> bool:
        cells = [cell for cell in records.sheet.rows[number] if cell is not None]
        words = [c for c in cells if isinstance(c, str) and NUMBERS.readings(c) == (None, None)]
        if len(words) != 1 or len(cells) == 1 or not _TOTAL.fullmatch(words[0]):
            return False
        is_whole = row.keys() >= next(iter(records.rows.values())).keys()
        is_name = words[0] in (row.get("name"), row.get("names"), row.get("train")) and is_whole
        return not is_name and words[0].casefold() not in map(str.casefold, places)

    return records._replace(
        rows={n: row for n, row in records.rows.items() if not is_total(n, row)}
    )


def _check_headed(sheet: Sheet, number: int, header: Cells) -> None:
    for index, cell in enumerate(sheet.rows[number]):
        if cell is not None and (index >= len(header) or header[index] is None):
            quotes = f", or put quotes round a cell that holds {sheet.delimiter!r}"
            raise ScenarioError(
                f"{sheet.label}, row {number}, column {index + 1}: {cell!r:.40} has no heading "
                f"above it. Add one{quotes if sheet.delimiter else ''}."
            )


def typed_rows(own: Records, everything: Collection[Records]) -> dict[int, Record]:
    """Parse the cells. Ambiguous numbers and dates follow their sheet, or else similar sheets."""

    @functools.cache
    def convention(notation: Notation) -> int | None:
        alike = [each for each in everything if each.sheet.delimiter == own.sheet.delimiter]
        for scope in ([own], alike):
            texts = (text for each in scope for text in each.texts(notation))
            if (proved := notation.convention(texts)) is not None:
                return proved
        return None

    def from_text(text: str, notation: Notation) -> Any:
        readings = notation.readings(text)
        possible = list(dict.fromkeys(each for each in readings if each is not None))
        if len(possible) == 1:
            return possible[0]
        if not possible:
            raise ScenarioError(f"'{text:.40}' can't be read. {notation.advice}")
        if (proved := convention(notation)) is not None:
            return readings[proved]
        if own.sheet.delimiter == "," and notation is NUMBERS and "," not in text:
            return readings[0]  # in a comma-separated file, points are decimal
        raise ScenarioError(f"'{text}' may be {possible[0]} or {possible[1]}. {notation.advice}")

    def typed(number: int, column: str, cell: Any) -> Any:
        cell = _without_unit(column, cell)
        if own.columns[column] is datetime:
            cell = _from_serial(cell)
        notation = _notation_of(own.columns[column], cell)
        try:
            if isinstance(cell, Unreadable):
                raise ScenarioError(cell.reason)
            if notation is None:
                return _hours(cell) if column.endswith(("_h", "hours")) else cell
            if column.endswith(("_spread", "_share")) and cell.endswith("%"):
                return from_text(cell[:-1].strip(), notation) / 100
            return from_text(cell, notation)
        except ScenarioError as error:
            raise ScenarioError(f"{own.sheet.label}, row {number}, {column}: {error}") from error

    return {
        number: {column: typed(number, column, cell) for column, cell in row.items()}
        for number, row in own.rows.items()
    }


def _notation_of(kind: Any, cell: Any) -> Notation | None:
    if not isinstance(cell, str):
        return None
    if kind == NUMBER_OR_NAME:
        return NUMBERS if _GROUPED_NUMBER.fullmatch(cell) else None
    notations = _NOTATIONS.get(kind, [])
    fitting = (each for each in notations if each.readings(cell) != (None, None))
    return next(
        chain(fitting, reversed(notations) if re.search("[-/:]", cell) else notations), None
    )


def _from_serial(cell: Any) -> Any:
    """A date that a spreadsheet wrote as a number of days."""
    if not re.fullmatch(r"\d{5}([.,]\d+)?", str(cell)):
        return cell
    return SPREADSHEET_DAY_ZERO + timedelta(days=float(str(cell).replace(",", ".")))


def _hours(cell: Any) -> Any:
    """A cell as hours. Excel stores 12:30 as a time, and a number in a date cell as a date."""
    if isinstance(cell, datetime) and cell.year < limits.YEARS[0]:
        raise ScenarioError(f"shows {cell:%Y-%m-%d}. For hours, format the cell as a number.")
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second)
    return cell / timedelta(hours=1) if isinstance(cell, timedelta) else cell
