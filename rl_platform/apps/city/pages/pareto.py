"""The trade-off between cost, carbon and peak, over runs with different reward weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from citylearn_env import BASELINES
from rl_platform.core.errors import UserError
from rl_platform.core.intervals import Estimate, estimate
from rl_platform.reports.pages import as_text, write_page
from rl_platform.reports.tables import Table
from rl_platform.tasks.city.comparison import HEADINGS, LEARNED, RELATIVE_NOTE

CARBON = "carbon_emissions_total"  # left out where a dataset has no carbon intensities
OBJECTIVES = ("cost_total", CARBON, "daily_peak_average")
NOT_COMPETING = "lp"
FRONT_NOTE = (
    "On the front, no other mean is as good on every objective and better on one. 'lp' knows the "
    "future, so it doesn't compete. Intervals are 95%, over seeds."
)


class Point(NamedTuple):
    name: str
    runs: int  # 0 for a baseline
    scores: list[Estimate]  # one for each objective
    on_front: bool = False


class Scores(NamedTuple):
    """One run's scores, on what it held out or else on its training data."""

    objectives: list[str]
    controllers: dict[str, list[float]]
    title: str
    basis: tuple[Any, ...]  # what must agree for scores to be comparable


class Front(NamedTuple):
    title: str
    objectives: list[str]
    points: list[Point]

    def table(self) -> Table:
        return Table(
            self.title,
            ["controller", "runs", *(HEADINGS[key] for key in self.objectives), "on the front"],
            [
                [name, str(runs or ""), *(f"{each:.3f}" for each in scores), "yes" * on_front]
                for name, runs, scores, on_front in self.points
            ],
            [RELATIVE_NOTE, FRONT_NOTE],
        )

    def write(self, path: Path) -> None:
        write_page(
            path, "Pareto front", {self.title: [_plot(self.points, self.objectives), self.table()]}
        )


def front_of(evaluations: Mapping[str, Sequence[dict[str, Any]]]) -> Front:
    """The front, from each setting's final evaluations. An unfinished run's is empty."""
    groups = {
        name.replace("env.district.reward.", ""): [_scores(name, run) for run in runs if run]
        for name, runs in evaluations.items()
    }
    if not (every := [run for runs in groups.values() for run in runs]):
        raise UserError("None of these runs has finished. Continue them with 'rlp resume'.")
    if len({run.basis for run in every}) > 1:
        raise UserError(
            "These runs were scored on different data, or under different tariffs. "
            "Name those of one sweep."
        )
    points = [
        Point(
            name, len(runs), [*map(estimate, np.transpose([r.controllers[LEARNED] for r in runs]))]
        )
        for name, runs in groups.items()
        if runs
    ]
    points += [
        Point(name, 0, [*map(estimate, scores)])
        for name, scores in every[0].controllers.items()
        if name in BASELINES
    ]
    points = sorted(_marked(points), key=lambda point: point.scores[0].mean)
    return Front(every[0].title, every[0].objectives, points)


def undominated(scores: np.ndarray) -> np.ndarray:
    """A flag for each point of `[point, objective]` on the Pareto front. Lower is better."""
    others, own = scores[None], scores[:, None]
    beaten_by = np.all(others <= own, axis=2) & np.any(others < own, axis=2)
    return np.count_nonzero(beaten_by, axis=1) == 0


def _marked(points: list[Point]) -> list[Point]:
    means = np.array([[score.mean for score in point.scores] for point in points])
    means[[point.name == NOT_COMPETING for point in points]] = np.inf
    flags = undominated(means).tolist()
    return [point._replace(on_front=flag) for point, flag in zip(points, flags, strict=True)]


def _scores(setting: str, figures: dict[str, Any]) -> Scores:
    try:
        scored = figures.get("test") or figures["train"]
        idle = scored["controllers"]["no-battery"]
        objectives = [key for key in OBJECTIVES if key != CARBON or idle[key] is not None]
        controllers = {
            name: [float(each[key]) for key in objectives]
            for name, each in scored["controllers"].items()
        }
        idle_bill = idle["total_cost"]
        basis = (figures["digest"], scored["hours"], *scored["buildings"], round(idle_bill, 6))
        return Scores(objectives, controllers, f"{figures['dataset']}: {scored['label']}", basis)
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{setting}: its evaluation has no cost, carbon and peak. Name runs of a district "
            "that has prices."
        ) from error


def _plot(points: list[Point], objectives: list[str]) -> go.Figure:
    kinds = {
        ("on the front", "#0072B2", "circle"): [p for p in points if p.runs and p.on_front],
        ("dominated", "#9aa5b1", "circle-open"): [p for p in points if p.runs and not p.on_front],
        ("baselines", "#D55E00", "diamond"): [p for p in points if not p.runs],
    }
    figure = make_subplots(cols=len(objectives) - 1, horizontal_spacing=0.1)
    for column in range(1, len(objectives)):
        for (kind, colour, symbol), members in kinds.items():
            figure.add_scatter(
                x=[point.scores[0].mean for point in members],
                y=[point.scores[column].mean for point in members],
                text=[as_text(point.name) for point in members],
                mode="markers+text" if kind == "baselines" else "markers",
                textposition="top center",
                cliponaxis=False,
                marker={"color": colour, "symbol": symbol, "size": 10},
                name=kind,
                legendgroup=kind,
                showlegend=column == 1,
                row=1,
                col=column,
            )
        figure.update_yaxes(title=HEADINGS[objectives[column]], col=column)
    figure.update_xaxes(title=HEADINGS[objectives[0]])
    return figure.update_layout(template="plotly_white", height=460, margin={"t": 30})
