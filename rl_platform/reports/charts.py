"""Learning curves with bands over seeds, and where the time went."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative

from rl_platform.reports.pages import as_text
from rl_platform.reports.results import Run

Groups = Mapping[str, Sequence[Run]]

POINTS = 200
AXES = {"timesteps_total": "steps", "time_total_s": "seconds of training"}
RETURNS = {"episode_return_mean": "solid", "validation_return": "dot"}
ACTIVITIES = {
    "environment": "actors",
    "inference": "actors",
    "policy": "actors",  # inference, in the schedules whose driver learns
    "learning": "learner",
    "transfer": "learner",
    "waiting": "learner",
}
AXIS = {"gridcolor": "#EBF0F8", "zerolinecolor": "#EBF0F8", "automargin": True}
# The look of "plotly_white", whose whole template takes most of the time of a run's report.
TEMPLATE = {"layout": {"xaxis": AXIS, "yaxis": AXIS, "font": {"color": "#2a3f5f"}}}


def band(runs: Sequence[Run], x: str, y: str) -> tuple[np.ndarray, np.ndarray] | None:
    """A grid of x, and each run's y on it. A run is NaN outside its own span."""
    curves = [run.curves[[x, y]].dropna() for run in runs if y in run.curves]
    if not curves:
        return None
    grid = np.unique(np.concatenate([curve[x] for curve in curves]))
    grid = grid[np.unique(np.linspace(0, len(grid) - 1, POINTS).round().astype(int))]
    return grid, np.stack([np.interp(grid, c[x], c[y], np.nan, np.nan) for c in curves])


def learning_curves(groups: Groups, x: str, rules: Sequence[tuple[str, float]] = ()) -> go.Figure:
    """Learning curves by group. Each of `rules` is a horizontal line at its validation return."""
    traces = []
    for (name, runs), colour in zip(groups.items(), cycle(qualitative.D3)):
        look = {"legendgroup": name, "name": as_text(name), "line_color": colour}
        for y, dash in RETURNS.items():
            if (found := band(runs, x, y)) is None:
                continue
            grid, values = found
            is_training = dash == "solid"
            if is_training and len(values) > 1:
                edge = np.concatenate([np.nanmax(values, 0), np.nanmin(values, 0)[::-1]])
                shade = {"fill": "toself", "opacity": 0.3, "line_width": 0, "hoverinfo": "skip"}
                around = np.concatenate([grid, grid[::-1]])
                traces.append(
                    go.Scatter(x=around, y=edge, mode="lines", showlegend=False, **shade, **look)
                )
            mode = "lines" if len(grid) > 1 else "markers"
            line = {"mode": mode, "line_dash": dash, "showlegend": is_training}
            traces.append(go.Scatter(x=grid, y=np.nanmean(values, 0), **line, **look))
    span = [0, max((trace.x.max() for trace in traces), default=1)]
    for name, score in rules:
        label = "random actions" if name == "random" else f"the rule '{name}'"
        look = {"name": as_text(label), "line_color": "grey", "line_dash": "dash"}
        traces.append(go.Scatter(x=span, y=[score, score], mode="lines", **look))
    return figure_of(traces, 380 + 20 * min(len(groups), 10), AXES[x], yaxis_title="return")


def time_spent(groups: Groups) -> go.Figure:
    """Stacked bars of mean time by activity, for all the actors together and for the learner."""

    def seconds(runs: Sequence[Run], column: str) -> float:
        totals = [run.curves[column].iloc[-1] for run in runs if column in run.curves]
        return float(np.mean(totals)) if totals else 0.0

    traces = [
        go.Bar(
            name=activity,
            orientation="h",
            marker_color=colour,
            y=[f"{as_text(name)}: {who}" if len(groups) > 1 else who for name in groups],
            x=[seconds(runs, f"time_{activity}_s") for runs in groups.values()],
        )
        for (activity, who), colour in zip(ACTIVITIES.items(), qualitative.Safe, strict=False)
    ]
    traces = [bar for bar in traces if any(bar.x)]
    rows = {"categoryorder": "category descending"}
    return figure_of(traces, 150 + 50 * len(groups), "seconds", barmode="stack", yaxis=rows)


def figure_of(traces: list, height: int, x_title: str, **layout: object) -> go.Figure:
    legend = {"orientation": "h", "yanchor": "bottom", "y": 1.02, "traceorder": "normal"}
    return go.Figure(traces, {"template": TEMPLATE}).update_layout(
        height=height,
        margin={"l": 10, "r": 10, "t": 30, "b": 50},
        legend=legend,
        xaxis_title=x_title,
        **layout,
    )
