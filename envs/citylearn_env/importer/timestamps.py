"""Read the times in an export, with what it says of their clock and of their intervals."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from citylearn_env.data.spreadsheet import Sheet
from citylearn_env.errors import DatasetError
from citylearn_env.importer import clocks
from citylearn_env.importer.clocks import Clock
from citylearn_env.importer.layout import Export
from citylearn_env.importer.options import ImportOptions
from citylearn_env.importer.time_columns import (
    CLOCK,
    EXAMPLE,
    PERIOD_NUMBER,
    SPREADSHEET_DAY,
    TimeColumns,
)
from citylearn_env.importer.vocabulary import ENDING, STARTING, UTC
from rlp_common import dates
from rlp_common.errors import FormatError

UNIX_TIME = r"1\d{9}(\d{3})?(\.0+)?"  # in seconds or milliseconds
HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)


class Times(NamedTuple):
    written: pd.Series
    offset: pd.Series | None = None  # ahead of UTC, if the file says
    clock: Clock = Clock()
    are_ends: bool = False  # each time ends its interval


def read_times(export: Export, columns: TimeColumns, options: ImportOptions) -> Times:
    sheet, heading, zone = export.sheet, columns.used[:2][-1], options.zone
    times = _read_columns(export, columns, zone)
    name = export.names[heading]
    if "settlementdate" in name and "rrp" in export.names.values():
        return _from_market_time(export, times.written)
    if not STARTING.search(name):
        are_ends = times.are_ends or options.stamped_at_end or bool(ENDING.search(name))
        has_ends = any(ENDING.search(export.names[each]) for each in columns.every)
        if not (are_ends or has_ends or columns.utc or options.cumulative):
            are_ends = _spans_days_by_ends(sheet, heading, times)
        times = times._replace(are_ends=are_ends)
    if times.offset is not None:
        return times

    stated = clocks.clock_in_heading(heading, times.written, zone)
    if stated is None and (UTC.search(name) or _preamble_says_utc(export.preamble)):
        stated = timedelta()
    if columns.utc:
        offset = times.written - _read_stamps(sheet, sheet.text(columns.utc), zone).written
        if not offset.abs().max() > 14 * HOUR and not (times.are_ends and columns.used[1:]):
            kind: Any = "fixed" if isinstance(stated, timedelta) else "local"
            return times._replace(offset=offset, clock=Clock(kind))
        return read_times(export, TimeColumns([columns.utc], columns.every), options)
    if isinstance(stated, timedelta):
        return times._replace(offset=pd.Series(stated, sheet.cells.index), clock=Clock("fixed"))
    return times._replace(clock=Clock("local", stated)) if stated else times


def _preamble_says_utc(preamble: list[str]) -> bool:
    is_utc = any(re.fullmatch(r"(time_?zone_)?(utc|gmt)", cell) for cell in preamble)
    return is_utc and any(re.match(r"time_?zone", cell) for cell in preamble)


def _from_market_time(export: Export, written: pd.Series) -> Times:
    """AEMO's price files end each interval in market time, and name the region."""
    instants = written - clocks.NEM_TIME
    regions = {*export.sheet.cells.iloc[0].str.strip()} & clocks.NEM_REGIONS.keys()
    if not regions:
        return Times(written, written - instants, Clock("fixed"), are_ends=True)
    local = clocks.in_zone(instants, ZoneInfo(clocks.NEM_REGIONS[regions.pop()]))
    return Times(local, local - instants, Clock("local"), are_ends=True)


def _spans_days_by_ends(sheet: Sheet, heading: str, times: Times) -> bool:
    """Whether the times run from one interval after midnight up to a later midnight."""
    distinct = times.written.drop_duplicates().sort_values()
    if len(distinct) < 3 or distinct.iloc[-1] != distinct.iloc[-1].normalize():
        return False
    first, step = distinct.iloc[0], distinct.iloc[1] - distinct.iloc[0]
    if first - first.normalize() != step or step > HOUR:
        return False
    if step == HOUR:  # whole days in UTC look the same on a clock that is an hour ahead
        raise DatasetError(
            f"{sheet.path}: its times run from 01:00 to midnight, so they may start their hours "
            f"or end them. Rename the column '{heading}' to 'start' or 'end'."
        )
    return True


def _read_columns(export: Export, columns: TimeColumns, zone: ZoneInfo | None) -> Times:
    sheet = export.sheet
    text, *more = (sheet.text(heading).str.strip('="') for heading in columns.used)
    if more:
        text = text.str.replace(r"[ T]\d\d?:.*", "", regex=True)
        if more[0].str.fullmatch(r"\d{1,3}").all():
            days = _read_stamps(sheet, text, zone).written
            is_period = bool(PERIOD_NUMBER.fullmatch(export.names[columns.used[1]]))
            return _numbered(
                days, *(each.astype(int) for each in more), is_period=is_period, zone=zone
            )
        of_day = more[0].str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
        text = of_day.where(~of_day.str.match(CLOCK.pattern), text + " " + of_day)
    if columns.zone:
        text = _starts(text) + " " + sheet.text(columns.zone)
    return _read_stamps(sheet, text, zone)


def _numbered(
    days: pd.Series,
    numbers: pd.Series,
    quarters: pd.Series | None = None,
    *,
    is_period: bool,
    zone: ZoneInfo | None,
) -> Times:
    """Convert hours or settlement periods, numbered from 0 or 1 within each day, to times."""
    from_one = numbers.min() > 0
    highest = numbers.groupby(days).max()
    per_day = min((24, 48, 96, 288), key=lambda n: abs(n - highest.median())) if is_period else 24
    elapsed = numbers * (DAY / per_day)
    if quarters is not None:
        elapsed += (quarters - 4 * from_one) * (HOUR / 4)
    are_ends = bool(from_one) or quarters is not None
    # Where a day of 23 or 25 hours is numbered to 23 or 25, the numbers count time since midnight.
    if zone and any(
        changes != per_day - (not from_one) and clocks.changes_clock(day, zone)
        for day, changes in highest.items()
    ):
        midnights = days.dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        instants = midnights.dt.tz_convert(None) + elapsed
        local = clocks.in_zone(instants, zone)
        return Times(local, local - instants, Clock("local"), are_ends)
    return Times(days + elapsed, are_ends=are_ends)


def _read_stamps(sheet: Sheet, text: pd.Series, zone: ZoneInfo | None) -> Times:
    if text.str.fullmatch(UNIX_TIME).all():
        written = pd.to_datetime(text.str[:10].astype(np.int64), unit="s")
        return Times(written, written - written, Clock("fixed"))
    day_text, time_text = (
        pd.Series(part, text.index) for part in zip(*map(_split, _starts(text)), strict=True)
    )
    of_day = {each: dates.read_time(each) for each in time_text.unique()}
    known = {written: each for written, each in of_day.items() if each}
    since_midnight = _mapped(time_text, {k: v.since_midnight for k, v in known.items()}.get)
    written = _days(sheet, day_text) + since_midnight.dt.round("s")
    for line in text.index[written.isna()]:
        raise sheet.error(line, f"{text[line]!r:.40} can't be read as a date and time. {EXAMPLE}")
    are_ends = bool((since_midnight == DAY).any())
    offset = _offsets(sheet, time_text.map({k: v.zone for k, v in known.items()}), zone)
    if offset is None:
        return Times(written, are_ends=are_ends)
    return Times(written, offset, Clock("offsets" if offset.any() else "fixed"), are_ends)


def _split(text: str) -> tuple[str, str]:
    """As `dates.split_stamp`, but the day may be a spreadsheet's serial number."""
    day, _, time = text.partition(" ")
    return (day, time) if re.fullmatch(SPREADSHEET_DAY, day) else dates.split_stamp(text)


def _mapped(text: pd.Series, duration_of: Callable[[str], timedelta | None]) -> pd.Series:
    codes, distinct = pd.factorize(text)
    return pd.Series(pd.to_timedelta([*map(duration_of, distinct)])[codes], text.index)


def _starts(text: pd.Series) -> pd.Series:
    """Times with single spaces, and a span such as '14:00 - 14:15' cut to its start."""
    text = text.str[:80].str.replace(r"\s+", " ", regex=True)
    # Some markets mark the hour that autumn repeats. The order of the rows says the same.
    text = text.str.replace(r"(?<=\d)[AB](?=:\d\d)| ?(DST|\*)$", "", regex=True)
    if not text.str.contains(r"\([A-Z]{3,4}\)").all():
        text = text.str.replace(r" ?\([A-Z]{3,4}\)", "", regex=True)
    is_span = text.str.extract(r":\d\d ?-(\d\d?:\d\d)$")[0].nunique() > 3  # not a UTC offset
    dash = " ?[-–] ?" if is_span else " [-–] | ?– ?"
    start = r"(:\d\d(?: ?[AaPp][Mm])?(?: ?[A-Z]{1,4})?)"
    text = text.str.replace(r"[()]", "", regex=True)
    return text.str.replace(rf"{start}(?:{dash}| to ).*", r"\1", regex=True)


def _offsets(sheet: Sheet, names: pd.Series, zone: ZoneInfo | None) -> pd.Series | None:
    is_named = names != ""
    for line in names.index[is_named != is_named.iloc[0]]:
        raise sheet.error(line, "only some times have a UTC offset. Give it in all rows or none.")
    if not is_named.any():
        return None
    offsets = _mapped(names, lambda name: dates.utc_offset(name, zone))
    for line in names.index[offsets.isna()]:
        raise sheet.error(
            line,
            f"'{names[line]}' is not a known zone or UTC offset. Give the --timezone that it "
            "belongs to, or write an offset such as +05:30.",
        )
    return offsets


def _days(sheet: Sheet, text: pd.Series) -> pd.Series:
    """Parse a column of days. A cell that isn't written like the others becomes NaT."""
    is_serial = text.str.fullmatch(SPREADSHEET_DAY)
    if is_serial.mean() > 0.5:
        serials = text.where(is_serial).str.replace(",", ".").astype(float)
        return pd.to_datetime(serials, unit="D", origin=dates.SPREADSHEET_DAY_ZERO).dt.round("min")
    codes, distinct = pd.factorize(text.mask(is_serial, ""))
    try:
        days = dates.read_days(list(distinct))
    except FormatError as error:
        raise sheet.error(text.index[0], f"{error} {EXAMPLE}") from error
    days = [day if day and 1900 < day.year < 2200 else None for day in days]
    return pd.Series(pd.to_datetime(days)[codes], index=text.index)
