"""An export as channels: each one quantity's readings, whichever way the file lays them out.

A channel is a column; or the rows that share a label, such as 'Active Import'; and in a file with
a row for each day, it runs across that day's columns.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env.errors import DatasetError
from citylearn_env.importer import vocabulary
from citylearn_env.importer.layout import Export
from citylearn_env.importer.options import Naming
from citylearn_env.importer.timestamps import Times, find_times, read_times
from citylearn_env.importer.vocabulary import IDENTITY, KNOWN_CODES, role_of, spelling
from citylearn_env.spreadsheet import Sheet
from citylearn_env.units import Unit, unit_in

SLOTS_IN_A_DAY = (24, 48, 96, 144, 288)
MOST_LABELS = 100
_UNREAD = re.compile(
    r"(?i)\??|-+|–|null|none|#?n/?[ae]|nan|n\.a\.|unavailable|unknown|missing|no data"
)
_NOTHING_USED = re.compile(r"(?i)geen verbruik|no consumption|pas de consommation")  # Fluvius
_CURRENCY = re.compile(r"[$€£¥]")
_UNIT_IN_CELL = re.compile(r"(?i)(?<=[\d ])[km]?wh?$")
_NUMERIC = re.compile(r"[-+−]?[\d.,][\d.,'’\seE+-]*\D{0,4}")


@dataclass(frozen=True)
class Channel:
    path: Path
    heading: str  # as the user knows it
    name: str  # its spelling, with whatever else in its rows tells its unit
    # The columns `line`, `clock`, `value` (NaN if unread) and, where the file gives it, `offset`.
    read: Callable[[], pd.DataFrame]
    are_ends: bool = False  # the file says that times end their intervals
    are_starts: bool = False  # its layout leaves no doubt that they start them
    named: Naming | None = None  # if it owes its unit to `--column`

    @property
    def unit(self) -> Unit | None:
        return unit_in(self.name)

    def error(self, line: int, problem: str) -> DatasetError:
        return DatasetError(f"{self.path}, line {line}: {problem}")


@dataclass(frozen=True)
class Recording:
    """What a file holds of one building."""

    path: Path
    channels: list[Channel]
    headings: list[str]  # all that `--column` could name
    ignored: list[str]  # columns that hold no numbers
    preamble: list[str]


def split_by_meter(export: Export, namings: Sequence[Naming]) -> dict[str, Export]:
    """Each meter's rows, if the file holds several for the same times."""
    cells, times = export.sheet.cells, find_times(export.sheet, export.names, namings).used
    repeats = cells.duplicated(times).sum()
    for heading, name in export.names.items() if repeats else ():
        is_identity = IDENTITY.search(name) and not (role_of(name) or unit_in(name))
        if not is_identity or cells[heading].nunique() > len(cells) / 2:
            continue
        if cells.duplicated([*times, heading]).sum() < repeats - min(12, len(cells) / 10):
            return {
                meter: replace(export, sheet=replace(export.sheet, cells=rows))
                for meter, rows in cells.groupby(export.sheet.text(heading), sort=False)
            }
    return {}


def recording_of(export: Export, namings: Sequence[Naming]) -> Recording:
    sheet, names = export.sheet, export.names
    slots = _slots(sheet)
    others = {heading: name for heading, name in names.items() if heading not in slots}
    time_columns = find_times(sheet, others, namings)
    times = read_times(sheet, names, time_columns.used)
    if (times.clock != times.clock.dt.normalize()).any():
        slots, others = [], names  # so many like columns are not a day's
    rest = [heading for heading in others if heading not in time_columns.every]
    numeric = [heading for heading in rest if _holds_numbers(sheet.cells[heading], names[heading])]
    texts = [heading for heading in rest if heading not in numeric]
    label = _label_column(export, texts, time_columns.used)
    unit = next((each for each in texts if _holds_units(sheet.cells[each])), None)

    def is_measure(heading: str) -> bool:
        name = KNOWN_CODES.get(names[heading], names[heading])
        is_named = any(each.names(heading) for each in namings)
        return (
            is_named
            or vocabulary.is_generic(name)
            or vocabulary.ROLES.get(role_of(name) or "") == "meter"
        )

    def channels(columns: list[str], heading: str, name: str, rows: pd.Index) -> Channel:
        units = set(sheet.text(unit)[rows]) - {""} if unit and role_of(name) != "price" else set()
        if len(units) > 1:
            raise DatasetError(f"{sheet.path}: '{heading}' comes in several units. Keep one.")
        in_cells = _UNIT_IN_CELL.findall(sheet.cells[columns[0]][rows[len(rows) // 2]].strip())
        name = "_".join(filter(None, [name, *map(spelling, [*units, *in_cells])]))
        read = cache(partial(_readings, sheet, rows, columns, times, name, texts))
        return Channel(sheet.path, heading, name, read, times.are_ends and not slots, bool(slots))

    groups = [(slots, f"{slots[0]} to {slots[-1]}", _slot_name(names[slots[0]]))] if slots else []
    groups += [([each], each, names[each]) for each in numeric if not slots and is_measure(each)]
    found = [
        channels(columns, _joined(tag, heading, len(groups)), _name(tag, name), rows)
        for tag, rows in _labelled(sheet, label)
        for columns, heading, name in groups
    ]
    measures = {heading for columns, _, _ in groups for heading in columns}
    found += [
        channels([each], each, _name("", names[each]), sheet.cells.index)
        for each in numeric
        if each not in measures and not slots
    ]
    ignored = [each for each in (rest if slots else texts) if each not in (label, unit)]
    headings = [*names, *(each.heading for each in found)]
    return Recording(sheet.path, found, headings, ignored, export.preamble)


def _slots(sheet: Sheet) -> list[str]:
    """The columns of a day's readings, which differ only in their time or number."""
    alike = defaultdict(list)
    for heading in sheet.cells.columns:
        if re.search(r"\d", heading):
            alike[re.sub(r"(?i)\d+(\W?\d\d)*( ?[ap]m)?", "#", heading)].append(heading)
    slots = max(alike.values(), key=len, default=[])
    return slots if len(slots) in SLOTS_IN_A_DAY else []


def _slot_name(name: str) -> str:
    unit = unit_in(name)
    return f"value_{unit.symbol.lower()}" if unit else "value"


def _holds_numbers(cells: pd.Series, name: str) -> bool:
    """Where the heading promises them, one number will do: the rest are then faults to name."""
    sample = filter(None, map(_bare, cells.unique()[:1000]))
    are_numbers = [bool(_NUMERIC.fullmatch(each)) for each in sample]
    return sum(are_numbers) > (0 if role_of(name) else len(are_numbers) / 2)


def _bare(cell: str) -> str:
    """The cell without its currency or unit, and empty if it says that there was no reading."""
    text = _UNIT_IN_CELL.sub("", _CURRENCY.sub("", cell.strip())).strip()
    return "" if _UNREAD.fullmatch(text) else text


def _holds_units(cells: pd.Series) -> bool:
    units = [spelling(each) for each in cells.unique()[:5] if each.strip()]
    return any(len(each) <= 3 and unit_in(each) for each in units)


def _label_column(export: Export, texts: list[str], times: list[str]) -> str | None:
    """The column that says which quantity a row holds, if one does."""
    cells, scores = export.sheet.cells, {}
    repeats = cells.duplicated(times).sum()
    for heading in texts:
        labels, name = cells[heading].unique(), export.names[heading]
        if len(labels) > MOST_LABELS or re.search("status|quality|note", name):
            continue
        with_role = np.mean([bool(role_of(_name(each, ""))) for each in labels])
        parted = repeats - cells.duplicated([*times, heading]).sum() > len(cells) / 4
        if with_role > 0.5 or parted or re.fullmatch("(entity|statistic)_id", name):
            scores[heading] = (parted, with_role)
    return max(scores, key=scores.__getitem__, default=None)


def _labelled(sheet: Sheet, label: str | None) -> Iterator[tuple[str, pd.Index]]:
    if label is None:
        yield "", sheet.cells.index
    else:
        yield from sheet.cells.groupby(sheet.text(label), sort=False).groups.items()


def _joined(label: str, heading: str, measures: int) -> str:
    return f"{label} {heading}".strip() if measures > 1 else label or heading


def _name(label: str, name: str) -> str:
    """A label decides the role, and the column's own name may add a unit."""
    tag, name = (KNOWN_CODES.get(each, each) for each in (spelling(label), name))
    if not tag:
        return name
    unit = unit_in(name)
    return f"{tag}_{unit.symbol.lower()}" if unit else tag


def _readings(
    sheet: Sheet, rows: pd.Index, columns: list[str], times: Times, name: str, texts: list[str]
) -> pd.DataFrame:
    own, unit = sheet.cells.loc[rows], unit_in(name)
    is_zero = np.zeros(len(rows), bool)
    for heading in texts:
        labels = [each for each in own[heading].unique() if _NOTHING_USED.fullmatch(each.strip())]
        is_zero |= own[heading].isin(labels).to_numpy()
    values = []
    for heading in columns:
        codes, text = pd.factorize(own[heading])
        own[heading] = np.array([_bare(each) for each in text], object)[codes]
    for heading in columns:
        in_small_unit = unit is not None and unit.kilo < 1
        numbers = replace(sheet, cells=own).numbers(heading, allow_empty=True, large=in_small_unit)
        values.append(numbers.mask(is_zero & numbers.isna(), 0.0))
    slot = pd.to_timedelta(np.arange(len(columns)) * 86400 // len(columns), unit="s")
    readings = pd.DataFrame(
        {
            "line": np.repeat(rows, len(columns)),
            "clock": (times.clock[rows].to_numpy()[:, None] + slot.to_numpy()).ravel(),
            "value": np.column_stack(values).ravel(),
        }
    )
    if times.offset is not None:
        readings["offset"] = np.repeat(times.offset[rows].to_numpy(), len(columns))
    return readings
