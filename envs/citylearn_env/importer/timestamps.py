"""Read the times in an export, however they are written and whichever columns hold them."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from citylearn_env.errors import DatasetError
from citylearn_env.importer.options import Naming
from citylearn_env.importer.vocabulary import ENDING, TIMELY
from citylearn_env.spreadsheet import Sheet

ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2},
    **{"EEST": 3, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AEST": 10, "AEDT": 11},
}
STAMP = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+)?(?P<date>.*?)(?:[\sT,]+"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    rf" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>{'|'.join(ZONE_HOURS)})? ?"
    r"(?P<ahead>[+-]\d\d?(?::?\d\d)?)?)?$"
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
UNIX_TIME = r"1\d{9}(\d{3})?(\.0+)?"  # in seconds or milliseconds
EXAMPLE = "Write every time like 2024-03-31 14:00."

_DATE = re.compile(
    r"(?i)\W{0,2}([a-z]{3,9}\W+)?(\d{4}([-/.])\d\d?\3\d\d?|\d\d?([-/.]) ?\d\d?\4 ?(\d\d){1,2}"
    r"|\d\d?\W{1,2}[a-z]{3,9}\W{1,2}(\d\d){1,2}|[a-z]{3,9}\W+\d\d?\W+\d{4}"
    r"|(19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?)(?![\d.])"
)
_CLOCK = re.compile(r"\W{0,2}\d\d?:\d\d")
_HOUR_NUMBER = re.compile(r"(hours?|hora|stunde|heure|uur)(_(ending|beginning))?")
_SAMPLE = 20


class Times(NamedTuple):
    clock: pd.Series  # as written
    offset: pd.Series | None  # ahead of UTC, if the file says
    are_ends: bool = False  # the file itself says that each time ends its interval


class TimeColumns(NamedTuple):
    used: list[str]  # a timestamp, or a date and a time of day
    every: list[str]  # with the ends of the intervals, and the same times in other zones


def has_date(cell: str) -> bool:
    return bool(_DATE.match(cell.strip()[:60]))


def find_times(sheet: Sheet, names: Mapping[str, str], namings: Sequence[Naming]) -> TimeColumns:
    """Columns are known by what they hold. Of several, starts come before ends."""
    forms = {heading: _form(sheet.cells[heading], name) for heading, name in names.items()}
    every = [heading for heading, form in forms.items() if form]
    named = [
        heading
        for role in ("date", "time")
        for heading in names
        if any(each.role == role and each.names(heading) for each in namings)
    ]

    def best(form: str) -> list[str]:
        def rank(heading: str) -> tuple[bool, ...]:
            cells = sheet.cells[heading]
            local = re.search(r":\d\d ?[+-](?!00:?00)\d\d", cells.iloc[0])
            return cells.iloc[0] == cells.iloc[-1], bool(ENDING.search(names[heading])), not local

        return sorted((heading for heading in every if forms[heading] == form), key=rank)[:1]

    if len(named) == 1 and forms[named[0]] in ("date", "clock"):
        named = best("date") + named if forms[named[0]] == "clock" else named + best("clock")
    stamp = best("stamp")
    if best("date") and best("clock") and (not stamp or sheet.cells[stamp[0]].nunique() < 3):
        stamp = best("date") + best("clock")
    if not stamp and best("date"):
        stamp = best("date")
    elif stamp and best("clock") and len(stamp) == 1 and _only_midnights(sheet.cells[stamp[0]]):
        stamp += best("clock")
    used = named or stamp or [each for each in names if TIMELY.search(names[each])][:1]
    if not used:
        raise DatasetError(
            f"{sheet.path}: no column holds the times, among: {', '.join(names):.200}. "
            f"Name it with --column time=HEADING. {EXAMPLE}"
        )
    return TimeColumns(used, [*dict.fromkeys(every + used)])


def _form(cells: pd.Series, name: str) -> str | None:
    sample = [cell.strip() for cell in cells.iloc[:: len(cells) // _SAMPLE + 1]]
    sample += [cell.strip() for cell in cells.iloc[:2]]

    def most(pattern: re.Pattern[str] | str, whole: bool = False) -> bool:
        fits = re.fullmatch if whole else re.match
        return 2 * sum(bool(fits(pattern, cell)) for cell in sample) > len(sample)

    if most(r"[\d.,]+", whole=True) and not most(r"\d+\.\d+\.\d+", whole=True):
        if _HOUR_NUMBER.fullmatch(name):
            return "clock"
        if not TIMELY.search(name):  # a customer's number can look like a date
            return None
        if most(r"\d{5}|\d{8}", whole=True):
            return "date"
        return "stamp" if most(rf"{SPREADSHEET_DAY}|\d{{10,14}}(\.0+)?", whole=True) else None
    if most(_DATE):
        return "stamp" if any(re.search(r":\d\d|T\d{4}", cell) for cell in sample) else "date"
    return "clock" if most(_CLOCK) and "duration" not in name else None


def _only_midnights(cells: pd.Series) -> bool:
    return bool(cells.iloc[:200].str.contains(r"[ T]0?0:00|12:00(?::00)? ?AM").all())


def read_times(sheet: Sheet, names: Mapping[str, str], headings: Sequence[str]) -> Times:
    text, *more = (sheet.text(heading).str.strip('="') for heading in headings)
    last_name = names[headings[-1]]
    are_ends = bool(ENDING.search(last_name)) and not re.search("start|from", last_name)
    if more:
        of_day = more[0].str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
        dates = text.str.replace(r"[ T]\d\d?:.*", "", regex=True)
        text = of_day.where(~of_day.str.match(_CLOCK.pattern), dates + " " + of_day)
    if text.str.fullmatch(UNIX_TIME).all():
        clock = pd.to_datetime(text.str[:10].astype(np.int64), unit="s")
        return Times(clock, clock - clock, are_ends)

    parts = _starts(text).str.extract(STAMP)
    hour, minute, second = (
        parts[name].str.replace(",", ".").astype(float).fillna(0)  # spreadsheets drop 00:00
        for name in ("hour", "minute", "second")
    )
    half = parts["half"].fillna("").str.lower()
    hour = hour.where(half == "", hour % 12 + 12 * (half == "p"))
    seconds = (3600 * hour + 60 * minute + second).round()
    clock = _dates(sheet, parts["date"]) + pd.to_timedelta(seconds, unit="s")
    for line in text.index[clock.isna() | (seconds > 24 * 3600) | (minute > 59)]:
        raise sheet.error(line, f"{text[line]!r:.40} can't be read as a date and time. {EXAMPLE}")

    offset = _offsets(sheet, parts)
    if offset is None and re.search(r"(^|_)(utc|gmt)(?!_\d)(_|$)", last_name):
        offset = clock - clock
    return Times(clock, offset, are_ends or bool((hour == 24).any()))


def _starts(text: pd.Series) -> pd.Series:
    """Times in one spacing, with a span such as '14:00 - 14:15' cut to its start."""
    text = text.str[:80].str.replace(r"\s+", " ", regex=True)
    text = text.str.replace(r"^(\d{8})T?(\d\d)(\d\d)(\d\d)?(Z?)$", r"\1 \2:\3\5", regex=True)
    text = text.str.replace(r"(\d)h(\d\d)$", r"\1:\2", regex=True).str.removesuffix(" Uhr")
    is_span = text.str.extract(r":\d\d ?-(\d\d?:\d\d)$")[0].nunique() > 3  # not a UTC offset
    dash = " ?[-–] ?" if is_span else " [-–] | ?– ?"
    return text.str.replace(rf"(:\d\d(?: ?[AaPp][Mm])?)(?:{dash}| to ).*", r"\1", regex=True)


def _offsets(sheet: Sheet, parts: pd.DataFrame) -> pd.Series | None:
    minutes = parts["zone"].fillna("").str.upper().map(ZONE_HOURS) * 60.0
    for text in parts["ahead"].dropna().unique():
        digits = text[1:].replace(":", "")
        ahead = 60 * int(digits) if len(digits) <= 2 else 60 * int(digits[:-2]) + int(digits[-2:])
        minutes[parts["ahead"] == text] = -ahead if text[0] == "-" else ahead
    zoned = minutes.notna()
    for line in parts.index[zoned != zoned.iloc[0]]:
        raise sheet.error(line, "only some times have a UTC offset. Give it in all rows or none.")
    for line in parts.index[minutes.abs() > 14 * 60]:
        raise sheet.error(line, f"'{parts['ahead'][line]}' is not a UTC offset. {EXAMPLE}")
    return pd.to_timedelta(minutes, unit="min") if zoned.all() else None


def _dates(sheet: Sheet, text: pd.Series) -> pd.Series:
    """One format for the whole file. Only the right one makes its days follow one another."""
    if text.str.fullmatch(SPREADSHEET_DAY).all():
        days = text.str.replace(",", ".").astype(float)
        return pd.to_datetime(days, unit="D", origin=SPREADSHEET_DAY_ZERO).dt.round("min")
    codes, distinct = pd.factorize(text.fillna(""))
    words = distinct.str.replace(r"\W+", " ", regex=True).str.strip()
    readings = [pd.to_datetime(words, format=each, errors="coerce") for each in DATE_FORMATS]
    readings = [dates.where((dates.year > 1900) & (dates.year < 2200)) for dates in readings]

    def misfit(dates: pd.DatetimeIndex) -> tuple[int, pd.Timedelta]:
        return dates.isna().sum(), dates.max() - dates.min()

    best, second = sorted(readings, key=misfit)[:2]
    if len(distinct) == 1 and not second.isna().any() and best[0] != second[0]:
        raise sheet.error(
            text.index[0], f"'{text.iloc[0]}' may be {best[0]:%F} or {second[0]:%F}. {EXAMPLE}"
        )
    return pd.Series(best[codes], index=text.index)
