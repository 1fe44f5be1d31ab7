"""Put a file's readings in order, through clock changes, and gather them into hours."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import pandas as pd

from citylearn_env.importer.timestamps import Times
from citylearn_env.spreadsheet import Sheet

HOUR = pd.Timedelta(hours=1)
ASK_FOR_ZONE = "If the clocks changed then, name the time zone, as in --timezone Europe/Berlin."


@dataclass(frozen=True)
class Timeline:
    """Evenly spaced readings, earliest first. Both series are indexed by line number."""

    start: pd.Series  # in UTC if `zoned`, else on a clock that never changes
    offset: pd.Series  # the local clock's lead on `start`
    step: pd.Timedelta
    zoned: bool

    def hourly_means(self, readings: pd.DataFrame) -> pd.DataFrame:
        """With the column `offset`, indexed like `start`. Leaves out a part-hour at either end."""
        clock = self.start + self.offset
        hours = readings.assign(offset=self.offset).groupby(clock.dt.floor("h") - self.offset)
        return hours.mean()[hours.size() == HOUR // self.step]


def timeline(sheet: Sheet, times: Times, zone: ZoneInfo | None, stamped_at_end: bool) -> Timeline:
    instants = _instants(sheet, times, zone).sort_values(kind="stable")
    zoned = zone is not None or times.offset is not None
    step = _step(sheet, instants, times.clock, "" if zoned else ASK_FOR_ZONE)
    offset = times.clock[instants.index] - instants
    if stamped_at_end or times.counts_to_24:
        instants, offset = instants - step, offset.shift().bfill()
    if zone:
        offset = instants.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None) - instants
    return Timeline(instants, offset, step, zoned)


def _instants(sheet: Sheet, times: Times, zone: ZoneInfo | None) -> pd.Series:
    clock = times.clock
    if times.offset is not None:
        return clock - times.offset
    if zone is None:
        return clock
    newest_first = clock.iloc[0] > clock.iloc[-1]
    summer_time = ~clock.duplicated(keep="last" if newest_first else "first")
    local = clock.dt.tz_localize(zone, ambiguous=summer_time.to_numpy(), nonexistent="NaT")
    for line in clock.index[local.isna()]:
        raise sheet.error(
            line,
            f"the clocks in {zone} skipped {clock[line]:%F %R}. "
            "If the meter ignores summer time, leave out --timezone.",
        )
    return local.dt.tz_convert(None)


def _step(sheet: Sheet, instants: pd.Series, clock: pd.Series, advice: str) -> pd.Timedelta:
    waits = instants.diff().iloc[1:]
    if waits.empty:
        raise sheet.error(instants.index[0], "this is the only reading. Give two days or more.")
    for line in waits.index[waits == pd.Timedelta(0)]:
        raise sheet.error(line, f"{clock[line]:%F %R} comes twice. Keep one. {advice}".strip())
    step = waits.mode().iloc[0]
    minutes = f"{step.total_seconds() / 60:g} minutes"
    if HOUR % step:
        raise sheet.error(
            waits.index[0],
            f"the readings are {minutes} apart. Give one every hour, or at an even share of one.",
        )
    for line in waits.index[waits != step]:
        before = clock[instants.index[instants.index.get_loc(line) - 1]]
        problem = "there is a gap" if waits[line] > step else "the readings are uneven"
        raise sheet.error(
            line,
            f"{problem}: {clock[line]:%F %R} follows {before:%F %R}. "
            f"Give a reading every {minutes}. {advice}".strip(),
        )
    return step
