"""A user's file, read: a series for each role, and what was passed over."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from citylearn_env.errors import DatasetError
from citylearn_env.importer.channels import Recording, recording_of, split_by_meter
from citylearn_env.importer.layout import find_table, is_datum
from citylearn_env.importer.nem12 import is_nem12, read_nem12
from citylearn_env.importer.options import ImportOptions
from citylearn_env.importer.roles import assign_roles
from citylearn_env.importer.series import Series, series_of
from citylearn_env.importer.vocabulary import ROLES, is_generic, role_of, spelling
from citylearn_env.spreadsheet import read_rows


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


def open_file(path: Path, kind: str, options: ImportOptions) -> dict[str, Callable[[], Source]]:
    """A reader for each meter in the file, by its number or name. A lone one is under ''."""
    if kind != "meter":
        options = replace(options, stamped_at_end=False)
    rows, delimiter, _ = read_rows(path, lambda cells: sum(map(is_datum, cells)) * (len(cells) > 1))
    recordings: dict[str, Callable[[], Recording]]
    notes = []
    if is_nem12(rows):
        by_nmi = read_nem12(path, rows, delimiter, zoned=options.zone is not None)
        recordings = {nmi: partial(by_nmi.__getitem__, nmi) for nmi in by_nmi}
    else:
        export = find_table(path, rows, delimiter)
        meters = split_by_meter(export, options.namings) if kind == "meter" else {}
        recordings = {
            name: partial(recording_of, each, options.namings)
            for name, each in (meters or {"": export}).items()
        }
        if lines := export.left_out:
            notes.append(f"left out {len(lines)} lines that hold no reading, from line {lines[0]}.")
    return {
        name if len(recordings) > 1 else "": partial(_read, recording, kind, options, notes)
        for name, recording in recordings.items()
    }


def _read(
    record: Callable[[], Recording], kind: str, options: ImportOptions, notes: list[str]
) -> Source:
    recording = record()
    roles = assign_roles(recording, kind, options.namings)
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
        _require_export_beside_pv(source, options)
        _require_load_at_night(source)
    return source


def _require_export_beside_pv(source: Source, options: ImportOptions) -> None:
    """Import plus PV is the load only if nothing is exported."""
    roles = {each.role for each in source.series}
    is_denied = any(each.role == "export" and each.is_none for each in options.namings)
    if not {"import", "solar"} <= roles or roles & {"load", "export"} or is_denied:
        return
    if unknown := [each for each in source.left_out if not role_of(spelling(each))]:
        raise DatasetError(
            f"{source.path}: has import and PV, but no column is known as the export, which the "
            f"load depends on. Give --column 'export={unknown[0]}' or another heading, or "
            "--column export=none."
        )
    source.notes.append("has no export column: took it that all the PV is used on site.")


def _require_load_at_night(source: Source) -> None:
    """An inverter's portal also calls its one column 'Energy'."""
    for each in source.series:
        channel, rows = each.timeline.channel, each.intervals
        if each.role == "load" and is_generic(channel.name) and not channel.named:
            at_night = rows["mean"][rows["clock"].dt.hour.isin([0, 1, 2, 23])]
            if len(at_night) > 4 and not at_night.any() and rows["mean"].any():
                raise DatasetError(
                    f"{source.path}: '{each.heading}' is 0 every night, like a PV's output. Add "
                    f"the building's load, or if this is it, give --column 'load={each.heading}'."
                )
