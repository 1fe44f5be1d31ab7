"""Work out which clock a file's times are on, from its headings and from known markets."""

import re
from datetime import timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import pandas as pd

from rlp_common import dates

NEM_TIME = timedelta(hours=10)  # Australia's market keeps this offset all year, in every state
NEM_REGIONS = {
    "NSW1": "Australia/Sydney",
    "QLD1": "Australia/Brisbane",
    "SA1": "Australia/Adelaide",
    "TAS1": "Australia/Hobart",
    "VIC1": "Australia/Melbourne",
}
# Abbreviations that stand for a clock with summer time. Exchanges write CET for CET and CEST.
_WITH_SUMMER_TIME = {
    "Europe/Berlin": "CET|MEZ MESZ",
    "Europe/Helsinki": "EET",
    "Europe/Lisbon": "WET",
    "Europe/London": "GMT BST",
    "America/New_York": "EP?T|EST EDT",
    "America/Chicago": "CP?T|CST CDT",
    "America/Denver": "MP?T|MST MDT",
    "America/Los_Angeles": "PP?T|PST PDT",
    "Australia/Sydney": "AEST AEDT",
}


class Clock(NamedTuple):
    """What is known of the clock on which a channel's times are written.

    Its `kind` is 'unstated' if the file doesn't say; 'local' if it gives the local time and how
    that relates to UTC; 'fixed' for UTC or another offset that ignores summer time; and 'offsets'
    if each time has a UTC offset, which may or may not be the local one.
    """

    kind: Literal["unstated", "local", "fixed", "offsets"] = "unstated"
    zone: ZoneInfo | None = None  # of a local clock whose times have no offsets


def clock_in_heading(
    heading: str, times: pd.Series, local: ZoneInfo | None
) -> ZoneInfo | timedelta | None:
    """The zone or the fixed UTC offset that the heading of these times names, if any."""
    for name in re.findall(r"[A-Z]\w+(?:/\w+)+", heading):
        if name in available_timezones():
            return ZoneInfo(name)
    if re.search(r"\((UTC|GMT)[+-][\d:]+\) ?[A-Z]", heading):  # Windows's name of the local zone
        return None
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)).upper()
    numbered = re.search(r"(UTC|GMT) ?[+-]\d[\d:]*", heading.upper())
    name = (
        numbered[0] if numbered else next(filter(dates.ZONE_HOURS.__contains__, words.split()), "")
    )
    offset = dates.utc_offset(name, local)
    for key, pattern in _WITH_SUMMER_TIME.items():
        if re.search(rf"\b({pattern})\b", words):
            is_fixed = offset is not None and _shows_clock_changes(times, ZoneInfo(key)) is False
            return offset if is_fixed else ZoneInfo(key)
    # Portals often write the standard time's name all year.
    if local and offset is not None and name != "UTC" and _shows_clock_changes(times, local):
        return local if offset == min(_offsets_in_a_year(local)) else offset
    return offset


def _offsets_in_a_year(zone: ZoneInfo) -> list[timedelta]:
    return [pd.Timestamp(2025, month, 1).tz_localize(zone).utcoffset() for month in (1, 7)]


def changes_clock(day: pd.Timestamp, zone: ZoneInfo) -> bool:
    midnight = day.to_pydatetime()
    return zone.utcoffset(midnight) != zone.utcoffset(midnight + timedelta(days=1))


def _shows_clock_changes(times: pd.Series, zone: ZoneInfo) -> bool | None:
    """Whether clock-change days have an unusual number of rows. None if there is no such day."""
    rows = times.dt.normalize().value_counts().sort_index().iloc[1:-1]
    on_changes = rows[[changes_clock(day, zone) for day in rows.index]]
    return bool((on_changes != rows.median()).any()) if len(on_changes) else None


def in_zone(instants: pd.Series, zone: ZoneInfo) -> pd.Series:
    """Times in UTC as the zone's clocks show them."""
    return instants.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
