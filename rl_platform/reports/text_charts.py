"""Curves drawn in characters, which tell the series apart without colour."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.text import Text

from rl_platform.reports.tables import score_text

LEVELS = "▁▂▃▄▅▆▇"  # a full block would touch the line above


class Series(NamedTuple):
    label: str
    mark: str
    style: str
    x: Sequence[float]  # from 0 upwards
    y: Sequence[float]


def sparkline(values: Sequence[float], width: int) -> str:
    if not values:
        return ""
    means = [part.mean() for part in np.array_split(np.array(values), min(width, len(values)))]
    return "".join(LEVELS[level] for level in _levels(means, min(means), max(means), len(LEVELS)))


def line_chart(series: Sequence[Series], x_unit: str, width: int, height: int) -> Text:
    """A plot of `height` lines, then its x axis and a legend. Later series are drawn on top."""
    low, high = min(min(each.y) for each in series), max(max(each.y) for each in series)
    labels = {height - 1: score_text(high), 0: score_text(low)}
    margin, end = max(map(len, labels.values())), max(max(each.x) for each in series)
    columns = max(2, width - margin - 2)
    cells = [[Text(" ")] * columns for _ in range(height)]
    for each in series:
        x = _levels(each.x, 0, end, columns)
        spanned = np.arange(x.min(), x.max() + 1)
        levels = _levels(np.interp(spanned, x, each.y), low, high, height)
        for column, level in zip(spanned, levels, strict=True):
            cells[level][column] = Text(each.mark, each.style)
    lines = [
        Text.assemble(f"{labels.get(level, ''):>{margin}} │", *cells[level])
        for level in reversed(range(height))
    ]
    axis = f" {end:,.0f} {x_unit}".rjust(columns, "─")
    legend = (Text.assemble((each.mark, each.style), f" {each.label}") for each in series)
    lines += [Text(f"{'':{margin}} └{axis}"), Text(" " * (margin + 2)) + Text("   ").join(legend)]
    return Text("\n").join(lines)


def _levels(
    values: Sequence[float] | np.ndarray, low: float, high: float, count: int
) -> np.ndarray:
    """The nearest of `count` even levels from `low` to `high`, for each value."""
    shares = (np.asarray(values, float) - low) / ((high - low) or 1)
    return (shares.clip(0, 1) * (count - 1)).round().astype(int)
