"""Split an export into channels. A channel is the readings of one quantity.

It may be a column, or the rows that share a label such as 'Active Import'. In a file with a row for
each day, it runs across that day's columns.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from citylearn_env.data.spreadsheet import Sheet
from citylearn_env.data.units import Unit, spelling, unit_in
from citylearn_env.errors import DatasetError
from citylearn_env.importer.cells import (
    holds_numbers,
    holds_units,
    means_zero,
    number_text,
    units_after,
)
from citylearn_env.importer.clocks import Clock
from citylearn_env.importer.layout import Export
from citylearn_env.importer.options import ImportOptions, Naming
from citylearn_env.importer.time_columns import find_times
from citylearn_env.importer.timestamps import Times, read_times
from citylearn_env.importer.vocabulary import (
    KNOWN_CODES,
    ROLES,
    is_generic,
    role_of,
)

SLOTS_IN_A_DAY = (24, 48, 96, 144, 288)
MOST_LABELS = 100


@dataclass(frozen=True)
class Channel:
    path: Path
    heading: str  # as written in the file
    name: str  # the normalised heading, followed by any unit found in its rows
    # The columns `line`, `clock`, `value` (NaN if unread) and, where the file gives it, `offset`.
    read: Callable[[], pd.DataFrame]
    clock: Clock
    are_ends: bool = False  # its times end their intervals
    are_starts: bool = False  # its format says that its times start their intervals
    named: Naming | None = None  # the `--column` that gave it its unit, if one did
    counts: str = "line"  # what `line` numbers

    @property
    def unit(self) -> Unit | None:
        return unit_in(self.name)

    def error(self, line: int, problem: str) -> DatasetError:
        return DatasetError(f"{self.path}, {self.counts} {line}: {problem}")


@dataclass(frozen=True)
class Recording:
    """One building's channels in a file."""

    path: Path
    channels: list[Channel]
    headings: list[str]  # all that `--column` could name
    ignored: list[str] = field(default_factory=list)  # columns that hold no numbers
    preamble: list[str] = field(default_factory=list)


def recording_of(export: Export, options: ImportOptions) -> Recording:
    sheet, names, namings = export.sheet, export.names, options.namings
    slots = _slots(sheet)
    time_columns = find_times(sheet, {k: v for k, v in names.items() if k not in slots}, namings)
    times = read_times(export, time_columns, options)
    if (times.written != times.written.dt.normalize()).any():
        slots = []  # rows have times of day, so these columns are not a day's intervals
    _require_in_order(sheet, slots)
    rest = [heading for heading in names if heading not in (*time_columns.every, *slots)]
    numeric = [] if slots else [h for h in rest if holds_numbers(sheet.cells[h], names[h])]
    texts = [heading for heading in rest if heading not in numeric]
    label = _label_column(export, texts, time_columns.key)
    unit = next((each for each in texts if holds_units(sheet.cells[each])), None)
    table = _Table(sheet, times, texts, unit)

    # Labels tell apart the rows of the columns that measure energy, but not those of a price.
    measures = [each for each in numeric if _is_measure(each, names[each], namings)]
    groups = [([each], each, names[each]) for each in measures]
    if slots:
        groups = [(slots, f"{slots[0]} to {slots[-1]}", _slot_name(names[slots[0]]))]
    channels = [
        table.channel(columns, rows, _joined(tag, heading, len(groups)), _name(tag, name))
        for tag, rows in _labelled(sheet, label)
        for columns, heading, name in groups
    ]
    channels += [
        table._replace(unit=None).channel([each], sheet.cells.index, each, _name("", names[each]))
        for each in numeric
        if each not in measures
    ]
    ignored = [each for each in texts if each not in (label, unit)]
    headings = [*names, *(each.heading for each in channels)]
    return Recording(sheet.path, channels, headings, ignored, export.preamble)


class _Table(NamedTuple):
    sheet: Sheet
    times: Times
    texts: list[str]  # the columns that hold neither times nor readings
    unit: str | None  # the one of them that holds each row's unit

    def channel(self, columns: list[str], rows: pd.Index, heading: str, name: str) -> Channel:
        cells = self.sheet.cells
        written = units_after(cells[columns[0]][rows].unique())
        written.update(cells[self.unit][rows].unique() if self.unit else ())
        units = {*map(spelling, written)} - {""}
        if len(units) > 1:
            raise DatasetError(
                f"{self.sheet.path}: '{heading}' comes in {' and '.join(sorted(units)):.60}. "
                "Give it in one unit."
            )
        name, by_day = "_".join([name, *units]), len(columns) > 1
        read = cache(partial(self._readings, columns, rows, unit_in(name)))
        are_ends = self.times.are_ends and not by_day
        return Channel(self.sheet.path, heading, name, read, self.times.clock, are_ends, by_day)

    def _readings(self, columns: list[str], rows: pd.Index, unit: Unit | None) -> pd.DataFrame:
        own = self.sheet.cells.loc[rows]
        for heading in columns:
            codes, text = pd.factorize(own[heading])
            own[heading] = np.array([number_text(each) for each in text], object)[codes]
        sheet, large = replace(self.sheet, cells=own), unit is not None and unit.kilo < 1
        values = np.column_stack(
            [sheet.numbers(each, allow_empty=True, large=large) for each in columns]
        )
        for heading in self.texts:
            zeros = [each for each in own[heading].unique() if means_zero(each)]
            values[own[[heading]].isin(zeros).to_numpy() & np.isnan(values)] = 0
        slot = pd.to_timedelta(np.arange(len(columns)) * 86400 // len(columns), unit="s")
        clock = self.times.written[rows].to_numpy()[:, None] + slot.to_numpy()
        readings = {
            "line": rows.repeat(len(columns)),
            "clock": clock.ravel(),
            "value": values.ravel(),
        }
        if self.times.offset is not None:
            readings["offset"] = self.times.offset[rows].to_numpy().repeat(len(columns))
        return pd.DataFrame(readings)


def _is_measure(heading: str, name: str, namings: Sequence[Naming]) -> bool:
    name = KNOWN_CODES.get(name, name)
    named = next((each.role for each in namings if each.names(heading)), None)
    return ROLES.get(named or role_of(name) or "") == "meter" or (not named and is_generic(name))


def _slots(sheet: Sheet) -> list[str]:
    """The columns of a day's readings, which differ only in their time or number."""
    alike = defaultdict(list)
    for heading in sheet.cells.columns:
        if re.search(r"\d", heading):
            alike[re.sub(r"(?i)\d+(\W?\d\d)*( ?[ap]m)?", "#", heading)].append(heading)
    slots = max(alike.values(), key=len, default=[])
    return slots if len(slots) in SLOTS_IN_A_DAY else []


def _require_in_order(sheet: Sheet, slots: list[str]) -> None:
    def rank(heading: str) -> list[int]:
        hour, *rest = map(int, re.findall(r"\d+", heading))
        half = re.search(r"(?i)\d ?([ap])m", heading)
        return [hour % 12 + 12 * (half[1] in "pP") if half else hour, *rest]

    # The day's end may be headed 0:00.
    for before, after in pairwise(slots[:-1]):
        if rank(before) >= rank(after):
            raise DatasetError(
                f"{sheet.path}: '{after}' follows '{before}'. Put the columns in order of time."
            )


def _slot_name(name: str) -> str:
    unit = unit_in(name)
    return f"value_{unit.symbol.lower()}" if unit else "value"


def _label_column(export: Export, texts: list[str], times: list[str]) -> str | None:
    """The column that says which quantity a row holds, if one does."""
    cells, scores = export.sheet.cells, {}
    repeats = cells.duplicated(times).sum()
    for heading in texts:
        labels, name = cells[heading].unique(), export.names[heading]
        if len(labels) > MOST_LABELS or re.search("status|quality|note", name):
            continue
        with_role = np.mean([bool(role_of(_name(each, ""))) for each in labels])
        separated = repeats - cells.duplicated([*times, heading]).sum() > len(cells) / 4
        if with_role > 0.5 or separated or re.fullmatch("(entity|statistic)_id", name):
            scores[heading] = (separated, with_role)
    return max(scores, key=scores.__getitem__, default=None)


def _labelled(sheet: Sheet, label: str | None) -> Iterator[tuple[str, pd.Index]]:
    if label is None:
        yield "", sheet.cells.index
    else:
        labels = sheet.text(label)
        first_use = {spelling(each): each for each in labels.unique()[::-1]}
        alike = labels.map({each: first_use[spelling(each)] for each in labels.unique()})
        yield from sheet.cells.groupby(alike, sort=False).groups.items()


def _joined(label: str, heading: str, measures: int) -> str:
    return f"{label} {heading}".strip() if measures > 1 else label or heading


def _name(label: str, name: str) -> str:
    """A channel's name: its label if it has one, with the unit from its column's name."""
    tag, name = (KNOWN_CODES.get(each, each) for each in (spelling(label), name))
    if not tag:
        return name
    unit = unit_in(name)
    return f"{tag}_{unit.symbol.lower()}" if unit else tag
