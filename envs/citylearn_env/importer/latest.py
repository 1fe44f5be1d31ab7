"""The latest meter files, as the readings that a schedule starts from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env.dataset import Dataset
from citylearn_env.errors import DatasetError
from citylearn_env.importer.assembly import read_meters
from citylearn_env.importer.batteries import loosely
from citylearn_env.importer.options import ImportOptions
from citylearn_env.importer.sources import open_file
from citylearn_env.importer.writing import COLUMNS
from citylearn_env.outlook import Readings, steps_ahead


def read_latest(
    dataset: Dataset, meters: Sequence[Path], prices: Path | None, options: ImportOptions
) -> Readings:
    """Each file is named after its building. `prices` must cover the day after the readings."""
    names = {loosely(building.name): building.name for building in dataset.buildings}
    options = replace(options, step_minutes=round(60 * dataset.step_hours))
    metered = read_meters(meters, options, [*names.values()])
    tables = {names.get(loosely(name), name): table for name, table in metered.tables.items()}
    first = next(iter(tables.values()))
    ahead = pd.date_range(first.index[-1], periods=steps_ahead(dataset) + 1, freq=metered.step)[1:]
    clock = ahead + first["offset"].iloc[-1]
    if options.zone:
        clock = ahead.tz_localize("UTC").tz_convert(options.zone).tz_localize(None)
    coming = {}
    if prices:
        source = open_file(prices, "prices", options)[""]()
        if source.zoned != next(iter(metered.meters.values())).zoned:
            raise DatasetError(
                f"{prices}: either its times or the meters' have no UTC offset. "
                "Name the time zone, as in --timezone Europe/Berlin."
            )
        edges = ahead.to_numpy("datetime64[s]").astype(np.int64)
        for series in source.series:
            if series.span[0] > edges[0] or series.span[1] < edges[-1]:
                raise DatasetError(
                    f"{prices}: it must cover the day after the readings, from "
                    f"{clock[0]:%Y-%m-%d %H:%M}. Repeat the last prices where none are out yet."
                )
            coming[COLUMNS[series.role]] = series.means(edges, options.fill_gaps)[0]
    load, solar = (
        pd.DataFrame({name: table[role].to_numpy() for name, table in tables.items()})
        for role in ("load", "solar")
    )
    times = pd.DatetimeIndex(first.index + first["offset"]).append(clock)
    return Readings(load, solar, times, coming)
