"""Choose among the rows of a file that holds several meters, price areas or auctions."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from citylearn_env.data.units import spelling, unit_in
from citylearn_env.errors import DatasetError
from citylearn_env.importer.channels import Channel
from citylearn_env.importer.layout import Export
from citylearn_env.importer.options import Naming
from citylearn_env.importer.time_columns import find_times
from citylearn_env.importer.vocabulary import IDENTITY, role_of
from rlp_common.errors import suggest


def filtered(export: Export, filters: Mapping[str, str]) -> Export:
    """Keep the rows that match `--where`. A filter on a column that the file lacks is ignored."""
    for heading in export.names:
        if (wanted := filters.get(spelling(heading))) is None:
            continue
        text = export.sheet.text(heading)
        is_kept = text.str.casefold() == wanted.casefold()
        if not is_kept.any():
            raise DatasetError(
                f"{export.sheet.path}: no row has '{wanted:.60}' under '{heading}'. "
                f"{suggest(wanted, text.unique())}"
            )
        export = _with_rows(export, export.sheet.cells[is_kept])
    return export


def split_by_meter(export: Export, namings: Sequence[Naming]) -> dict[str, Export]:
    """Each meter's rows, if the file holds several for the same times."""
    for heading in _distinguishing_columns(export, namings):
        name = export.names[heading]
        if IDENTITY.search(name) and not (role_of(name) or unit_in(name)):
            groups = export.sheet.cells.groupby(export.sheet.text(heading), sort=False)
            return {meter: _with_rows(export, rows) for meter, rows in groups}
    return {}


def require_one_series(export: Export, channel: Channel, namings: Sequence[Naming]) -> None:
    """Refuse a channel that has several values for each time, naming what tells them apart."""
    readings = channel.read().dropna(subset="value")
    if readings["clock"].duplicated().mean() < 0.1:
        return
    export = _with_rows(export, export.sheet.cells.loc[readings["line"].unique()])
    most_per_time = readings["clock"].value_counts().max()
    for heading in _distinguishing_columns(export, namings):
        values = sorted(export.sheet.text(heading).unique())
        is_fraction = any(each.replace(",", ".").partition(".")[2].isdigit() for each in values)
        if len(values) <= most_per_time and heading != channel.heading and not is_fraction:
            raise DatasetError(
                f"{channel.path}: has a row for each '{heading}' at the same time: "
                f"{', '.join(values):.200}. Choose one, as in "
                f"--where {shlex.quote(f'{heading}={values[0]}')}."
            )


def _distinguishing_columns(export: Export, namings: Sequence[Naming]) -> list[str]:
    """The columns that tell apart rows with the same time, the most distinguishing first."""
    cells, times = export.sheet.cells, find_times(export.sheet, export.names, namings)
    repeats = cells.duplicated(times.key).sum()
    separated = {
        heading: repeats - cells.duplicated([*times.key, heading]).sum()
        for heading in export.names
        if repeats and heading not in times.every and cells[heading].nunique() <= len(cells) / 2
    }
    enough = min(12, len(cells) / 10)  # more than the hour that autumn repeats
    return sorted(
        (each for each in separated if separated[each] > enough), key=lambda h: -separated[h]
    )


def _with_rows(export: Export, rows: pd.DataFrame) -> Export:
    return replace(export, sheet=replace(export.sheet, cells=rows))
