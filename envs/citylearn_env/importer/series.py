"""Convert a channel to kW or to prices per kWh, and resample it to a dataset's steps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citylearn_env.data.units import UNITS, Unit, price_scale
from citylearn_env.errors import DatasetError
from citylearn_env.importer import plausibility, registers
from citylearn_env.importer.channels import Channel
from citylearn_env.importer.options import ImportOptions
from citylearn_env.importer.timeline import (
    ASK_FOR_ZONE,
    DAY,
    HOUR,
    Quantity,
    Timeline,
    timeline_of,
    usual_spacing,
    with_intervals,
)
from citylearn_env.importer.vocabulary import CONSUMPTION, ROLES

LONGEST_INTERPOLATED = 2 * HOUR  # a longer gap is filled from a day nearby, not by a straight line
# Values with no unit are read as kW or kWh only if they are too small for W and too large for MW.
_MOST_USUAL_KW, _LEAST_PEAK_KW = 50, 0.1


@dataclass(frozen=True)
class Series:
    role: str
    heading: str
    unit: str  # as shown in the summary
    timeline: Timeline
    intervals: pd.DataFrame  # in order; `mean` holds from `start` to `end`

    @property
    def span(self) -> tuple[int, int]:
        return int(self.intervals["start"].iloc[0]), int(self.intervals["end"].iloc[-1])

    @property
    def are_ends(self) -> bool:
        """Whether the file's times were read as the ends of their intervals."""
        return bool(self.intervals["end"].iloc[0] == self.intervals["instant"].iloc[0])

    @property
    def step(self) -> int:
        """The readings' interval in seconds: the longest, if it changes. 0 if they have none."""
        lengths = (self.intervals["end"] - self.intervals["start"]).value_counts(normalize=True)
        common = lengths[(lengths > 0.05) & (DAY % lengths.index == 0)].iloc[:3]
        return int(common.index.max()) if common.sum() > 0.85 else 0

    def means(self, edges: np.ndarray, fill_hours: float) -> tuple[np.ndarray, float]:
        """The mean in each interval between consecutive `edges`, and the hours of gaps filled."""
        filled = self._hours_of_gaps(edges[0], edges[-1], fill_hours)
        start, end = (self.intervals[key].to_numpy() for key in ("start", "end"))

        def integral(values: np.ndarray | float) -> np.ndarray:
            total = np.cumsum(values * (end - start).astype(np.float64))
            before = np.append(0, total[:-1])
            knots, heights = np.column_stack([start, end]), np.column_stack([before, total])
            return np.diff(np.interp(edges, knots.ravel(), heights.ravel()))

        covered = integral(1.0)
        means = integral(self.intervals["mean"].to_numpy()) / np.where(covered, covered, np.nan)
        return _filled(pd.Series(means), int(edges[1] - edges[0]), self.role).round(9), filled

    def _hours_of_gaps(self, first: int, last: int, fill_hours: float) -> float:
        """The hours of gaps between two instants. A gap longer than `fill_hours` is an error."""
        rows = self.intervals
        opens = rows["end"].shift().fillna(rows["start"])
        closes = rows["start"].where(~rows["spread"], rows["end"])
        within = (closes.clip(upper=last) - opens.clip(lower=first)).clip(lower=0)
        # In a running total, one interval between two readings is normal and not part of a gap.
        hours = (closes - opens - rows["spread"] * self.step) / HOUR
        for index in rows.index[(within > 0) & (hours > fill_hours)]:
            raise self._gap_error(index, opens[index], hours[index])
        return float(np.minimum(within / HOUR, hours).sum())

    def _gap_error(self, index: int, opens: int, hours: float) -> DatasetError:
        readings = self.timeline.readings
        before = readings.loc[: index - 1].dropna(subset="value").index[-1]
        advice = f"Add the readings, or give --fill-gaps {np.ceil(hours):g}."
        if index > before + 1:
            line, clock = readings.loc[before + 1, ["line", "clock"]]
            problem = f"'{self.heading}' is unread for {hours:.3g} h from {clock:%F %R}"
        else:
            line, clock = readings.loc[index, ["line", "clock"]]
            problem = f"{clock:%F %R} follows {readings['clock'][before]:%F %R}"
            if not self.timeline.zoned and hours == 1 and (opens + HOUR) % DAY <= 4 * HOUR:
                advice = f"{ASK_FOR_ZONE} If not, give --fill-gaps 1."
        return self.timeline.channel.error(line, f"there is a gap: {problem}. {advice}")


def _filled(means: pd.Series, step: int, role: str) -> np.ndarray:
    gap = means.isna()
    lengths = gap.groupby((~gap).cumsum()).transform("sum") * step
    interpolated = means.interpolate() if ROLES[role] != "prices" else means.ffill()
    means = means.fillna(interpolated.where(lengths <= LONGEST_INTERPOLATED))
    same_time = means.groupby(means.index % (DAY // step))
    return means.fillna(same_time.ffill()).fillna(same_time.bfill()).ffill().bfill().to_numpy()


def series_of(role: str, channels: Sequence[Channel], options: ImportOptions) -> list[Series]:
    """A series for each channel. Channels that alternate, such as day and night, are merged."""
    known = [set(each.read().dropna(subset="value")["clock"]) for each in channels[:2]]
    alternate = len(known) > 1 and 2 * len(known[0] & known[1]) < min(map(len, known))
    if alternate and len({each.unit for each in channels}) > 1:
        raise DatasetError(f"{channels[0].path}: its {role} comes in several units. Keep one.")
    groups = [channels] if alternate else [[each] for each in channels]
    read = _power if ROLES[role] == "meter" else _level
    return [
        read(role, " + ".join(c.heading for c in group), timeline_of(group, options.zone), options)
        for group in groups
    ]


def _power(role: str, heading: str, timeline: Timeline, options: ImportOptions) -> Series:
    channel, readings = timeline.channel, timeline.readings
    may_be_energy = channel.unit.is_energy if channel.unit else "power" not in channel.name
    is_total = may_be_energy and options.cumulative and registers.could_be_a_total(timeline)
    if may_be_energy and not is_total and registers.looks_like_a_total(timeline):
        raise DatasetError(
            f"{channel.path}: '{heading}' looks like a running total. If it is, give --cumulative."
        )
    if is_total:
        rows = registers.differences(timeline)
        unit = channel.unit or _assumed_unit(role, timeline, rows["value"], is_total=True)
    else:
        if role == "export" and readings["value"].max() <= 0 and readings["value"].nunique() > 2:
            readings["value"] *= -1
            timeline.notes.append(f"'{heading}' is never positive: took its sign to mean 'out'.")
        if role in ("solar", "export"):
            _zero_the_nights(timeline)
        unit = channel.unit or _assumed_unit(role, timeline, readings["value"], is_total=False)
        quantity: Quantity = "energy" if unit.is_energy else "power"
        rows = with_intervals(timeline, quantity, channel.are_ends).assign(spread=False)
    kw = rows["value"] * unit.kilo * (HOUR / (rows["end"] - rows["start"]) if unit.is_energy else 1)
    plausibility.check_power(channel, role, rows, kw)
    unit_text = f"{unit.symbol}, a running total" if is_total else unit.symbol
    return Series(role, heading, unit_text, timeline, rows.assign(mean=kw))


def _zero_the_nights(timeline: Timeline) -> None:
    """If every night is blank, set the nights to 0. Many inverters report nothing at night."""
    readings = timeline.readings
    blank, at_night = readings["value"].isna(), readings["clock"].dt.hour < 3
    if at_night.any() and blank[at_night].all():
        runs = readings.assign(at_night=at_night)[blank].groupby((~blank).cumsum())
        hours = (runs["instant"].transform("max") - runs["instant"].transform("min")) / HOUR
        is_night = runs["at_night"].transform("any") | (hours.index > blank[~blank].index.max())
        readings.loc[hours.index[is_night & (hours < 20)], "value"] = 0.0
        timeline.notes.append(f"took '{timeline.channel.heading}' as 0 in the nights, left blank.")


def _assumed_unit(role: str, timeline: Timeline, values: pd.Series, is_total: bool) -> Unit:
    """The unit of a column that names none, if only one is plausible. Otherwise an error."""
    channel, instants = timeline.channel, timeline.readings["instant"].unique()
    is_hourly = len(instants) < 2 or usual_spacing(np.diff(instants))[0] >= HOUR
    is_too_large = values.abs()[values != 0].median() > _MOST_USUAL_KW
    is_too_small = role in CONSUMPTION and is_hourly and 0 < values.abs().max() < _LEAST_PEAK_KW
    unit = None
    if re.search("power|puissance|leistung|vermogen", channel.name):
        unit = UNITS["kW"]
    elif is_hourly or is_total or channel.are_starts or "energ" in channel.name:
        unit = UNITS["kWh"]
    if unit is None or is_too_large or is_too_small:
        raise DatasetError(
            f"{channel.path}: '{channel.heading}' has no unit, and could be energy or power of any "
            f"size. Give --column '{role}_kwh={channel.heading}', or {role}_wh, _mwh, _kw or _w."
        )
    timeline.notes.append(f"'{channel.heading}' has no unit: took it as {unit.symbol}.")
    return unit


def _level(role: str, heading: str, timeline: Timeline, options: ImportOptions) -> Series:
    channel = timeline.channel
    rows = with_intervals(timeline, "level", channel.are_ends).assign(spread=False)
    values, unit = _in_our_unit(role, channel.name, rows["value"])
    if ROLES[role] == "prices":
        plausibility.check_price_unit(channel, role, values)
    plausibility.check_level(channel, role, rows, values)
    return Series(role, heading, unit, timeline, rows.assign(mean=values))


def _in_our_unit(role: str, name: str, values: pd.Series) -> tuple[pd.Series, str]:
    """The values per kWh, in kg per kWh or in °C, and the unit in which they were given."""
    if ROLES[role] == "prices":
        per = "MWh" if "mwh" in name else "kWh"
        in_cents = price_scale(name) * UNITS[per].kilo < 0.5
        return values * price_scale(name), f"{'cents ' * in_cents}per {per}"
    if role == "carbon":
        in_grams = re.search(r"(^|_)g(co2e?q?)?(_|$)|_kg.*mwh", name)
        return (values / 1000, "g per kWh") if in_grams else (values, "kg per kWh")
    if role == "temperature" and re.search(r"_(deg_?)?f(ahrenheit)?$", name):
        return (values - 32) / 1.8, "°F"
    return values, plausibility.WEATHER_RANGES[role][2]
