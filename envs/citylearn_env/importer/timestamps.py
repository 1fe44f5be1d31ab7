"""Read the times in a meter's file, however they are written."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from citylearn_env.spreadsheet import Sheet

STAMP = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+)?(?P<date>.*?)(?:[\sT,]+"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<zone>Z|UTC|GMT|(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
DATE_FORMATS = (
    "%Y%m%d",
    *(f"{year} %m %d" for year in ("%Y", "%y")),
    *(
        f"{first} {second} {year}"
        for month in ("%m", "%b", "%B")
        for first, second in (("%d", month), (month, "%d"))
        for year in ("%Y", "%y")
    ),
)
SPREADSHEET_DAY = r"[2-7]\d{4}([.,]\d+)?"  # a date in a cell that is formatted as a number
SPREADSHEET_DAY_ZERO = "1899-12-30"
UNIX_SECONDS = r"\d{10}"
EXAMPLE = "Write every time like 2024-03-31 14:00, and remove rows of units or totals."


class Times(NamedTuple):
    clock: pd.Series  # as written
    offset: pd.Series | None  # ahead of UTC, if the file says
    counts_to_24: bool = False  # so each time ends its interval


def read_times(sheet: Sheet, text: pd.Series) -> Times:
    if text.str.fullmatch(UNIX_SECONDS).all():
        clock = pd.to_datetime(text.astype(np.int64), unit="s")
        return Times(clock.dt.round("min"), clock - clock)

    parts = text.str.replace(r"\s+", " ", regex=True).str.extract(STAMP)
    hour, minute, second, zone_hour, zone_minute = (
        parts[name].astype(float).fillna(0)  # a spreadsheet drops the time at midnight
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = parts["half"].fillna("").str.lower()
    hour = hour.where(half == "", hour % 12 + 12 * (half == "p"))
    minutes = (60 * hour + minute + second / 60).round()
    clock = _dates(parts["date"]) + pd.to_timedelta(minutes, unit="min")
    for line in text.index[clock.isna() | (minutes > 24 * 60) | (minute > 59)]:
        raise sheet.error(line, f"'{text[line]:.40}' can't be read as a date and time. {EXAMPLE}")

    zoned = parts["zone"].notna()
    for line in text.index[zoned != zoned.iloc[0]]:
        raise sheet.error(line, "only some times have a UTC offset. Give it in all rows or none.")
    ahead = (60 * zone_hour + zone_minute) * np.where(parts["sign"] == "-", -1, 1)
    offset = pd.to_timedelta(ahead, unit="min") if zoned.all() else None
    return Times(clock, offset, counts_to_24=bool((hour == 24).any()))


def _dates(text: pd.Series) -> pd.Series:
    """One format for the whole file. Only the right one makes its days follow one another."""
    if text.str.fullmatch(SPREADSHEET_DAY).all():
        days = text.str.replace(",", ".").astype(float)
        return pd.to_datetime(days, unit="D", origin=SPREADSHEET_DAY_ZERO).dt.round("min")
    codes, distinct = pd.factorize(text)
    words = distinct.str.replace(r"\W+", " ", regex=True).str.strip()
    readings = [pd.to_datetime(words, format=each, errors="coerce") for each in DATE_FORMATS]
    readings = [dates.where((dates.year > 1900) & (dates.year < 2200)) for dates in readings]
    best = min(readings, key=lambda dates: (dates.isna().sum(), dates.max() - dates.min()))
    return pd.Series(best[codes], index=text.index)
