"""A sweep's points from best to worst."""

import json
from collections import Counter
from typing import Any

from rl_platform.core.intervals import Estimate, estimate
from rl_platform.reports.tables import Table, score_format
from rl_platform.runs.sweep_record import Outcome, SweepRecord


def ranking_table(record: SweepRecord) -> Table:
    sweep = record.sweep
    keys = list(dict.fromkeys(key for point in record.points for key in point))

    def row(point: int) -> list[str]:
        outcomes = record.outcomes_at(point)
        states = Counter(outcome.state for outcome in outcomes)
        return [
            point_name(point),
            *(as_text(record.points[point].get(key, "")) for key in keys),
            _mean(record.scores_at(point)),
            _unseen_return(outcomes, sweep.seeds),
            ", ".join(f"{count} {state}" for state, count in states.items()),
        ]

    samples = "seeds" if sweep.seeds > 1 else "unseen episodes, for one seed"
    return Table(
        f"Points by {sweep.metric}, best first, with 95% intervals over {samples}",
        ["point", *keys, "score", "unseen return", "trials"],
        list(map(row, record.ranked())),
        [
            f"{name} failed: {each.failure}"
            for name, each in record.outcomes.items()
            if each.failure
        ],
    )


def point_name(point: int) -> str:
    return f"point{point + 1:03}"


def as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value)


def _unseen_return(outcomes: list[Outcome], seeds: int) -> str:
    returns = [outcome.evaluation for outcome in outcomes if outcome.evaluation is not None]
    if seeds == 1 and returns:
        return _written(Estimate(returns[0], outcomes[0].evaluation_margin))
    return _mean(returns)


def _mean(figures: list[float]) -> str:
    return _written(estimate(figures)) if figures else ""


def _written(mean: Estimate) -> str:
    return format(mean, score_format(mean.mean))
