"""Read the latest meter files and the coming day's prices, for a schedule."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env.data.dataset import Dataset
from citylearn_env.errors import DatasetError
from citylearn_env.importer.assembly import clock_shift, read_meters
from citylearn_env.importer.batteries import normalised_name
from citylearn_env.importer.options import ImportOptions
from citylearn_env.importer.series import Series
from citylearn_env.importer.sources import open_file
from citylearn_env.importer.timeline import DAY
from citylearn_env.importer.writing import COLUMNS
from citylearn_env.mpc.outlook import Readings, steps_ahead


def read_latest(
    dataset: Dataset, meters: Sequence[Path], prices: Path | None, options: ImportOptions
) -> Readings:
    """Read the latest meter files, each named after its building, and the next day's prices.

    The files are read with the options that the dataset was imported with. `options` override them.
    """
    names = {normalised_name(building.name): building.name for building in dataset.buildings}
    typed, stored = options, dataset.schema.metering
    options = replace(typed.with_defaults(stored), step_minutes=round(60 * dataset.step_hours))
    shared = [open_file(prices, "prices", options)[""]()] if prices else []
    metered = read_meters(meters, options, [*names.values()], typed=typed, others=shared)
    if stored.has_local_clock and not metered.metering.has_local_clock:
        raise DatasetError(
            f"{meters[0]}: its times are in UTC or market time, and {dataset.name} records no time "
            "zone. Name it, as in --timezone Europe/Berlin."
        )
    if metered.metering.has_local_clock and not stored.has_local_clock:
        raise DatasetError(
            f"{dataset.name}: its hours are in UTC or market time, and those of the readings are "
            "local. Import it again with --timezone."
        )
    tables = {
        names.get(normalised_name(name), name): table for name, table in metered.tables.items()
    }
    first = next(iter(tables.values()))
    ahead = pd.date_range(first.index[-1], periods=steps_ahead(dataset) + 1, freq=metered.step)[1:]
    clock = ahead + first["offset"].iloc[-1]
    if options.zone:
        clock = ahead.tz_localize("UTC").tz_convert(options.zone).tz_localize(None)
    coming = {}
    for source in shared:
        edges = ahead.to_numpy("datetime64[s]").astype(np.int64)
        offsets = (clock - ahead).total_seconds().to_numpy()
        edges = edges + clock_shift(source, next(iter(metered.meters.values())), edges, offsets)
        for series in source.series:
            coming[COLUMNS[series.role]] = _coming_day(series, edges, clock[0], options.fill_gaps)
    load, solar = (
        pd.DataFrame({name: table[role].to_numpy() for name, table in tables.items()})
        for role in ("load", "solar")
    )
    times = pd.DatetimeIndex(first.index + first["offset"]).append(clock)
    net_only = tuple(
        names.get(normalised_name(name), name) for name in metered.metering.net_load_only
    )
    return Readings(load, solar, times, coming, net_only)


def _coming_day(
    prices: Series, edges: np.ndarray, start: pd.Timestamp, fill_hours: float
) -> np.ndarray:
    """The coming day's price at each step. Unpublished ones are copied from the day before."""
    first, last = prices.span
    published = edges[edges <= last]
    day_before = edges[max(len(published) - 1, 0) :] - DAY
    if len(published) < 2 or first > min(edges[0], day_before[0]):
        raise DatasetError(
            f"{prices.timeline.channel.path}: it must cover the day after the readings, from "
            f"{start:%Y-%m-%d %H:%M}, or else hold the last 24 hours that are published."
        )
    parts = (each for each in (published, day_before) if len(each) > 1)
    return np.concatenate([prices.means(each, fill_hours)[0] for each in parts])
