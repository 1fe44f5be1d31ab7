"""What `rlp watch` shows: one run in full, or a table of several."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from rl_platform.reports.status import Snapshot, Status
from rl_platform.reports.tables import Table, clock_time, printable, score_text
from rl_platform.reports.text_charts import Series, line_chart, sparkline
from rl_platform.runs.rows import Row

CURVES = {
    "episode_return_mean": ("training", "•", "cyan"),
    "validation_return": ("validation", "◆", "green"),
}
COLUMNS = ["state", "done", "left", "steps/s", "limit", "restarts", "best", "baseline", "curve"]
WIDEST_CHART, TALLEST_CHART, LOWEST_CHART, SPARKLINE_WIDTH = 100, 12, 5, 10
LINES_ROUND_A_CHART = 8
LINES_ROUND_A_TABLE = 8
STALE_AFTER_S = 10


def room_for_members(width: int, height: int) -> int:
    """How many runs a screen lists. On a narrow one, each takes two lines."""
    return max(1, (height - LINES_ROUND_A_TABLE) // (1 if width >= 130 else 2))


def screen(location: str, snapshot: Snapshot, width: int, height: int) -> Text:
    own, members, left_out = snapshot
    if own and own.kind == "run":
        return Text("\n").join(_in_full(own, width, height))
    lines = _heading(own) if own else [Text(printable(f"Runs in {location}"), "bold")]
    if not members:
        lines += [Text("No run has begun here.")] * (not own or own.is_live)
        return Text("\n").join(lines)
    lines += map(Text, ["", *_table(members, width)])
    if left_out:
        lines.append(Text(f"and {left_out:,} more"))
    room = height - len(lines) - 1
    featured = next((each for each in members if each.kind == "run" and each.rows), None)
    if featured and room >= LINES_ROUND_A_CHART + LOWEST_CHART:
        lines += [Text(), *_in_full(featured, width, room)]
    return Text("\n").join(lines)


def _heading(status: Status) -> list[Text]:
    is_stale = status.kind == "run" and status.is_live and status.age_s > STALE_AFTER_S
    facts = [
        status.state,
        _shown("{:.0%} done".format, status.done),
        _shown(lambda seconds: f"{clock_time(seconds)} left", status.seconds_left),
        _shown("{:,.0f} steps/s".format, status.steps_per_s),
        _shown(lambda count: f"{count:,.0f} restart{'s' * (count != 1)}", status.restarts),
        f"as of {clock_time(status.age_s)} ago" if is_stale else "",
    ]
    lines = filter(None, [", ".join(filter(None, facts)), printable(status.note)])
    return [Text(printable(status.name), "bold"), *map(Text, lines)]


def _in_full(run: Status, width: int, height: int) -> list[Text]:
    lines = _heading(run)
    if run.bottleneck:
        lines.append(Text(str(run.bottleneck)))
    series = [
        Series(*look, *zip(*points, strict=True))
        for key, look in CURVES.items()
        if (points := _measurements(run.rows, key))
    ]
    scores = [_shown(lambda best: f"best validated {score_text(best)}", run.best)]
    if run.baseline:
        name, score = run.baseline
        scores.append(f"best baseline {score_text(score)} ({printable(name)})")
        if series:
            span = 0, run.rows[-1]["timesteps_total"]
            series.insert(0, Series("baseline", "╌", "yellow", span, (score, score)))
    if any(scores):
        lines.append(Text(", ".join(filter(None, scores))))
    if series:
        chart_height = min(TALLEST_CHART, max(LOWEST_CHART, height - LINES_ROUND_A_CHART))
        lines += [Text(), line_chart(series, "steps", min(width, WIDEST_CHART), chart_height)]
    return lines


def _measurements(rows: list[Row], key: str) -> list[tuple[float, float]]:
    """A curve's points, without the rows that only repeat the last validation."""
    known = [row for row in rows if key in row]
    if key == "validation_return":
        known = [
            next(same) for _, same in groupby(known, lambda r: (r[key], r.get("time_validation_s")))
        ]
    return [(row["timesteps_total"], row[key]) for row in known]


def _table(members: list[Status], width: int) -> list[str]:
    names = [printable(each.name) + " (sweep)" * (each.kind == "sweep") for each in members]
    cells = list(map(_cells, members))
    rows = [[name, *rest] for name, rest in zip(names, cells, strict=True)]
    lines = Table("", ["name", *COLUMNS], rows, text_columns=(0, 1, 5, 9)).lines()
    if max(map(cell_len, lines)) <= width:
        return lines
    heading, rule, *lines = Table("", COLUMNS, cells, text_columns=(0, 4, 8)).lines()
    return [heading, rule, *(line for pair in zip(names, lines, strict=True) for line in pair)]


def _cells(status: Status) -> list[str]:
    curves = ([row[key] for row in status.rows if key in row] for key in CURVES)
    return [
        status.state,
        _shown("{:.0%}".format, status.done),
        _shown(clock_time, status.seconds_left),
        _shown("{:,.0f}".format, status.steps_per_s),
        status.bottleneck.part if status.bottleneck else "",
        _shown("{:,.0f}".format, status.restarts),
        _shown(score_text, status.best),
        score_text(status.baseline[1]) if status.baseline else "",
        sparkline(next(filter(None, curves), []), SPARKLINE_WIDTH),
    ]


def _shown(write: Callable[[Any], str], figure: float | None) -> str:
    return "" if figure is None else write(figure)
