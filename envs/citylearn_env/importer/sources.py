"""Read one of the user's files into a series for each role, noting what was left out."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from citylearn_env.data.spreadsheet import read_bytes, read_rows
from citylearn_env.data.units import spelling
from citylearn_env.errors import DatasetError
from citylearn_env.importer.channels import Channel, Recording, recording_of
from citylearn_env.importer.green_button import is_xml, read_green_button
from citylearn_env.importer.layout import Export, find_table, is_date_or_number
from citylearn_env.importer.nem12 import is_nem12, read_nem12
from citylearn_env.importer.options import ImportOptions
from citylearn_env.importer.roles import assign_roles
from citylearn_env.importer.row_choice import filtered, require_one_series, split_by_meter
from citylearn_env.importer.series import Series, series_of
from citylearn_env.importer.vocabulary import ROLES, is_generic

_REAL_TIME = re.compile(r"(^|_)(rrp|rtm?|real_?time|imbalance)(_|$)")  # AEMO's price is its RRP


@dataclass(frozen=True)
class Source:
    path: Path
    series: list[Series]
    headings: list[str]  # all that `--column` could have named
    used: set[str]
    left_out: list[str]  # columns of numbers that have no role
    notes: list[str]

    def of(self, kind: str) -> list[Series]:
        return [each for each in self.series if ROLES[each.role] == kind]

    @property
    def zoned(self) -> bool:
        return self.series[0].timeline.zoned

    @property
    def has_real_time_prices(self) -> bool:
        """Known by the price's heading, or by ERCOT's intervals, which its day-ahead files lack."""
        prices = [each.heading for each in self.series if each.role in ("price", "export_price")]
        is_ercots = "delivery_interval" in map(spelling, self.headings)
        return any(is_ercots or _REAL_TIME.search(spelling(each)) for each in prices)

    @property
    def channel(self) -> Channel:
        """Its first channel. All have the same clock."""
        return self.series[0].timeline.channel


def open_file(path: Path, kind: str, options: ImportOptions) -> dict[str, Callable[[], Source]]:
    """A reader for each meter in the file, by its number or name. A single one has the key ''."""
    if kind != "meter":
        options = replace(options, stamped_at_end=False, cumulative=False)
    tables = _tables(path, kind, options)
    return {
        name if len(tables) > 1 else "": partial(_read, table, kind, options)
        for name, table in tables.items()
    }


def _tables(path: Path, kind: str, options: ImportOptions) -> Mapping[str, Recording | Export]:
    if is_xml(content := read_bytes(path)):
        return read_green_button(path, content)
    rows, delimiter, _ = read_rows(
        path, lambda cells: sum(map(is_date_or_number, cells)) * (len(cells) > 1)
    )
    if is_nem12(rows):
        return read_nem12(path, rows, delimiter)
    export = filtered(find_table(path, rows, delimiter), options.filters)
    return (split_by_meter(export, options.namings) if kind == "meter" else {}) or {"": export}


def _read(table: Recording | Export, kind: str, options: ImportOptions) -> Source:
    recording = recording_of(table, options) if isinstance(table, Export) else table
    roles = assign_roles(recording, kind, options.namings)
    notes = []
    if isinstance(table, Export):
        for channels in roles.values():
            require_one_series(table, channels[0], options.namings)
        if lines := table.left_out:
            notes.append(f"left out {len(lines)} lines that hold no reading, from line {lines[0]}.")
    used = {each.heading for channels in roles.values() for each in channels}
    left_out = [each.heading for each in recording.channels if each.heading not in used]
    series = [
        each for role, channels in roles.items() for each in series_of(role, channels, options)
    ]
    notes = [*notes, *(note for each in series for note in each.timeline.notes)]
    for headings, what in ((left_out, "left out the numeric"), (recording.ignored, "ignored the")):
        if headings:
            listed = ", ".join(f"'{each}'" for each in headings)
            notes.append(f"{what} column{'s' * (len(headings) > 1)} {listed}.")
    source = Source(
        recording.path, series, recording.headings, used, left_out, [*dict.fromkeys(notes)]
    )
    if kind == "meter":
        _require_no_unknown_output(source, recording, options)
        _require_load_at_night(source)
    return source


def _require_no_unknown_output(
    source: Source, recording: Recording, options: ImportOptions
) -> None:
    """Refuse to leave out a column that may be the PV or the export, under an unknown name."""
    has_output = any(each.role in ("solar", "export", "net") for each in source.series)
    if has_output or options.denies("solar") or options.denies("export"):
        return
    for channel in recording.channels:
        if channel.heading in source.left_out and is_generic(channel.name):
            is_output = False
            with suppress(DatasetError):  # a fault in a column that isn't used does no harm
                is_output = _is_zero_every_night(channel.read())
            if is_output:
                raise DatasetError(
                    f"{source.path}: '{channel.heading}' is 0 every night, like PV or an export. "
                    f"Give --column 'export={channel.heading}', or solar=, or --column export=none."
                )


def _require_load_at_night(source: Source) -> None:
    """Refuse a generic 'Energy' column that is 0 every night: it is probably PV, not load."""
    for each in source.series:
        channel = each.timeline.channel
        is_guess = each.role == "load" and is_generic(channel.name) and not channel.named
        if is_guess and _is_zero_every_night(each.intervals):
            raise DatasetError(
                f"{source.path}: '{each.heading}' is 0 every night, like a PV's output. Add "
                f"the building's load, or if this is it, give --column 'load={each.heading}'."
            )


def _is_zero_every_night(readings: pd.DataFrame) -> bool:
    at_night = readings["value"][readings["clock"].dt.hour.isin([0, 1, 2, 23])]
    return len(at_night) > 4 and not at_night.any() and bool(readings["value"].any())
