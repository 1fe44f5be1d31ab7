"""Sort a channel's readings across clock changes, and find the interval that each covers.

Instants are whole seconds: in UTC if the zone is known, else on a clock that never changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from citylearn_env.importer.channels import Channel

HOUR, DAY = 3600, 86400
ASK_FOR_ZONE = "If the clocks changed then, name the time zone, as in --timezone Europe/Berlin."
LEAST_REGULAR_SHARE = 0.6  # with a lower share of regular spacings, readings count as irregular
_STEADY_RUN = 12  # this many equal spacings in a row mean a new interval, not gaps

# Energy is a sum over its interval. Power may be sampled at irregular times. A level, such as a
# price or a temperature, holds until the next reading.
Quantity = Literal["energy", "power", "level"]


@dataclass(frozen=True)
class Timeline:
    """Readings in order of time, with `line`, `clock`, `value`, `instant` and `offset`."""

    channel: Channel
    readings: pd.DataFrame
    zoned: bool
    notes: list[str]


def timeline_of(parts: Sequence[Channel], zone: ZoneInfo | None) -> Timeline:
    """The timeline of one channel, or of several that alternate, such as day and night."""
    channel, notes = parts[0], []
    tables = [_with_instants(each, each.clock.zone or zone) for each in parts]
    if len(tables) > 1:
        tables = [each.dropna(subset="value") for each in tables]
    readings = pd.concat(tables).sort_values("instant", kind="stable", ignore_index=True)
    zoned = zone is not None or channel.clock.kind != "unstated"

    known = readings["value"].notna()
    readings = readings[known | ~readings["instant"].isin(readings["instant"][known])]
    again = readings.duplicated(["instant", "value"])
    if not zoned:  # the hour that repeats in autumn is not a duplicate, even with equal readings
        clock = readings["clock"].dt
        again &= ~((clock.day_of_week == 6) & clock.hour.between(1, 3))
    if again.any():
        notes.append(
            f"dropped {again.sum()} repeated rows, from line {readings['line'][again].min()}."
        )
    readings = readings[~again].reset_index(drop=True)
    for each in readings[readings["instant"].duplicated() & readings["value"].notna()].itertuples():
        advice = "" if zone or channel.clock.kind in ("local", "offsets") else ASK_FOR_ZONE
        raise channel.error(
            each.line, f"{each.clock:%F %R} comes twice. Keep one. {advice}".strip()
        )
    return Timeline(channel, readings, zoned, notes)


def zone_offsets(instants: np.ndarray, zone: ZoneInfo) -> np.ndarray:
    local = pd.to_datetime(instants, unit="s", utc=True).tz_convert(zone).tz_localize(None)
    return _seconds(local) - instants


def _with_instants(channel: Channel, zone: ZoneInfo | None) -> pd.DataFrame:
    readings = channel.read().copy()
    clock = readings["clock"]
    # Loggers stamp a few seconds early or late, and some end an interval at 14:59.
    if clock.sort_values().diff().median() >= pd.Timedelta(seconds=55):
        rounded = clock.dt.round("min")
        rounded += pd.to_timedelta(int((rounded.dt.minute % 5 == 4).all()), unit="min")
        readings["clock"] = clock = rounded if rounded.nunique() == clock.nunique() else clock
    if "offset" in readings:
        instants = clock - readings["offset"]
    elif zone is None:
        instants = clock
    else:
        local = _localised(clock, zone, channel.are_ends)
        for each in readings[local.isna() & (readings["value"].fillna(0) != 0)].itertuples():
            raise channel.error(
                each.line,
                f"the clocks in {zone} skipped {each.clock:%F %R}. If the file ignores summer "
                "time, put its offset in the heading, as in 'time (UTC+1)'. If its times end "
                "their intervals, head them 'end'.",
            )
        readings, instants = readings[local.notna()], local.dropna().dt.tz_convert(None)
    seconds = _seconds(instants)
    return readings.assign(instant=seconds, offset=_seconds(readings["clock"]) - seconds)


def _localised(clock: pd.Series, zone: ZoneInfo, are_ends: bool) -> pd.Series:
    """Attach the zone. Skipped times become NaT, and row order resolves repeated ones.

    An interval that ends as the clocks change is labelled by the new clock in some files, and by
    the old one in others, such as ERCOT's. The labelling that leaves the times even is used.
    """
    newest_first = clock.iloc[0] > clock.iloc[-1]
    summer_time = ~clock.duplicated(keep="last" if newest_first else "first").to_numpy()

    def by_clock_at(margin: pd.Timedelta) -> pd.Series:
        return (clock - margin).dt.tz_localize(
            zone, ambiguous=summer_time, nonexistent="NaT"
        ) + margin

    def unevenness(local: pd.Series) -> int:
        spacings = local.dropna().sort_values().diff()
        return int(local.isna().sum() + (spacings != spacings.shift()).sum())

    margins = [pd.Timedelta(0), *[pd.Timedelta(seconds=1)] * are_ends]
    return min(map(by_clock_at, margins), key=unevenness)


def _seconds(times: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    return np.asarray(times, "datetime64[s]").astype(np.int64)


def usual_spacing(spacings: np.ndarray) -> tuple[int, float]:
    """The commonest spacing between readings, and the share of spacings that are regular."""
    lengths, counts = np.unique(spacings, return_counts=True)
    usual = int(lengths[counts.argmax()])
    return usual, float(np.mean(_is_steady(spacings) | (spacings == usual)))


def _is_steady(spacings: np.ndarray) -> np.ndarray:
    runs = np.cumsum(np.diff(spacings, prepend=0) != 0)
    return (np.bincount(runs)[runs] >= _STEADY_RUN) & (spacings <= HOUR) & (HOUR % spacings == 0)


def with_intervals(timeline: Timeline, quantity: Quantity, are_ends: bool) -> pd.DataFrame:
    """The known readings, each with its `start` and `end`."""
    readings = timeline.readings
    known = readings.dropna(subset="value")
    if len(known) < 2:
        line = known["line"].iloc[0] if len(known) else readings["line"].iloc[0]
        raise timeline.channel.error(line, "this is the only reading. Give two days or more.")
    if at_edges := len(readings) - 1 - (known.index[-1] - known.index[0]):
        timeline.notes.append(
            f"left out {at_edges} unread rows at the start or end of '{timeline.channel.heading}'."
        )
    # Unread rows help to tell the interval, unless they are off its grid.
    usual, _ = usual_spacing(np.diff(readings["instant"].unique()))
    off_grid = (readings["instant"] - known["instant"].iloc[0]) % usual != 0
    every = readings[readings["value"].notna() | (~off_grid | (off_grid.mean() > 0.1))]
    every = every.drop_duplicates("instant")[:: -1 if are_ends else 1]
    lengths = _lengths(timeline.channel, every, quantity)
    start = every["instant"] - lengths * are_ends
    return every.assign(start=start, end=start + lengths).dropna(subset="value").sort_index()


def _lengths(channel: Channel, readings: pd.DataFrame, quantity: Quantity) -> np.ndarray:
    """The length of each reading's interval. Any time left before the next reading is a gap."""
    spacings = np.abs(np.diff(readings["instant"]))
    usual, regular_share = usual_spacing(spacings)
    if (
        quantity == "level" and np.median(spacings) > HOUR
    ):  # a list of changes, or of days or months
        is_held = (spacings <= 1.15 * usual) | (regular_share < 0.9)
        last = spacings.max() if usual > 27 * DAY else usual
        return np.append(np.where(is_held, spacings, usual), last)
    if quantity != "energy" and regular_share < LEAST_REGULAR_SHARE and np.median(spacings) < HOUR:
        # Home automation logs a value when it changes, so a 0 may hold all night.
        longest = np.where(readings["value"].iloc[:-1] == 0, DAY, HOUR)
        return np.append(np.minimum(spacings, longest), int(np.median(spacings)))
    if usual > HOUR:
        raise channel.error(
            readings["line"].iloc[1],
            f"the readings are {usual / 60:g} minutes apart. Download them by the hour, or finer.",
        )
    steady = pd.Series(spacings).where(_is_steady(spacings))
    lengths = steady.ffill().bfill().fillna(usual).to_numpy(np.int64)
    after = steady.bfill().fillna(usual).to_numpy(np.int64)
    lengths = np.where((spacings < lengths) & (spacings % after == 0), after, lengths)
    for index in np.flatnonzero(spacings < lengths):
        before, at = readings["clock"].iloc[index : index + 2].sort_values()
        raise channel.error(
            readings["line"].iloc[index + 1],
            f"the readings are uneven: {at:%F %X} follows {before:%F %X}. "
            f"Give a reading every {lengths[index] / 60:g} minutes.",
        )
    return np.append(lengths, lengths[-1])
