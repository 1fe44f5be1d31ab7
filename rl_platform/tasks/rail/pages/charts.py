"""A router's month as plotly figures: the calm plan, and the spread over disturbed months."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from rail_env import Scenario
from rl_platform.core.pages import as_text
from rl_platform.tasks.rail.pages.timeline import ACTIVITIES, Timeline
from rl_platform.tasks.rail.planning.plan import make_plan
from rl_platform.tasks.rail.planning.simulation import Months, play_months
from rl_platform.tasks.rail.planning.summary import Unit
from rl_platform.tasks.rail.routers.base import Router

# Okabe and Ito's colours, which people with colour blindness can tell apart.
_SKY, _RED, _GREEN, _BLUE, _GREY = "#56B4E9", "#D55E00", "#009E73", "#0072B2", "#d9dee4"
_COLOURS = dict(zip(ACTIVITIES, [_SKY, _RED, _GREEN, _BLUE], strict=True))
_QUEUE_PERIODS = 120
_MOST_ROOMY_ROWS = 30
_MS_AN_HOUR = 3_600_000


def charts(
    scenario: Scenario, router: Router, seed: int, months: Months | None = None
) -> dict[str, go.Figure]:
    """By title. Without `months`, it plays 100 from `seed` on."""
    months = months or play_months(scenario, router, 100, seed)
    calm = Timeline(scenario, make_plan(scenario, router, seed, calm=True))
    unit = months.unit
    figures = {
        "Spread over disturbed months": _spread(months, unit),
        "Delivery against demand": _deliveries(scenario, months, unit),
        "Trains in a calm month": _gantt(calm),
        "Cycle time in a calm month": _cycles(calm),
        "Terminal use in a calm month": _terminal_use(calm),
        "Queues in a calm month": _queues(calm),
    }
    if any(terminal.stocks for terminal in scenario.terminals):
        figures["Stocks in a calm month"] = _stocks(calm, unit)
    return figures


def _figure(traces: Sequence[Any], x_title: str, height: int = 360, **layout: Any) -> go.Figure:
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
        xaxis={"title": x_title, "automargin": True},
        yaxis={"automargin": True},
        **layout,
    )


def _by_row(traces: Sequence[Any], rows: list[str], x_title: str, **layout: Any) -> go.Figure:
    """A figure as tall as its named rows need. A tall one has its axis where reading begins."""
    tall = len(rows) > _MOST_ROOMY_ROWS
    return (
        _figure(traces, x_title, 130 + len(rows) * (14 if tall else 24), **layout)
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


def _flow_rows(scenario: Scenario) -> list[str]:
    return [f"{number}. {as_text(name)}" for number, name in enumerate(scenario.flow_names, 1)]


def _terminal_rows(scenario: Scenario) -> list[str]:
    return [as_text(terminal.name) for terminal in scenario.terminals]


def _times(scenario: Scenario, hours: np.ndarray) -> Any:
    """Dates if the scenario has them, and else days from its start."""
    state = scenario.state
    return [scenario.moment_of(hour) for hour in hours] if state else np.round(hours / 24, 3)


def _over_time(figure: go.Figure, calm: Timeline) -> go.Figure:
    span = list(_times(calm.scenario, np.array([calm.first_h, calm.last_h])))
    if calm.scenario.state:
        return figure.update_xaxes(range=span, type="date", title=None)
    return figure.update_xaxes(range=span, title="days")


def _spread(months: Months, unit: Unit) -> go.Figure:
    met = months.results["demand_met_t"] / unit.tonnes
    bars = go.Histogram(x=met, marker_color=_BLUE, hovertemplate="%{x}: %{y}<extra></extra>")
    figure = _figure([bars], f"demand met, {unit.name}", 320, yaxis_title="months", bargap=0.05)
    for share, side in ((10, "top left"), (90, "top right")):
        value = np.percentile(met, share)
        label = {"text": f"P{share}: {value:,.1f}", "bgcolor": "white"}
        figure.add_vline(value, line_dash="dot", annotation=label, annotation_position=side)
    return figure


def _deliveries(scenario: Scenario, months: Months, unit: Unit) -> go.Figure:
    rows, delivered = _flow_rows(scenario), months.by_flow["delivered_t"] / unit.tonnes
    demand = [demand_t / unit.tonnes for demand_t in scenario.flow_demand_t]
    low, median, high = np.percentile(delivered, [10, 50, 90], axis=0)
    traces = [
        go.Bar(y=rows, x=demand, name="demand", orientation="h", marker_color=_GREY),
        go.Bar(
            y=rows,
            x=median,
            name="delivered: the median month, with P10 to P90",
            orientation="h",
            width=0.45,
            marker_color=_BLUE,
            error_x={"array": high - median, "arrayminus": median - low, "thickness": 1.2},
        ),
    ]
    return _by_row(traces, rows, unit.name, barmode="overlay", hovermode="y unified")


def _gantt(calm: Timeline) -> go.Figure:
    scenario, flows = calm.scenario, np.array(_flow_rows(calm.scenario))
    rows = np.array([f"train {number}" for number in range(1, len(scenario.trains) + 1)])
    traces = []
    for activity, colour in _COLOURS.items():
        start_h, hours = calm.spans_h(activity)
        trip = np.nonzero(hours)[0]
        start_h, hours = start_h[hours > 0], hours[hours > 0]
        traces.append(
            go.Bar(
                name=activity,
                orientation="h",
                y=rows[calm.train[trip] - 1],
                base=_times(scenario, start_h),
                x=hours * _MS_AN_HOUR if scenario.state else hours / 24,
                marker={"color": colour, "line_width": 0},
                hovertext=flows[calm.flow[trip] - 1],
                customdata=hours,
                hovertemplate="%{y}, %{customdata:.1f} h<br>%{hovertext}",
            )
        )
    return _over_time(_by_row(traces, rows.tolist(), "", barmode="overlay"), calm)


def _cycles(calm: Timeline) -> go.Figure:
    rows = _flow_rows(calm.scenario)
    traces = [
        go.Bar(y=rows, x=calm.cycle_h(name).round(1), name=name, orientation="h", marker_color=hue)
        for name, hue in _COLOURS.items()
    ]
    return _by_row(traces, rows, "hours of the mean trip", barmode="stack", hovermode="y unified")


def _terminal_use(calm: Timeline) -> go.Figure:
    rows = _terminal_rows(calm.scenario)
    shares = [calm.busy_share(terminal) for terminal in calm.scenario.terminals]
    bars = go.Bar(y=rows, x=shares, orientation="h", marker_color=_GREEN)
    figure = _by_row([bars], rows, "share of slot hours spent loading or unloading")
    return figure.update_xaxes(range=[0, 1], tickformat=".0%")


def _queues(calm: Timeline) -> go.Figure:
    rows = _terminal_rows(calm.scenario)
    edges_h = np.linspace(calm.first_h, calm.last_h, _QUEUE_PERIODS + 1)
    lengths = np.array([calm.queue_lengths(each, edges_h) for each in calm.scenario.terminals])
    cells = go.Heatmap(
        x=_times(calm.scenario, (edges_h[1:] + edges_h[:-1]) / 2),
        y=rows,
        z=lengths.round(2),
        zmin=0,
        zmax=max(1, lengths.max()),
        ygap=2,
        colorscale=["#f5f7fa", _RED],
        colorbar={
            "title": "trains waiting",
            "lenmode": "pixels",
            "len": 170,
            "y": 1,
            "yanchor": "top",
        },
        hovertemplate="%{y}: %{z} waiting<extra></extra>",
    )
    return _over_time(_by_row([cells], rows, ""), calm)


def _stocks(calm: Timeline, unit: Unit) -> go.Figure:
    """A panel for each stock, from empty to full."""
    stocks = [(each, stock) for each in calm.scenario.terminals for stock in each.stocks]
    rows, traces = [], []
    for row, (terminal, stock) in enumerate(stocks):
        hours, tonnes = np.array(calm.stock_curve(terminal, stock)).T
        name = f"{terminal.name}, {stock.product}" if stock.product else terminal.name
        rows.append(f"{as_text(name)}<br>0 to {stock.capacity_t / unit.tonnes:,g} {unit.name}")
        traces.append(
            go.Scatter(
                x=_times(calm.scenario, hours),
                y=0.4 - 0.8 * tonnes / stock.capacity_t + row,
                mode="lines",
                line={"color": _BLUE if terminal.kind == "mine" else _GREEN, "width": 1.5},
                customdata=tonnes,
                hovertemplate="%{customdata:,.0f} t<extra></extra>",
            )
        )
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line_width": 0}
    bands = [
        band | {"y0": y - 0.4, "y1": y + 0.4, "fillcolor": "#f0f3f7"} for y in range(len(rows))
    ]
    figure = _figure(traces, "", 100 + 70 * len(rows), showlegend=False, shapes=bands)
    figure.update_yaxes(tickvals=list(range(len(rows))), ticktext=rows, showgrid=False)
    return _over_time(figure.update_yaxes(range=[len(rows) - 0.5, -0.5], zeroline=False), calm)
