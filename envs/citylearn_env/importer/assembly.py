"""Bring the files onto the same hours."""

from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import pandas as pd

from citylearn_env import columns
from citylearn_env.errors import DatasetError
from citylearn_env.importer.batteries import loosely, read_batteries
from citylearn_env.importer.readings import Hourly, Reader
from citylearn_env.importer.timeline import HOUR
from citylearn_env.importer.writing import write_dataset

FEWEST_HOURS = 48  # with less, 01/02 could be in January or in February


def import_meters(
    meters: Sequence[Path],
    batteries: Path,
    folder: Path,
    *,
    prices: Path | None = None,
    weather: Path | None = None,
    carbon: Path | None = None,
    timezone: str | None = None,
    stamped_at_end: bool = False,
) -> list[str]:
    """Write a dataset with a building for each meter file, named after it.

    Returns notes for the user: what the dataset covers, and whatever was left out of it.
    """
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise DatasetError(f"{folder}: already exists. Choose a new or an empty folder.")
    names, reader = _building_names(meters), Reader(_zone(timezone), stamped_at_end)
    attributes = read_batteries(batteries, names, reader.notes)
    metered = [reader.meter(path) for path in meters]
    optional = ((reader.prices, prices), (reader.weather, weather), (reader.carbon, carbon))
    shared = [read(path) for read, path in optional if path]
    _require_one_clock([*metered, *shared])

    hours = _common_hours(metered)
    conditions = {name: values for each in shared for name, values in _over(each, hours).items()}
    tables = [each.table.loc[hours].assign(**conditions) for each in metered]
    priced = [columns.PRICE in table for table in tables]
    if any(priced) and not all(priced):
        raise DatasetError(
            f"{meters[priced.index(False)]}: the column 'price' is missing, which other meter "
            "files have. Add it, or give --prices."
        )
    write_dataset(folder.resolve(), dict(zip(names, tables, strict=True)), attributes)

    notes = [f"{len(hours)} hours, {_span(tables[0])}, of: {', '.join(names)}."]
    notes += [
        f"{each.path.name}: left out {extra} hours that other meters lack."
        for each in metered
        if (extra := len(each.table) - len(hours))
    ]
    notes += [f"'{name}' has no battery." for name in names if name not in attributes]
    if metered[0].zoned and not timezone and not tables[0]["offset"].any():
        notes.append("Hours of the day are in UTC. Give --timezone for local ones.")
    if not any(priced):
        notes.append("There are no prices. Give --prices, or set tariff.import_price when you run.")
    return [*notes, *reader.notes]


def _building_names(meters: Sequence[Path]) -> list[str]:
    seen = set()
    for path in meters:
        if loosely(path.stem) in seen:
            raise DatasetError(f"{path}: another meter file has the same name. Rename one.")
        seen.add(loosely(path.stem))
    return [path.stem for path in meters]


def _zone(name: str | None) -> ZoneInfo | None:
    if name is not None and name not in available_timezones():
        raise DatasetError(f"--timezone: '{name}' is not known. Write it like Europe/Berlin.")
    return ZoneInfo(name) if name else None


def _require_one_clock(files: list[Hourly]) -> None:
    by_kind = {each.zoned: each.path for each in files}
    if len(by_kind) > 1:
        raise DatasetError(
            f"{by_kind[False]}: its times have no UTC offset, and those in {by_kind[True]} do. "
            "Name the time zone, as in --timezone Europe/Berlin."
        )


def _common_hours(meters: list[Hourly]) -> pd.Index:
    hours = meters[0].table.index
    for each in meters:
        hours = hours.intersection(each.table.index)
        if len(hours) < FEWEST_HOURS:
            among = " in common with the other meters" if each is not meters[0] else ""
            raise DatasetError(
                f"{each.path}: is short, with {len(hours)} whole hours{among}. "
                f"Give at least {FEWEST_HOURS}."
            )
    return hours


def _over(file: Hourly, hours: pd.Index) -> pd.DataFrame:
    # A zone that is half an hour off UTC puts its hours between those of a file kept in UTC.
    table = file.table.reindex(hours, method="nearest", tolerance=HOUR / 2)
    if missing := table["offset"].isna().sum():
        raise DatasetError(
            f"{file.path}: is short of {missing} of the meters' {len(hours)} hours. "
            "Make it cover the same period."
        )
    return table.drop(columns="offset")


def _span(table: pd.DataFrame) -> str:
    clock = table.index + table["offset"]
    return f"from {clock.iloc[0]:%F %R} to {clock.iloc[-1] + HOUR:%F %R}"
