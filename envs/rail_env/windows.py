"""Maintenance as windows of time, with repeating ones expanded."""

import math
from collections import defaultdict
from collections.abc import Iterable

from rail_env import limits
from rail_env.errors import ScenarioError
from rail_env.references import References
from rail_env.schema import Maintenance, Tables

Window = tuple[float, float]  # its start and end

_OVERTIME_H = 24.0 * 90  # forecasts and the last trips of a plan run past the horizon


def closures(scenario: Tables) -> dict[str | int, list[Window]]:
    """By a terminal's name or a link's row: its windows in order of time, overlaps merged."""
    references, count = References(scenario), 0
    windows: dict[str | int, list[Window]] = defaultdict(list)
    for row, planned in enumerate(scenario.maintenance, 1):
        closed = references.links(planned.link) if planned.link else [planned.terminal or ""]
        first_h, turns = scenario.hour_of(planned.start_h), _turns(scenario, planned)
        if (count := count + len(closed) * len(turns)) > limits.REPEATED_WINDOWS:
            raise ScenarioError(
                f"maintenance, row {row}, every_h: with their repeats, the windows pass the limit "
                f"of {limits.REPEATED_WINDOWS:,}. Check its unit, or lower horizon_days."
            )
        starts_h = [first_h + turn * (planned.every_h or 0.0) for turn in turns]
        for each in closed:
            windows[each] += [(start_h, start_h + planned.hours) for start_h in starts_h]
    return defaultdict(list, {key: _merged(each) for key, each in windows.items()})


def _turns(scenario: Tables, planned: Maintenance) -> range:
    if planned.every_h is None:
        return range(1)
    first_h, last_h = scenario.hour_of(planned.start_h), scenario.horizon_h + _OVERTIME_H
    past = max(0, math.floor((-first_h - planned.hours) / planned.every_h))
    return range(past, math.ceil((last_h - first_h) / planned.every_h))


def _merged(windows: Iterable[Window]) -> list[Window]:
    merged: list[Window] = []
    for start_h, end_h in sorted(windows):
        if merged and start_h <= merged[-1][1]:
            start_h, earlier_end_h = merged.pop()
            end_h = max(end_h, earlier_end_h)
        merged.append((start_h, end_h))
    return merged
