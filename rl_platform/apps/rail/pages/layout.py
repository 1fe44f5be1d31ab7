"""The look that a month's charts share: colours, named rows, a time axis and switches."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from rail_env import Scenario
from rl_platform.apps.rail.planning.timeline import ACTIVITIES, Timeline
from rl_platform.reports.pages import as_text

# Okabe and Ito's colours, which people with colour blindness can tell apart.
SKY, RED, GREEN, BLUE, ORANGE, GREY = (
    "#56B4E9",
    "#D55E00",
    "#009E73",
    "#0072B2",
    "#E69F00",
    "#d9dee4",
)
ACTIVITY_COLOURS = dict(zip(ACTIVITIES, [SKY, RED, GREEN, BLUE], strict=True))
_MOST_ROOMY_ROWS = 30


def figure(traces: Sequence[Any], x_title: str, height: int = 360, **layout: Any) -> go.Figure:
    return go.Figure(traces).update_layout(
        template="plotly_white",
        height=height,
        margin={"l": 10, "r": 10, "t": 40, "b": 50},
        legend={
            "orientation": "h",
            "yref": "container",
            "y": 1,
            "yanchor": "top",
            "traceorder": "normal",
        },
        xaxis={"title": x_title, "automargin": True, "tickformat": ",~f"},
        yaxis={"automargin": True},
        **layout,
    )


def by_row(traces: Sequence[Any], rows: list[str], x_title: str, **layout: Any) -> go.Figure:
    """A figure whose height fits its labelled rows. A tall one has its x axis on top."""
    tall = len(rows) > _MOST_ROOMY_ROWS
    return (
        figure(traces, x_title, 130 + len(rows) * (14 if tall else 24), **layout)
        .update_layout(margin_t=80 if tall else 40)
        .update_xaxes(showgrid=True, side="top" if tall else "bottom")
        .update_yaxes(
            type="category",
            categoryarray=rows,
            range=[len(rows) - 0.5, -0.5],
            dtick=1,
            ticksuffix=" ",
            tickfont_size=10 if tall else 12,
        )
    )


def flow_rows(scenario: Scenario) -> list[str]:
    return [f"{number}. {as_text(name)}" for number, name in enumerate(scenario.flow_names, 1)]


def train_rows(scenario: Scenario) -> list[str]:
    return [f"train {name}" if name.isdecimal() else as_text(name) for name in scenario.train_names]


def times(scenario: Scenario, hours: Any) -> np.ndarray:
    """Dates if the scenario has them, and else days from its start."""
    if scenario.hour_zero is None:
        return np.round(np.divide(hours, 24), 3)
    minutes = np.round(np.multiply(hours, 60)).astype("timedelta64[m]")
    return (np.datetime64(scenario.hour_zero, "m") + minutes).astype(str)


def over_time(chart: go.Figure, calm: Timeline, last_h: float | None = None) -> go.Figure:
    span = times(calm.scenario, [calm.first_h, min(last_h or np.inf, calm.last_h)]).tolist()
    if calm.scenario.hour_zero is None:
        return chart.update_xaxes(range=span, title="days")
    stops = [
        {"dtickrange": [None, 86_399_999], "value": "%H:%M<br>%a %d %b"},
        {"dtickrange": [86_400_000, None], "value": "%a %d %b"},
    ]
    return chart.update_xaxes(
        range=span,
        type="date",
        title=None,
        tickformat=None,
        tickformatstops=stops,
        hoverformat="%a %d %b %H:%M",
    )


def switch(chart: go.Figure, views: Mapping[str, dict[str, Any]], kind: str) -> go.Figure:
    """Buttons or a list above the chart. Each view shows the traces whose `meta` is its label.

    A view's value holds the changes to the layout that go with it.
    """
    buttons = [
        {
            "label": label,
            "method": "update",
            "args": [{"visible": [trace.meta == label for trace in chart.data]}, layout],
        }
        for label, layout in views.items()
    ]
    first = next(iter(views))
    chart.for_each_trace(lambda trace: trace.update(visible=trace.meta == first))
    above = chart.layout.margin.t
    menu: dict[str, Any] = {
        "type": kind,
        "buttons": buttons,
        "direction": "right" if kind == "buttons" else "down",
    }
    menu |= {"x": 0, "xanchor": "left", "y": 1, "yanchor": "bottom", "pad": {"b": above - 30}}
    legend = {"yref": "paper", "y": 0, "yanchor": "top"}
    return chart.update_layout(
        updatemenus=[menu] if len(views) > 1 else [],
        margin_t=above + 10,
        legend=legend if chart.layout.xaxis.side == "top" else {"y": 0, "yanchor": "bottom"},
    ).update_layout(views[first])
