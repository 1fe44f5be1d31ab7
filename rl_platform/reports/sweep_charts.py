"""A sweep's pictures: its ranking, the score against each setting, and every trial's curve."""

from collections.abc import Iterator, Sequence

import numpy as np
import plotly.graph_objects as go

from rl_platform.config.sweep import Range, trial_name, trial_numbers
from rl_platform.core.intervals import estimate
from rl_platform.reports import ranking
from rl_platform.reports.charts import AXES, figure_of
from rl_platform.reports.pages import as_text
from rl_platform.reports.results import Run
from rl_platform.runs.sweep_record import SweepRecord

BEST = "best point"
# How a trial is drawn: its colour, its marker and its line. Later kinds lie on top.
LOOKS = {
    "failed": ("#d62728", "square-open", "dot"),
    "pruned": ("#7f7f7f", "x", "dash"),
    "unfinished": ("#bcbd22", "circle-open", "dot"),
    "finished": ("#1f77b4", "circle", "solid"),
    BEST: ("#ff7f0e", "star", "solid"),
}
LOG_AXIS: dict[str, object] = {"type": "log", "dtick": "D2", "tickformat": ".1~g"}
MOST_RANKED, MOST_CURVE_POINTS, FEWEST_POINTS_A_CURVE = 30, 100_000, 10


def ranking_chart(record: SweepRecord) -> go.Figure:
    """The first points' mean scores, with 95% intervals over seeds where there are several."""
    ranked = [point for point in record.ranked() if record.score(point) is not None][:MOST_RANKED]
    kinds = {point: _kind_of_point(record, point, ranked[0]) for point in ranked}
    traces = []
    for kind in LOOKS:
        if not (points := [point for point in ranked if kinds[point] == kind]):
            continue
        means, margins = zip(*(estimate(record.scores_at(point)) for point in points), strict=True)
        names, bars = list(map(ranking.point_name, points)), {"array": margins, "thickness": 1}
        traces.append(go.Scatter(x=means, y=names, error_x=bars, **_markers(kind)))
    rows = {"categoryarray": list(map(ranking.point_name, ranked))[::-1]}
    return figure_of(traces, 120 + 24 * len(ranked), as_text(record.sweep.metric), yaxis=rows)


def scores_by_setting(record: SweepRecord) -> Iterator[go.Figure]:
    """For each setting that varies, every trial's score against its value."""
    seeds = range(record.sweep.seeds)
    points = {trial_name(n, seed): each for n, each in enumerate(record.points) for seed in seeds}
    outcomes = record.outcomes.items()
    scored = {name: each for name, each in outcomes if name in points and each.score is not None}
    best = next(iter(record.ranked()), None)
    for key, values in record.sweep.space.items():
        is_range = isinstance(values, Range)
        traces = []
        for kind in LOOKS:
            names = [name for name, each in scored.items() if _kind(name, each.state, best) == kind]
            if not names:
                continue
            tried = [points[name][key] for name in names]
            x = tried if is_range else list(map(_label, tried))
            scores = [scored[name].score for name in names]
            traces.append(go.Scatter(x=x, y=scores, text=names, **_markers(kind)))
        if isinstance(values, Range):
            axis = LOG_AXIS if values.log else {}
        else:
            axis = {"type": "category", "categoryarray": list(map(_label, values))}
        metric = as_text(record.sweep.metric)
        yield figure_of(traces, 280, as_text(key), xaxis=axis, yaxis_title=metric)


def trial_curves(record: SweepRecord, runs: Sequence[Run], column: str) -> go.Figure:
    """A line for each trial, with a marker where it ended. Each kind of trial is one trace."""
    best, steps = record.ranked()[0], "timesteps_total"
    most = max(FEWEST_POINTS_A_CURVE, MOST_CURVE_POINTS // len(runs))
    curves: dict[str, dict[str, np.ndarray]] = {kind: {} for kind in LOOKS}
    for run in runs:
        if column in run.curves and len(curve := run.curves[[steps, column]].dropna().to_numpy()):
            name, kept = run.directory.name, np.linspace(0, len(curve) - 1, min(most, len(curve)))
            curves[_kind(name, run.state, best)][name] = curve[kept.round().astype(int)]
    traces = []
    for kind, by_trial in curves.items():
        if not by_trial:
            continue
        colour, _, dash = LOOKS[kind]
        x, y = np.vstack([np.vstack([each, [np.nan] * 2]) for each in by_trial.values()]).T
        names = [name for name, each in by_trial.items() for _ in range(len(each) + 1)]
        line = {"color": colour, "dash": dash, "width": 3 if kind == BEST else 1.2}
        look = {"name": kind, "legendgroup": kind, "showlegend": False}
        traces.append(go.Scatter(x=x, y=y, text=names, mode="lines", line=line, **look))
        x, y = np.transpose([each[-1] for each in by_trial.values()])
        traces.append(go.Scatter(x=x, y=y, text=list(by_trial), **_markers(kind)))
    return figure_of(traces, 420, AXES[steps], yaxis_title=as_text(column))


def _kind(trial: str, state: str, best_point: int | None) -> str:
    if state == "finished" and trial_numbers(trial)[0] == best_point:
        return BEST
    return state if state in LOOKS else "unfinished"


def _kind_of_point(record: SweepRecord, point: int, best_point: int) -> str:
    states = {outcome.state for outcome in record.outcomes_at(point)}
    usual = BEST if point == best_point else "finished"
    return next((state for state in ("failed", "pruned") if state in states), usual)


def _markers(kind: str) -> dict[str, object]:
    colour, symbol, _ = LOOKS[kind]
    marker = {"color": colour, "symbol": symbol, "size": 13 if kind == BEST else 9}
    look = {"name": kind, "legendgroup": kind, "showlegend": True}
    return {"mode": "markers", "marker": marker, **look}


def _label(value: object) -> str:
    return as_text(ranking.as_text(value))
