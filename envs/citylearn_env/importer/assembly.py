"""Read all the files of an import, and bring them onto the same steps."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env.data.schema import Metering
from citylearn_env.data.units import spelling
from citylearn_env.errors import DatasetError
from citylearn_env.importer.balance import balance_of
from citylearn_env.importer.batteries import normalised_name
from citylearn_env.importer.options import STEP_MINUTES, ImportOptions
from citylearn_env.importer.series import Series
from citylearn_env.importer.sources import Source, open_file
from citylearn_env.importer.timeline import DAY, HOUR, zone_offsets
from citylearn_env.importer.vocabulary import CONSUMPTION
from rlp_common.errors import suggest

FEWEST_HOURS = 46  # two days, less a clock change and a running total's first reading
MOST_YEARS = 30


@dataclass(frozen=True)
class Metered:
    """A table for each building, with a row for each step.

    Its index is the step's start, in UTC if the zone is known, and `offset` is the local UTC
    offset. `load` and `solar` are in kW, and the other columns are named for their roles.
    """

    tables: dict[str, pd.DataFrame]
    step: pd.Timedelta
    meters: dict[str, Source]
    shared: list[Source]
    filled_hours: dict[str, float]  # by building, or by a shared file's name
    notes: list[str]
    metering: Metering


def read_meters(
    paths: Sequence[Path],
    options: ImportOptions,
    wanted: Collection[str] = (),
    *,
    prices: Path | None = None,
    weather: Path | None = None,
    carbon: Path | None = None,
    typed: ImportOptions | None = None,
    others: Sequence[Source] = (),
) -> Metered:
    """Read a building from each file, or the `wanted` ones from a file with several meters.

    Every `--column` and `--where` must match one of these files, or of the `others` that the caller
    has read. If `options` includes those stored with a dataset, only the `typed` ones must match.
    """
    meters = _meters(paths, options, wanted)
    optional = {"prices": prices, "weather": weather, "carbon": carbon}
    shared = [open_file(path, kind, options)[""]() for kind, path in optional.items() if path]
    _require_one_clock(list(meters.values()))
    _require_options_used(typed or options, [*meters.values(), *shared, *others])

    edges, offsets = _steps(list(meters.values()), options)
    index = pd.to_datetime(edges[:-1], unit="s")
    frame = pd.DataFrame({"offset": pd.to_timedelta(offsets, unit="s")}, index=index)
    conditions: dict[str, np.ndarray] = {}
    filled, tables, net_load_only = {}, {}, []
    first = next(iter(meters.values()))
    for source in shared:
        own_edges = edges + clock_shift(source, first, edges, offsets)
        means, filled[source.path.name] = _means(source.series, own_edges, options.fill_gaps)
        conditions |= means
    for name, source in meters.items():
        own = [each for each in source.series if each.role not in conditions]
        means, filled[name] = _means(own, edges, options.fill_gaps)
        load, solar, is_net_only = balance_of(source, means, options)
        tables[name] = frame.assign(**means | {"load": load, "solar": solar} | conditions)
        net_load_only += [name] * is_net_only
    priced = {"price" in table: meters[name].path for name, table in tables.items()}
    if len(priced) > 1:
        raise DatasetError(
            f"{priced[False]}: the column 'price' is missing, which other meter files have. "
            "Add it, or give --prices."
        )
    step = pd.Timedelta(seconds=edges[1] - edges[0])
    metering = Metering(
        timezone=options.timezone,
        stamped_at_end=options.stamped_at_end,
        columns=tuple(options.columns),
        cumulative=options.cumulative,
        fill_gaps=options.fill_gaps,
        where=tuple(options.where),
        files_stamped_at_end=tuple(name for name, each in meters.items() if each.channel.are_ends),
        has_local_clock=bool(options.zone) or _local_clock(meters.values()) is not None,
        net_load_only=tuple(net_load_only),
        has_real_time_prices=any(each.has_real_time_prices for each in (*shared, *meters.values())),
    )
    return Metered(tables, step, meters, shared, filled, _notes(meters, edges), metering)


def _meters(
    paths: Sequence[Path], options: ImportOptions, wanted: Collection[str]
) -> dict[str, Source]:
    meters: dict[str, Source] = {}
    known = set(map(normalised_name, wanted))
    for path in paths:
        is_at_end = normalised_name(path.stem) in map(normalised_name, options.files_stamped_at_end)
        own = replace(options, stamped_at_end=True) if is_at_end else options
        readers = open_file(path, "meter", own)
        chosen = {
            name: read
            for name, read in readers.items()
            if not name or normalised_name(name) in known
        }
        if not chosen:
            raise DatasetError(
                f"{path}: holds {len(readers)} meters: {', '.join(readers):.200}. Name those that "
                "you want as buildings in the table of batteries, with a capacity of 0 for none."
            )
        for name, read in chosen.items():
            if normalised_name(name or path.stem) in map(normalised_name, meters):
                raise DatasetError(f"{path}: another meter has the same name. Rename one.")
            meters[name or path.stem] = source = read()
            if others := len(readers) - len(chosen):
                source.notes.append(f"left out {others} meters that the batteries' table lacks.")
    if not meters:
        raise DatasetError("Give at least one meter file.")
    return meters


def _require_one_clock(sources: list[Source]) -> None:
    by_kind = {each.zoned: each.path for each in sources}
    if len(by_kind) > 1:
        raise DatasetError(
            f"{by_kind[False]}: its times have no UTC offset, and those in {by_kind[True]} do. "
            "Name the time zone, as in --timezone Europe/Berlin."
        )


def _local_clock(meters: Iterable[Source]) -> Source | None:
    """The first meter whose file gives the local time."""
    return next((each for each in meters if each.channel.clock.kind != "fixed"), None)


def clock_shift(shared: Source, meter: Source, edges: np.ndarray, offsets: np.ndarray) -> int:
    """The seconds to add to the meters' instants to get those of a file of prices or weather.

    Where only one side says how it relates to UTC, the two are matched by local time. That needs
    a side that gives its local time, and no clock change.
    """
    if shared.zoned == meter.zoned:
        return 0
    shifts = set()
    if meter.zoned:
        shifts = {*offsets} if offsets.any() or meter.channel.clock.kind == "local" else set()
    elif shared.channel.clock.kind == "local":
        readings = shared.series[0].timeline.readings
        local = readings["instant"] + readings["offset"]
        within = readings["offset"][local.between(edges[0], edges[-1])]
        shifts = {*-(within if len(within) else readings["offset"].iloc[:1])}
    if len(shifts) != 1:
        _require_one_clock([shared, meter])
    shared.notes.append("took its local time to be the meters'. If it isn't, give --timezone.")
    return int(shifts.pop())


def _require_options_used(options: ImportOptions, sources: list[Source]) -> None:
    """Refuse a `--column` or `--where` that fits no file, since it is probably mistyped."""
    headings = [heading for source in sources for heading in source.headings]
    read = [heading for source in sources for heading in source.used]
    for name in options.filters.keys() - set(map(spelling, headings)):
        raise DatasetError(
            f"--where: no file has the heading '{name:.60}'. {suggest(name, headings)}"
        )
    for naming in (each for each in options.namings if not each.is_none):
        if not any(map(naming.names, headings)):
            raise DatasetError(
                f"--column: no file has the heading '{naming.heading:.60}'. "
                f"{suggest(naming.heading, headings)}"
            )
        if naming.role not in ("time", "date") and not any(map(naming.names, read)):
            raise DatasetError(
                f"--column: '{naming.heading:.60}' holds no numbers that could be the "
                f"{naming.role}. Where a label tells the rows apart, name the label."
            )


def _steps(meters: list[Source], options: ImportOptions) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the steps that all the meters cover, and the local UTC offset in each."""
    series = [each for source in meters for each in source.of("meter")]
    step = 60 * (options.step_minutes or min(map(_own_minutes, meters)))
    clock = (_local_clock(meters) or meters[0]).series[0].timeline.readings
    utc_offset = clock["offset"].iloc[0]
    if options.zone:
        utc_offset = zone_offsets(clock["instant"].to_numpy()[:1], options.zone)[0]
    first, last = -np.inf, np.inf
    for each in series:
        first, last = max(first, each.span[0]), min(last, each.span[1])
        first, last = first + -(first + utc_offset) % step, last - (last + utc_offset) % step
        if last - first < FEWEST_HOURS * HOUR:
            among = " in common with the other readings" if each is not series[0] else ""
            raise DatasetError(
                f"{each.timeline.channel.path}: is short, with {max(last - first, 0) // HOUR:g} "
                f"whole hours of '{each.heading}'{among}. Give two days or more."
            )
    if last - first > MOST_YEARS * 366 * DAY:
        raise DatasetError(f"{meters[0].path}: spans over {MOST_YEARS} years. Check its dates.")
    edges = np.arange(first, last + 1, step).astype(np.int64)
    if options.zone:
        return edges, zone_offsets(edges[:-1], options.zone)
    latest = np.searchsorted(clock["instant"], edges[:-1], side="right") - 1
    return edges, clock["offset"].to_numpy()[latest.clip(0)]


def _own_minutes(meter: Source) -> int:
    """The shortest step that the meter's readings of consumption add up to."""
    seconds = [each.step or 60 for each in meter.series if each.role in CONSUMPTION]
    return next((m for m in STEP_MINUTES if all(60 * m % each == 0 for each in seconds)), 60)


def _means(
    series: list[Series], edges: np.ndarray, fill_hours: float
) -> tuple[dict[str, np.ndarray], float]:
    """Each role's mean in each step, and the most hours of gaps filled in any one series."""
    means: dict[str, np.ndarray] = {}
    filled = [0.0]
    for each in series:
        missing = max(each.span[0] - edges[0], 0) + max(edges[-1] - each.span[1], 0)
        if missing > max(fill_hours * HOUR, edges[1] - edges[0] - 1) or missing >= np.ptp(edges):
            raise DatasetError(
                f"{each.timeline.channel.path}: '{each.heading}' is short of "
                f"{min(missing, np.ptp(edges)) / HOUR:g} of the meters' {np.ptp(edges) / HOUR:g} "
                "hours. Make it cover the same period."
            )
        values, hours = each.means(edges, fill_hours)
        means[each.role] = means.get(each.role, 0) + values
        filled.append(hours + missing / HOUR * (missing >= edges[1] - edges[0]))
    return means, max(filled)


def _notes(meters: dict[str, Source], edges: np.ndarray) -> list[str]:
    notes, step = [], edges[1] - edges[0]
    for name, source in meters.items():
        series = source.of("meter")
        extra = (max(np.ptp(each.span) for each in series) - np.ptp(edges)) / HOUR
        if extra >= 1:
            notes.append(f"{name}: left out {extra:g} hours that other meters or columns lack.")
        if (longest := max(each.step for each in series)) > step:
            notes.append(f"{name}: its {longest // 60}-minute readings are spread evenly.")
    return notes
