"""Each train's month as a bar, coloured by what it does or by its flow."""

from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative

from rl_platform.apps.rail.pages import layout
from rl_platform.apps.rail.planning.timeline import LINE_WAIT, Timeline

_BY_ACTIVITY, _BY_FLOW = "Colour by activity", "Colour by flow"
_FLOW_COLOURS = *qualitative.Safe[:10], *qualitative.Dark24
_MOST_IN_LEGEND = 20
_LONG_WAIT_H = 2  # every meet is a short wait, and drawing them all would hide the runs
_MS_AN_HOUR = 3_600_000


def gantt(calm: Timeline) -> go.Figure:
    scenario = calm.scenario
    rows, flows = np.array(layout.train_rows(scenario)), np.array(layout.flow_rows(scenario))

    def bars(trip: np.ndarray, start_h: np.ndarray, hours: np.ndarray, **style: Any) -> go.Bar:
        trip, start_h, hours = trip[hours > 0], start_h[hours > 0], hours[hours > 0]
        return go.Bar(
            orientation="h",
            y=rows[calm.train[trip] - 1],
            base=layout.times(scenario, start_h),
            x=hours * _MS_AN_HOUR if scenario.hour_zero else hours / 24,
            hovertext=flows[calm.flow[trip] - 1],
            customdata=hours.astype(np.float32),
            hovertemplate="%{y}, %{customdata:.1f} h<br>%{hovertext}",
            **style,
        )

    traces = []
    for activity, colour in layout.ACTIVITY_COLOURS.items():
        start_h, hours = calm.spans_h(activity)
        spans = np.indices(hours.shape)[0], start_h, hours
        marker = {"color": colour, "line_width": 0}
        traces.append(bars(*spans, name=activity, marker=marker, meta=_BY_ACTIVITY))
    trip, start_h, hours = calm.line_waits()
    if (long := hours >= _LONG_WAIT_H).any():
        waits = trip[long], start_h[long], hours[long]
        marker = {"color": layout.ORANGE, "line_width": 0}
        traces.append(
            bars(
                *waits,
                name=f"{LINE_WAIT}, {_LONG_WAIT_H} h or more",
                marker=marker,
                meta=_BY_ACTIVITY,
            )
        )
    for flow, (name, colour) in enumerate(zip(flows, cycle(_FLOW_COLOURS)), 1):
        trip = np.flatnonzero(calm.flow == flow)
        start_h, end_h = calm.steps_h[trip, 0], calm.steps_h[trip, -1]
        marker = {"color": colour, "line": {"color": "white", "width": 1}}
        style = {"marker": marker, "meta": _BY_FLOW, "showlegend": len(flows) <= _MOST_IN_LEGEND}
        traces.append(bars(trip, start_h, end_h - start_h, name=name, **style))
    chart = layout.over_time(layout.by_row(traces, rows.tolist(), "", barmode="overlay"), calm)
    chart.update_layout(height=chart.layout.height + 60)
    return layout.switch(chart, {_BY_ACTIVITY: {}, _BY_FLOW: {}}, "buttons")
