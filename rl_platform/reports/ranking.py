"""A sweep's points from best to worst."""

import json
from collections import Counter
from typing import Any

from rl_platform.core.intervals import estimate
from rl_platform.reports.tables import Table, score_format
from rl_platform.runs.sweep_record import SweepRecord


def ranking_table(record: SweepRecord) -> Table:
    sweep = record.sweep
    keys = list(dict.fromkeys(key for point in record.points for key in point))

    def row(point: int) -> list[str]:
        outcomes = record.outcomes_at(point)
        states = Counter(outcome.state for outcome in outcomes)
        return [
            f"point{point + 1:03}",
            *(as_text(record.points[point].get(key, "")) for key in keys),
            _mean([outcome.score for outcome in outcomes]),
            _mean([outcome.evaluation for outcome in outcomes]),
            ", ".join(f"{count} {state}" for state, count in states.items()),
        ]

    intervals = ", with 95% intervals over seeds" if sweep.seeds > 1 else ""
    return Table(
        f"Points by {sweep.metric}, best first{intervals}",
        ["point", *keys, "score", "unseen return", "trials"],
        list(map(row, record.ranked())),
        [
            f"{name} failed: {each.failure}"
            for name, each in record.outcomes.items()
            if each.failure
        ],
    )


def as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value)


def _mean(figures: list[float | None]) -> str:
    known = [figure for figure in figures if figure is not None]
    if not known:
        return ""
    mean = estimate(known)
    return format(mean, score_format(mean.mean))
