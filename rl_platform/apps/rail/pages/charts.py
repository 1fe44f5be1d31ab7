"""A router's month as plotly figures: the calm plan, and the spread over disturbed months."""

import numpy as np
import plotly.graph_objects as go

from rail_env import Scenario
from rl_platform.apps.rail.pages import layout
from rl_platform.apps.rail.pages.gantt import gantt
from rl_platform.apps.rail.pages.layout import BLUE, GREEN, GREY, RED
from rl_platform.apps.rail.pages.time_distance import time_distance
from rl_platform.apps.rail.planning.months import Months, play_months
from rl_platform.apps.rail.planning.outlook import flow_outlook
from rl_platform.apps.rail.planning.plan import Trip, make_plan
from rl_platform.apps.rail.planning.timeline import LINE_WAIT, Timeline
from rl_platform.reports.pages import as_text
from rl_platform.tasks.rail.results import on_time_t
from rl_platform.tasks.rail.routers.base import Router

CAPTIONS = {
    "Delivery against demand": "The thin line is the range of eight months in ten.",
    "Good and bad months": "Each month was played with its own delays and breakdowns.",
    "Time and distance": "A line is a train, level where it waits. Drag to move in time.",
    "Trains in a calm month": "The plan if nothing goes wrong. Drag to zoom.",
    "Where a trip's hours go": "The average round trip of each flow.",
    "Terminal use": "A terminal near 100% has no time to catch up.",
    "Queues": "The darker the cell, the more trains wait at that terminal.",
    "Stocks": "A mine that runs empty, or a port that fills up, makes trains wait.",
}
_BINS = 20
_REPORT_MONTHS = 50
_QUEUE_PERIODS = 120


def router_charts(scenario: Scenario, router: Router) -> dict[str, go.Figure]:
    """The charts for a training run's report, by title."""
    months = play_months(scenario, router, _REPORT_MONTHS, 0)
    return plan_charts(scenario, make_plan(scenario, router, 0, calm=True), months)


def plan_charts(scenario: Scenario, plan: list[Trip], months: Months) -> dict[str, go.Figure]:
    """A plan's charts by title, in the order of CAPTIONS."""
    calm = Timeline(scenario, plan)
    has_stocks = any(terminal.stocks for terminal in scenario.terminals)
    figures = [
        _deliveries(scenario, months),
        _spread(months),
        time_distance(calm),
        gantt(calm),
        _cycles(calm),
        _terminal_use(calm),
        _queues(calm),
        _stocks(calm) if has_stocks else None,
    ]
    return {title: each for title, each in zip(CAPTIONS, figures, strict=True) if each is not None}


def _terminal_rows(scenario: Scenario) -> list[str]:
    return [as_text(terminal.name) for terminal in scenario.terminals]


def _spread(months: Months) -> go.Figure:
    met = on_time_t(months.results)
    # Tonnes come in whole loads, and bins that cut across those would look like a comb.
    step_t = np.diff(np.unique(met.round())).min(initial=max(np.ptp(met), 1))
    bins = {"start": met.min() - step_t / 2, "size": step_t * (1 + np.ptp(met) // (_BINS * step_t))}
    bars = go.Histogram(
        x=met, xbins=bins, marker_color=BLUE, hovertemplate="%{x}: %{y}<extra></extra>"
    )
    figure = layout.figure(
        [bars], "tonnes of demand met on time", 320, yaxis_title="months", bargap=0.05
    )
    for share, words, side in ((10, "below", "top left"), (90, "above", "top right")):
        value = np.percentile(met, share)
        label = {"text": f"one month in ten is {words}", "bgcolor": "white"}
        figure.add_vline(value, line_dash="dot", annotation=label, annotation_position=side)
    return figure


def _deliveries(scenario: Scenario, months: Months) -> go.Figure:
    rows, delivered = layout.flow_rows(scenario), months.by_flow["delivered_t"]
    demand = months.by_flow["demand_t"].mean(axis=0).round()
    low, median, high = np.percentile(delivered, [10, 50, 90], axis=0)
    traces = [
        go.Bar(y=rows, x=demand, name="demand", orientation="h", marker_color=GREY),
        go.Bar(
            y=rows,
            x=median,
            name="delivered in a typical month",
            orientation="h",
            width=0.45,
            marker_color=BLUE,
            error_x={"array": high - median, "arrayminus": median - low, "thickness": 1.2},
        ),
    ]
    late = np.array([each.late_t for each in flow_outlook(scenario, months)]).round()
    if late.any():
        start = np.maximum(np.minimum(median, demand) - late, 0)
        style = {"orientation": "h", "width": 0.45, "marker_color": RED}
        traces.append(go.Bar(y=rows, x=late, base=start, name="late, on average", **style))
    return layout.by_row(traces, rows, "tonnes", barmode="overlay", hovermode="y unified")


def _cycles(calm: Timeline) -> go.Figure:
    rows = layout.flow_rows(calm.scenario)
    colours = layout.ACTIVITY_COLOURS | {LINE_WAIT: layout.ORANGE}
    traces = [
        go.Bar(y=rows, x=hours.round(1), name=name, orientation="h", marker_color=colours[name])
        for name, hours in calm.cycles_h().items()
    ]
    return layout.by_row(traces, rows, "hours", barmode="stack", hovermode="y unified")


def _terminal_use(calm: Timeline) -> go.Figure:
    rows = _terminal_rows(calm.scenario)
    shares = [calm.busy_share(terminal) for terminal in calm.scenario.terminals]
    bars = go.Bar(y=rows, x=shares, orientation="h", marker_color=GREEN)
    figure = layout.by_row([bars], rows, "share of the time spent loading or unloading")
    return figure.update_xaxes(range=[0, 1], tickformat=".0%")


def _queues(calm: Timeline) -> go.Figure:
    rows = _terminal_rows(calm.scenario)
    edges_h = np.linspace(calm.first_h, calm.last_h, _QUEUE_PERIODS + 1)
    lengths = np.array([calm.queue_lengths(each, edges_h) for each in calm.scenario.terminals])
    cells = go.Heatmap(
        x=layout.times(calm.scenario, (edges_h[1:] + edges_h[:-1]) / 2),
        y=rows,
        z=lengths.round(2),
        zmin=0,
        zmax=max(1, lengths.max()),
        ygap=2,
        colorscale=["#f5f7fa", RED],
        colorbar={
            "title": "trains waiting",
            "lenmode": "pixels",
            "len": 170,
            "y": 1,
            "yanchor": "top",
        },
        hovertemplate="%{y}: %{z} waiting<extra></extra>",
    )
    return layout.over_time(layout.by_row([cells], rows, ""), calm)


def _stocks(calm: Timeline) -> go.Figure:
    """A panel for each stock, from empty to full."""
    stocks = [(each, stock) for each in calm.scenario.terminals for stock in each.stocks]
    rows, traces = [], []
    for row, (terminal, stock) in enumerate(stocks):
        hours, tonnes = np.array(calm.stock_curve(terminal, stock)).T
        name = f"{terminal.name}, {stock.product}" if stock.product else terminal.name
        rows.append(f"{as_text(name)}<br>0 to {stock.capacity_t:,.0f} t")
        traces.append(
            go.Scatter(
                x=layout.times(calm.scenario, hours),
                y=0.4 - 0.8 * tonnes / stock.capacity_t + row,
                mode="lines",
                line={"color": BLUE if terminal.kind == "mine" else GREEN, "width": 1.5},
                customdata=tonnes,
                hovertemplate="%{customdata:,.0f} t<extra></extra>",
            )
        )
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line_width": 0}
    bands = [
        band | {"y0": y - 0.4, "y1": y + 0.4, "fillcolor": "#f0f3f7"} for y in range(len(rows))
    ]
    figure = layout.figure(traces, "", 100 + 70 * len(rows), showlegend=False, shapes=bands)
    figure.update_yaxes(tickvals=list(range(len(rows))), ticktext=rows, showgrid=False)
    return layout.over_time(
        figure.update_yaxes(range=[len(rows) - 0.5, -0.5], zeroline=False), calm
    )
