"""The trade-off between cost, carbon and peak, over runs with different reward weights."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from citylearn_env import BASELINES
from rl_platform.errors import UserError
from rl_platform.intervals import Estimate, estimate
from rl_platform.pages import as_text, write_page
from rl_platform.runs.directory import RunDirectory
from rl_platform.tables import Table
from rl_platform.tasks.city.comparison import HEADINGS, LEARNED, RELATIVE_NOTE

OBJECTIVES = ("cost_total", "carbon_emissions_total", "daily_peak_average")
NOT_COMPETING = "lp"
FRONT_NOTE = (
    "On the front, no other mean is as good on all three and better on one. 'lp' knows the "
    "future, so it doesn't compete. Intervals are 95%, over seeds."
)


class Point(NamedTuple):
    name: str
    runs: int  # 0 for a baseline
    scores: list[Estimate]  # of the objectives
    on_front: bool = False


class Run(NamedTuple):
    settings: dict[str, Any]  # by dotted key, without the seed
    scores: dict[str, list[float]]  # of each controller
    scored_on: str
    hours: tuple[Any, ...]  # what must agree for scores to be comparable


class Front(NamedTuple):
    title: str
    points: list[Point]

    def table(self) -> Table:
        return Table(
            self.title,
            ["controller", "runs", *(HEADINGS[key] for key in OBJECTIVES), "on the front"],
            [
                [name, str(runs or ""), *(f"{each:.3f}" for each in scores), "yes" * on_front]
                for name, runs, scores, on_front in self.points
            ],
            [RELATIVE_NOTE, FRONT_NOTE],
        )

    def write(self, path: Path) -> None:
        write_page(path, "Pareto front", {self.title: [_plot(self.points), self.table()]})


def front_of(folders: Sequence[Path]) -> Front:
    """Each folder is a run or holds runs. Those that differ only in their seed are one point."""
    runs = [_read(path) for folder in folders for path in _finished_runs(folder)]
    if len({run.hours for run in runs}) > 1:
        raise UserError(
            "These runs were scored on different data, or under different tariffs. "
            "Name those of one sweep."
        )
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    varied = [key for key in keys if len({repr(run.settings.get(key)) for run in runs}) > 1]
    groups = defaultdict(list)
    for run in runs:
        name = " ".join(f"{_short(key, varied)}={run.settings.get(key)}" for key in varied)
        groups[name or LEARNED].append(run.scores[LEARNED])
    points = [
        Point(name, len(each), [*map(estimate, np.transpose(each))])
        for name, each in groups.items()
    ]
    points += [
        Point(name, 0, [*map(estimate, scores)])
        for name, scores in runs[0].scores.items()
        if name in BASELINES
    ]
    return Front(runs[0].scored_on, sorted(_marked(points), key=lambda point: point.scores[0].mean))


def undominated(scores: np.ndarray) -> np.ndarray:
    """Of `[point, objective]`, where lower is better."""
    others, own = scores[None], scores[:, None]
    return ~((others <= own).all(axis=2) & (others < own).any(axis=2)).any(axis=1)


def _marked(points: list[Point]) -> list[Point]:
    means = np.array([[score.mean for score in point.scores] for point in points])
    means[[point.name == NOT_COMPETING for point in points]] = np.inf
    flags = undominated(means).tolist()
    return [point._replace(on_front=flag) for point, flag in zip(points, flags, strict=True)]


def _finished_runs(folder: Path) -> list[Path]:
    found = [*folder.glob("evaluation.json")] or sorted(folder.glob("*/evaluation.json"))
    if not found:
        raise UserError(f"{folder}: there is no finished run here. Name a run or a sweep's folder.")
    return [path.parent for path in found]


def _read(folder: Path) -> Run:
    settings = dict(_flat(RunDirectory.open(folder).settings().model_dump(exclude={"seed"})))
    try:
        figures = json.loads((folder / "evaluation.json").read_text())
        scored = figures.get("test") or figures["train"]
        scores = {
            name: [float(each[key]) for key in OBJECTIVES]
            for name, each in scored["controllers"].items()
        }
        idle_bill = scored["controllers"]["no-battery"]["total_cost"]
        hours = (figures["digest"], scored["hours"], *scored["buildings"], idle_bill)
        return Run(settings, scores, f"{figures['dataset']}: {scored['label']}", hours)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{folder}: its evaluation has no cost, carbon and peak. Name runs of a district "
            "that has prices and carbon intensities."
        ) from error


def _flat(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _short(key: str, keys: list[str]) -> str:
    """Its last part, unless another key ends the same."""
    last = key.rpartition(".")[2]
    return last if sum(other.endswith(f".{last}") for other in keys) == 1 else key


def _plot(points: list[Point]) -> go.Figure:
    kinds = {
        ("on the front", "#0072B2", "circle"): [p for p in points if p.runs and p.on_front],
        ("dominated", "#9aa5b1", "circle-open"): [p for p in points if p.runs and not p.on_front],
        ("baselines", "#D55E00", "diamond"): [p for p in points if not p.runs],
    }
    figure = make_subplots(cols=2, horizontal_spacing=0.1)
    for column in (1, 2):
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
        figure.update_yaxes(title=HEADINGS[OBJECTIVES[column]], col=column)
    figure.update_xaxes(title=HEADINGS[OBJECTIVES[0]])
    return figure.update_layout(template="plotly_white", height=460, margin={"t": 30})
