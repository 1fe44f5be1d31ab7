"""Dates and times as people, spreadsheets and meter portals write them.

A text is split into its day, its time of day and its zone, and each part is read on its own. A day
such as 03/04/26 has several readings, and the rest of its file decides between them.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from rlp_common.errors import FormatError

SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)
ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1},
    **{"MESZ": 2, "EET": 2, "EEST": 3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7},
    **{"MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "JST": 9, "AWST": 8},
    **{"ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:n]: month for month, name in enumerate(_MONTHS, 1) for n in range(3, 10)}

_DAY = (
    r"\d{4}(?P<mark>[-/.]) ?\d\d?(?P=mark) ?\d\d?\.?"
    r"|\d\d?(?P<other>[-/.]) ?\d\d?(?P=other) ?(?:\d\d){1,2}\.?"
    r"|\d\d?(?:st|nd|rd|th)?\W{0,2}[a-z]{3,9}\W{0,2}(?:\d\d){1,2}"
    r"|[a-z]{3,9}\W+\d\d?(?:st|nd|rd|th)?\W+(?:\d\d){1,2}"
    r"|\d{4}\W[a-z]{3,9}\W\d\d?"
)
_STAMP = re.compile(
    rf"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+)?"
    rf"(?:(?P<day>{_DAY})(?:(?: at | - |[ T,_]+)|$)"
    r"|(?P<digits>(?:19|20)\d\d[01]\d[0-3]\d)[ T_]?)(?P<time>.*)"
)
_TIME = re.compile(
    r"(?i)(?P<hour>\d\d?)(?:[:.h]?(?P<minute>[0-5]\d)(?:[:.]?(?P<second>[0-5]\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?|uhr|h)? ?(?P<zone>[a-z]{0,4} ?(?:[+-]\d\d?(?::?\d\d)?)?)"
)
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?):?(\d\d)?")


class Day(NamedTuple):
    """A date as read in each order of day, month and year. None where the text doesn't fit."""

    day_first: datetime | None = None
    month_first: datetime | None = None
    year_first: datetime | None = None


class TimeOfDay(NamedTuple):
    since_midnight: timedelta  # 24:00 is a whole day
    zone: str  # as written, such as 'CST' or '+01:00'; empty if there is none


def split_stamp(text: str) -> tuple[str, str]:
    """The text of the day and that of the time. Both are empty if it doesn't start with a day."""
    match = _STAMP.fullmatch(" ".join(unicodedata.normalize("NFKC", text[:100]).split()))
    return (match["day"] or match["digits"], match["time"]) if match else ("", "")


def read_day(text: str) -> Day:
    """Read the first part of `split_stamp`."""
    parts = re.findall(r"\d+|[a-z]{3,}", text.lower())
    if len(parts) == 1:
        parts = [text[:4], text[4:6], text[6:]]
    if len(parts) != 3:
        return Day()
    first, second, third = parts
    if len(first) == 4 and first.isdigit():
        return Day(*[_day(first, second, third)] * 3)
    year_first = _day(first, second, third) if len(first) == len(third) == 2 else None
    day_first, month_first = _day(third, second, first), _day(third, first, second)
    if not (first + second).isdigit():  # the month is named
        return Day(*[day_first or month_first] * 3)
    return Day(day_first, month_first, year_first)


def _day(year: str, month: str, day: str) -> datetime | None:
    with suppress(ValueError):
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        return datetime(century + int(year), int(_MONTH_NUMBERS.get(month, month)), int(day))
    return None


def read_time(text: str) -> TimeOfDay | None:
    """Read the second part of `split_stamp`. No time is midnight, which spreadsheets leave out."""
    if not (match := _TIME.fullmatch(text or "0")):
        return None
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] in "pP")
    second = float((match["second"] or "0").replace(",", "."))
    since_midnight = timedelta(hours=hour, minutes=int(match["minute"] or 0), seconds=second)
    if since_midnight > timedelta(days=1):
        return None
    return TimeOfDay(since_midnight, match["zone"].strip().upper())


def utc_offset(name: str, local: tzinfo | None = None) -> timedelta | None:
    """The offset of a zone such as 'CEST', 'UTC+10' or '-0500'. None if it is not known.

    Some abbreviations, such as CST, have several meanings. That of the `local` zone comes first.
    """
    for month in (1, 7):
        if (moment := datetime(2025, month, 1, tzinfo=local)).tzname() == name:
            return moment.utcoffset()
    if name in ZONE_HOURS:
        return timedelta(hours=ZONE_HOURS[name])
    if not (match := _OFFSET.fullmatch(name)):
        return None
    size = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return None if size > timedelta(hours=14) else -size if match[1] == "-" else size


def readings(text: str) -> tuple[datetime | None, datetime | None]:
    """One date and time, read with the day first and with the month first."""
    day_text, time_text = split_stamp(text)
    day, time = read_day(day_text), read_time(time_text)
    offset = utc_offset(time.zone) if time else None
    if time is None or (time.zone and offset is None):
        return None, None
    zone = None if offset is None else timezone(offset)

    def moment(midnight: datetime | None) -> datetime | None:
        if midnight is None or midnight.date() == datetime.max.date():
            return None
        return (midnight + time.since_midnight).replace(tzinfo=zone)

    # No country writes the month first with dots.
    return moment(day.day_first), moment(day.day_first if "." in day_text else day.month_first)


def read_days(texts: Sequence[str]) -> list[datetime | None]:
    """The distinct days of a time series, all read in one order of writing.

    The right order fits the most texts and puts the days closest together.
    """

    def misfit(days: Sequence[datetime | None]) -> tuple[int, timedelta]:
        known = [each for each in days if each]
        return len(days) - len(known), max(known) - min(known) if known else timedelta()

    best, *others = sorted(zip(*map(read_day, texts), strict=True), key=misfit)
    for other in others:
        if other != best and all(other) and misfit(other) == misfit(best):
            raise FormatError(f"'{texts[0]}' may be {best[0]:%Y-%m-%d} or {other[0]:%Y-%m-%d}.")
    return list(best)
