"""Find which columns of an export hold its times."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from citylearn_env.data.spreadsheet import Sheet
from citylearn_env.errors import DatasetError
from citylearn_env.importer.options import Naming
from citylearn_env.importer.vocabulary import ENDING, TIME_WORDS, UTC
from rlp_common import dates

EXAMPLE = "Write every time like 2024-03-31 14:00."
SPREADSHEET_DAY = r"[2-7]\d{4}([.,]\d+)?"  # a date in a cell that is formatted as a number
CLOCK = re.compile(r"(?i)\W{0,2}\d\d?([ab]?:\d\d|h\d\d| ?[ap]m\b)")
# The headings of columns that number a day's hours, or its settlement periods.
_MARKET = "((delivery|opr|settlement|trading)_)?"
HOUR_NUMBER = re.compile(rf"{_MARKET}(hours?|hr|he|hora|stunde|heure|uur)(_(ending|beginning))?")
PERIOD_NUMBER = re.compile(rf"{_MARKET}(periodo?|interval)")
_ZONE_HEADING = re.compile(r"time_?zone|tz|zeitzone|utc_offset")
_SAMPLE = 20


class TimeColumns(NamedTuple):
    used: list[str]  # a timestamp; or a date, a time of day and maybe the quarter of that hour
    every: list[str]  # with the ends of the intervals, and the same times in other zones
    utc: str | None = None  # the same times as `used`, in UTC
    zone: str | None = None  # each row's zone, such as EST or EDT

    @property
    def key(self) -> list[str]:
        """The columns that together identify an instant."""
        return [*self.used, *filter(None, [self.utc, self.zone])]


def has_date(cell: str) -> bool:
    day, time = dates.split_stamp(cell.strip('=" '))
    if day.isdigit() and not dates.read_time(time):  # a customer's number can start like a date
        return False
    return bool(day) and any(dates.read_day(day))


def find_times(sheet: Sheet, names: Mapping[str, str], namings: Sequence[Naming]) -> TimeColumns:
    """Find the time columns from their cells, preferring the starts of intervals to the ends."""
    cells = sheet.cells
    forms = {heading: _form(cells[heading], name) for heading, name in names.items()}
    named = [
        heading
        for role in ("date", "time")
        for heading in names
        if any(each.role == role and each.names(heading) for each in namings)
    ]

    def is_end(heading: str) -> bool:
        return bool(ENDING.search(names[heading]))

    def is_utc(heading: str) -> bool:
        return bool(UTC.search(names[heading]) or re.search(r"\dZ$", cells[heading].iloc[0]))

    def rank(heading: str) -> tuple[bool, ...]:
        first, last = cells[heading].iloc[[0, -1]]
        has_local_offset = re.search(r":\d\d ?[+-](?!00:?00)\d\d", first)
        return first == last, is_end(heading), not has_local_offset, is_utc(heading)

    def best(form: str) -> list[str]:
        return sorted((heading for heading in names if forms[heading] == form), key=rank)[:1]

    stamp, date, clock = best("stamp"), best("date"), best("clock") or best("period")
    if len(named) == 1 and forms[named[0]] in ("date", "clock", "period"):
        named = named + clock if forms[named[0]] == "date" else date + named
    if date and clock and (not stamp or cells[stamp[0]].nunique() < 3):
        stamp = date + clock
    elif stamp and clock and _only_midnights(cells[stamp[0]]):
        stamp += clock
    used = named or stamp or date or [each for each in names if TIME_WORDS.search(names[each])][:1]
    if not used:
        raise DatasetError(
            f"{sheet.path}: no column holds the times, among: {', '.join(names):.200}. "
            f"Name it with --column time=HEADING. {EXAMPLE}"
        )
    if HOUR_NUMBER.fullmatch(names[used[-1]]):
        used += [each for each in best("period") if {*sheet.text(each)} == {*"1234"}]
    in_utc = (
        each
        for each in names
        if forms[each] == "stamp" and is_utc(each) and is_end(each) == is_end(used[-1])
    )
    utc = None if is_utc(used[-1]) else next(in_utc, None)
    every = [*dict.fromkeys([*(each for each in names if forms[each]), *used])]
    return TimeColumns(used, every, utc, next(iter(best("zone")), None))


def _form(cells: pd.Series, name: str) -> str | None:
    """'stamp', 'date', 'clock', 'period' or 'zone'; None if the column holds none of them."""
    sample = [cell.strip() for cell in cells.iloc[:: len(cells) // _SAMPLE + 1]]
    sample += [cell.strip() for cell in cells.iloc[:2]]

    def most(pattern: str) -> bool:
        return 2 * sum(bool(re.fullmatch(pattern, cell)) for cell in sample) > len(sample)

    if _ZONE_HEADING.fullmatch(name):
        return None if None in map(dates.utc_offset, sample) else "zone"
    if most(r"[\d.,]+") and not most(r"\d+\.\d+\.\d+\.?"):
        if HOUR_NUMBER.fullmatch(name):
            return "clock"
        if PERIOD_NUMBER.fullmatch(name):
            return "period" if most(r"\d{1,3}") and cells.iloc[:300].nunique() > 3 else None
        if not TIME_WORDS.search(name):  # a customer's number can look like a date
            return None
        if most(r"\d{5}|\d{8}"):
            return "date"
        return "stamp" if most(rf"{SPREADSHEET_DAY}|\d{{10,14}}(\.0+)?") else None
    if 2 * sum(map(has_date, sample)) > len(sample):
        times = (dates.split_stamp(cell.strip('="'))[1] for cell in sample)
        return "stamp" if any(each[:1].isdigit() for each in times) else "date"
    return "clock" if most(f"{CLOCK.pattern}.*") and "duration" not in name else None


def _only_midnights(cells: pd.Series) -> bool:
    return bool(cells.iloc[:200].str.contains(r"[ T]0?0:00|12:00(?::00)? ?AM").all())
