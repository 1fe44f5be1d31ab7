"""Detect cumulative meter readings (running totals), and turn them into energy per interval."""

import re

import numpy as np
import pandas as pd

from citylearn_env.importer.timeline import DAY, HOUR, LEAST_REGULAR_SHARE, Timeline, usual_spacing

_LONGEST_GLITCH = 12  # readings
_CUMULATIVE_NAME = re.compile(
    r"cumulat|today|daily|lifetime|zahlerstand|meterstand|_index|[12]_8_\d"
)


def looks_like_a_total(timeline: Timeline) -> bool:
    """Whether the values nearly always rise, and to new values, unlike a load that ramps daily."""
    values = timeline.readings["value"].dropna()
    rises, falls = _rises_and_falls(values.to_numpy())
    is_new = values.nunique() > 0.75 * rises or bool(_CUMULATIVE_NAME.search(timeline.channel.name))
    return rises >= 8 and falls <= 0.1 * (rises + falls) and is_new


def could_be_a_total(timeline: Timeline) -> bool:
    rises, falls = _rises_and_falls(timeline.readings["value"].dropna().to_numpy())
    return falls <= max(0.25 * (rises + falls), 1)


def _rises_and_falls(values: np.ndarray) -> tuple[int, int]:
    changes = np.diff(values)
    return int((changes > 0).sum()), int((changes < 0).sum())


def differences(timeline: Timeline) -> pd.DataFrame:
    """The energy from each reading's `start` to its `end`.

    Where readings are missing, the row is marked `spread`: it holds all the energy of the gap.
    """
    readings = timeline.readings.dropna(subset="value")
    if len(readings) < 2:
        line = timeline.readings["line"].iloc[0]
        raise timeline.channel.error(line, "this is the only reading. Give two days or more.")
    for each in readings[readings["value"] < 0].itertuples():
        raise timeline.channel.error(
            each.line,
            f"the running total '{timeline.channel.heading}' is {each.value:g}. "
            "Correct it, or empty the cell and give --fill-gaps.",
        )
    usual, regular_share = usual_spacing(np.diff(readings["instant"]))
    if usual > HOUR:
        raise timeline.channel.error(
            readings["line"].iloc[1],
            f"the readings are {usual / 60:g} minutes apart. Download them by the hour, or finer.",
        )
    is_glitch = _glitches(readings["value"].to_numpy())
    if is_glitch.any():
        timeline.notes.append(
            f"passed over {is_glitch.sum()} readings of '{timeline.channel.heading}' that break "
            f"its rise, from line {readings['line'][is_glitch].min()}."
        )
    # Dropping a glitch must not count as a gap in the readings.
    longest_spacing = (
        readings["instant"].diff()[::-1].groupby((~is_glitch)[::-1].cumsum()).max()[::-1]
    )
    readings = readings[~is_glitch]
    after = readings.iloc[1:].assign(start=readings["instant"].to_numpy()[:-1])
    energy = _rises(timeline, readings)
    allowed = usual if regular_share >= LEAST_REGULAR_SHARE else np.where(energy == 0, DAY, HOUR)
    spacing = longest_spacing.to_numpy()[-len(after) :]
    return after.assign(end=after["instant"], value=energy, spread=spacing > allowed)


def _glitches(values: np.ndarray) -> np.ndarray:
    """Flag brief dips, dropouts to 0 and spikes, after which the total goes on as before."""
    flags = np.zeros(len(values), bool)
    typical = _typical_rise(values)
    for fall in np.flatnonzero(np.diff(values) < 0) + 1:
        if flags[fall] or flags[fall - 1]:
            continue
        level, ahead = values[fall - 1], values[fall : fall + _LONGEST_GLITCH + 1]
        back = int(np.argmax(ahead >= level))
        is_small = level - ahead[0] <= min(typical, 0.1 * level)
        if back and (is_small or ahead[back] - ahead[back - 1] >= level - ahead[0]):
            flags[fall : fall + back] = True
        elif fall > 1 and values[fall - 2] <= ahead[0] and values[fall - 2] > 0:
            flags[fall - 1] = True
        elif is_small:
            flags[fall : fall + int(np.argmax(np.append(values[fall:], np.inf) >= level))] = True
    return flags


def _typical_rise(values: np.ndarray) -> float:
    changes = np.diff(values)
    return float(np.quantile(changes[changes > 0], 0.75)) if (changes > 0).any() else 0.0


def _rises(timeline: Timeline, readings: pd.DataFrame) -> np.ndarray:
    """The increases between readings. A fall to about 0 is a reset, as of a daily counter."""
    values = readings["value"].to_numpy()
    rises, resets = np.diff(values), np.flatnonzero(np.diff(values) < 0)
    most_since_reset = 10 * _typical_rise(values)
    for index in resets:
        before, after = values[index : index + 2]
        if not 0 <= after <= min(most_since_reset, before / 2):
            raise timeline.channel.error(
                readings["line"].iloc[index + 1],
                f"the running total '{timeline.channel.heading}' falls from {before:g} to "
                f"{after:g}. If the meter was changed, add the old one's total to the new one's.",
            )
        rises[index] = after
    if resets.size:
        timeline.notes.append(f"'{timeline.channel.heading}' starts from 0 {resets.size} times.")
    return rises
