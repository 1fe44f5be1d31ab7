"""The time-distance chart: trains along a line, with their meets and the line's possessions."""

import functools
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from rail_env import Scenario
from rail_env.references import References
from rail_env.track import quickest_path
from rl_platform.apps.rail.pages import layout
from rl_platform.apps.rail.planning.timeline import Timeline
from rl_platform.reports.pages import as_text

Passages = dict[str, np.ndarray]  # see `Railways.passages`

_MOST_LINES = 6
_SHORTEST_WAIT_H = 1 / 60
_PASSAGES_IN_VIEW = 150  # at least, when the page opens


class Line(NamedTuple):
    """The path from a mine to a port. Distance is measured in a loaded train's hours."""

    name: str
    ends_h: dict[int, tuple[float, float]]  # by link: how far its `from` and its `to` lie
    places_h: dict[str, float]


def time_distance(calm: Timeline) -> go.Figure | None:
    scenario = calm.scenario
    passages = (
        _completed(scenario, calm.passages) if len(calm.passages["train"]) else _free_runs(calm)
    )
    if not (lines := _busiest_lines(scenario, passages)):
        return None
    is_meet = _meets(scenario, passages)
    traces = [trace for line in lines for trace in _traces(calm, line, passages, is_meet)]
    chart = layout.figure(
        traces, "", 680 if is_meet.any() else 480, hovermode="closest", dragmode="pan"
    )
    entries_h = np.sort(passages["enter_h"][np.isin(passages["link"], list(lines[0].ends_h))])
    whole_run_h = calm.first_h + 1.5 * max(lines[0].places_h.values())
    layout.over_time(chart, calm, max(whole_run_h, np.nanmax(entries_h[:_PASSAGES_IN_VIEW])))
    month = layout.times(scenario, [calm.first_h, calm.last_h]).tolist()
    # Hide the traces in the range slider, where a whole month of trains would be unreadable.
    no_preview = {"rangemode": "fixed", "range": [-2e6, -1e6]}
    slider = {"thickness": 0.05, "range": month, "autorange": False, "yaxis": no_preview}
    chart.update_xaxes(rangeslider=slider | {"bgcolor": layout.GREY})
    return layout.switch(chart, {line.name: _axis(scenario, line) for line in lines}, "dropdown")


def _section_h(scenario: Scenario, passages: Passages) -> np.ndarray:
    hours = np.array([[link.empty_h, link.loaded_h] for link in scenario.links])
    return hours[passages["link"], passages["loaded"].astype(int)] / passages["sections"]


def _completed(scenario: Scenario, passages: Passages) -> Passages:
    """Fill in the passages' times that lie before the plan's start or after the horizon."""
    hours, enter_h, leave_h = (
        _section_h(scenario, passages),
        passages["enter_h"],
        passages["leave_h"],
    )
    enter_h = np.where(np.isnan(enter_h), leave_h - hours, enter_h)
    return passages | {
        "ready_h": np.fmin(passages["ready_h"], enter_h),
        "enter_h": enter_h,
        "leave_h": np.where(np.isnan(leave_h), enter_h + hours, leave_h),
    }


def _free_runs(calm: Timeline) -> Passages:
    """Passages for a railway without single track, interpolated from each trip's times."""
    scenario, rows = calm.scenario, []
    path = functools.cache(functools.partial(quickest_path, scenario))
    places = [train.start for train in scenario.trains]
    references = References(scenario)
    for given in scenario.state.trains if scenario.state else ():
        places[references.train(given.train)] = given.place
    for trip in calm.plan:
        train = trip["train"] - 1
        runs = [
            (
                False,
                places[train] or trip["port"],
                trip["mine"],
                trip["decided_h"],
                trip["at_mine_h"],
            ),
            (True, trip["mine"], trip["port"], trip["left_mine_h"], trip["at_port_h"]),
        ]
        places[train] = trip["port"]
        for loaded, origin, destination, start_h, end_h in runs:
            links = path(origin, destination, loaded)
            hours = [
                getattr(scenario.links[n], "loaded_h" if loaded else "empty_h") for n, _ in links
            ]
            edges_h = np.cumsum([end_h - sum(hours) if np.isnan(start_h) else start_h, *hours])
            rows += [
                (train, trip["flow"] - 1, loaded, link, 0, 1, forward, enter_h, enter_h, leave_h)
                for (link, forward), enter_h, leave_h in zip(
                    links, edges_h, edges_h[1:], strict=False
                )
                if np.isfinite(enter_h)
            ]
    keys = "train flow loaded link section sections forward ready_h enter_h leave_h"
    columns = zip(*rows, strict=True) if rows else [np.zeros(0, int)] * 10
    return dict(zip(keys.split(), map(np.array, columns), strict=True))


def _busiest_lines(scenario: Scenario, passages: Passages) -> list[Line]:
    """Greedily pick a few flows' paths that together cover the most train hours."""
    hours = np.nan_to_num(passages["leave_h"] - passages["ready_h"])
    unshown_h = np.bincount(passages["link"], hours, len(scenario.links))
    candidates = [
        _line(scenario, *ends) for ends in dict.fromkeys((f.mine, f.port) for f in scenario.flows)
    ]
    lines: list[Line] = []
    while len(lines) < _MOST_LINES:
        best = max(candidates, key=lambda line: unshown_h[list(line.ends_h)].sum())
        if not unshown_h[list(best.ends_h)].any():
            break
        lines.append(best)
        unshown_h[list(best.ends_h)] = 0
    return lines


def _line(scenario: Scenario, mine: str, port: str) -> Line:
    ends_h, places_h, far_h = {}, {mine: 0.0}, 0.0
    for number, forward in quickest_path(scenario, mine, port, True):
        link = scenario.links[number]
        near_h, far_h = far_h, far_h + link.loaded_h
        ends_h[number] = (near_h, far_h) if forward else (far_h, near_h)
        places_h[link.destination if forward else link.origin] = far_h
    return Line(as_text(f"{mine} to {port}"), ends_h, places_h)


def _meets(scenario: Scenario, passages: Passages) -> np.ndarray:
    """[passage]: whether the train first waited for one that came the other way."""
    is_meet = np.zeros(len(passages["train"]), bool)
    latest: dict[tuple[int, int, bool], float] = {}  # when a section was last left, by direction
    for row in np.argsort(passages["enter_h"]):
        link, section, forward = (passages[key][row] for key in ("link", "section", "forward"))
        if scenario.links[link].loops is not None:
            cleared_h = (
                latest.get((link, section, not forward), -np.inf) + scenario.links[link].clearance_h
            )
            is_meet[row] = cleared_h > passages["ready_h"][row] + _SHORTEST_WAIT_H
            latest[link, section, forward] = passages["leave_h"][row]
    return is_meet


def _traces(
    calm: Timeline, line: Line, passages: Passages, is_meet: np.ndarray
) -> list[go.Scatter]:
    scenario = calm.scenario
    rows = np.flatnonzero(
        np.isin(passages["link"], list(line.ends_h)) & np.isfinite(passages["enter_h"])
    )
    rows = rows[np.lexsort((passages["enter_h"][rows], passages["train"][rows]))]
    own = {key: values[rows] for key, values in passages.items()}
    from_h, to_h = np.array([line.ends_h[link] for link in own["link"]]).T
    edges = own["section"] + np.array([~own["forward"], own["forward"]])
    entrance_h, exit_h = from_h + (to_h - from_h) * edges / own["sections"]
    labels = np.array(layout.train_rows(scenario))[own["train"]]

    # Each passage has four points: ready, entered, left, and a gap unless the train runs on.
    x_h = np.column_stack([own["ready_h"], own["enter_h"], own["leave_h"], own["leave_h"]])
    y_h = np.column_stack([entrance_h, entrance_h, exit_h, np.full(len(rows), np.nan)])
    runs_on = np.isclose(own["leave_h"][:-1], own["ready_h"][1:]) & np.isclose(
        exit_h[:-1], entrance_h[1:]
    )
    runs_on &= (np.diff(own["train"]) == 0) & (own["loaded"][:-1] == own["loaded"][1:])
    waited_h, ends = own["enter_h"] - own["ready_h"], ~np.append(runs_on, False)
    needed = np.column_stack([waited_h > 0, np.ones(len(rows), bool), ends, ends])

    def runs(loaded: bool) -> go.Scatter:
        points = needed & (own["loaded"] == loaded)[:, None]
        return go.Scatter(
            name="loaded" if loaded else "empty",
            x=layout.times(scenario, x_h[points]),
            y=y_h[points].astype(np.float32),
            mode="lines",
            line={"color": layout.BLUE if loaded else layout.GREEN, "width": 1.3},
            hovertext=labels[np.nonzero(points)[0]],
            hovertemplate="%{hovertext}, %{x}",
        )

    traces = [runs(True), runs(False), *_possessions(calm, line)]
    if (met := is_meet[rows]).any():
        traces.append(
            go.Scatter(
                name="a meet: it waits for a train coming the other way",
                x=layout.times(scenario, own["enter_h"][met]),
                y=entrance_h[met].astype(np.float32),
                mode="markers",
                marker={"color": layout.RED, "size": 4},
                hovertext=labels[met],
                customdata=waited_h[met].astype(np.float32),
                hovertemplate="%{hovertext} waits %{customdata:.1f} h, until %{x}<extra></extra>",
            )
        )
    return [trace.update(meta=line.name) for trace in traces]


def _possessions(calm: Timeline, line: Line) -> list[go.Scatter]:
    scenario, references = calm.scenario, References(calm.scenario)
    corners = []
    for window in scenario.maintenance:
        first_h = scenario.hour_of(window.start_h)
        for link in {*references.links(window.link)} & {*line.ends_h} if window.link else ():
            near_h, far_h = line.ends_h[link]
            for start_h in np.arange(
                first_h, calm.last_h, window.every_h or 2 * calm.last_h - first_h
            ):
                end_h = start_h + window.hours
                corners += [(start_h, near_h), (end_h, near_h), (end_h, far_h), (start_h, far_h)]
                corners.append((start_h, np.nan))
    if not corners:
        return []
    x_h, y_h = np.array(corners).T
    style = {
        "mode": "none",
        "fill": "toself",
        "fillcolor": "rgba(230,159,0,.3)",
        "hoverinfo": "name",
    }
    return [go.Scatter(name="line closed", x=layout.times(scenario, x_h), y=y_h, **style)]


def _axis(scenario: Scenario, line: Line) -> dict[str, Any]:
    """The distance axis: a labelled line for each place, and a faint one for each loop."""
    loops_h = [
        float(hour)
        for link, ends_h in line.ends_h.items()
        for hour in np.linspace(*ends_h, (scenario.links[link].loops or 0) + 2)[1:-1]
    ]
    length_h = max(line.places_h.values()) or 1
    axis = {
        "automargin": True,
        "fixedrange": True,
        "zeroline": False,
        "range": [1.02 * length_h, -0.02 * length_h],
        "tickvals": list(line.places_h.values()),
        "ticktext": [f"{as_text(name)} " for name in line.places_h],
        "gridcolor": "#9aa5b1",
        "minor": {"tickvals": loops_h, "showgrid": bool(loops_h), "gridcolor": "#e4e7eb"},
    }
    return {"yaxis": axis}
