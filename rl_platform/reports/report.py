"""The report: one page for a run, several runs or a sweep."""

from pathlib import Path
from typing import cast

from rl_platform.reports.bottleneck import Bottleneck, bottleneck
from rl_platform.reports.charts import AXES, learning_curves, time_spent
from rl_platform.reports.listing import baseline_in
from rl_platform.reports.pages import Block, Tile, Tiles, write_page
from rl_platform.reports.paper_table import summary_table
from rl_platform.reports.ranking import ranking_table
from rl_platform.reports.results import Run, Study, shown
from rl_platform.reports.sweep_charts import ranking_chart, scores_by_setting, trial_curves
from rl_platform.reports.tables import Table, score_text
from rl_platform.reports.task_summary import TaskSummary
from rl_platform.runs.rows import Row
from rl_platform.runs.sweep_record import SweepRecord

MOST_TASKS = 6  # whose comparisons and pictures are shown
CURVES_NOTE = (
    "Solid lines are training episodes, with exploration. Dotted lines are the policy's latest "
    "validation. Over several seeds a line is their mean, and a band spans their range."
)
SCORES_NOTE = "Each mark is a trial. A pruned one has the score at which it was stopped."
PBT_NOTE = "Each mark is a member, at the values that it ended with."
TRIALS_NOTE = "A line ends in a cross where its trial was pruned. Point at it for the trial's name."
TIME_NOTE = (
    "The actors' time is summed over them. The learner is waiting while its next fragment is "
    "still being collected, or the driver is busy. Transfer lasts from then until it has come."
)


def write_report(study: Study, path: Path, standing: str = "") -> None:
    """`standing` says how far a run has come, where it has no result yet."""
    sweeps = [*{id(run.sweep): run.sweep for run in study.runs}.values()]
    sweep = sweeps[0] if len(sweeps) == 1 else None  # if all the runs are its trials
    alone = len(study.runs) == 1 and not sweep
    sections: dict[str, list[Block]] = {"Result": [*map(ranking_table, filter(None, sweeps))]}
    if not alone:
        overview = ranking_chart(sweep) if sweep else summary_table(study.summary())
        sections["Result"].append(overview)
    pictures: dict[str, list[Block]] = {}
    rules: list[tuple[str, float]] = []
    for name, run in _best_of_each_task(study):
        if summary := TaskSummary.load(run.directory.path):
            whose = [] if alone else [f"The best run on this task: {run.directory.name}, {name}."]
            own = summary.comparison, summary.gains, summary.departures
            sections["Result"] += [*whose, *filter(None, own)]
            rules += filter(None, [summary.rule])
            for title, picture in summary.pictures.items():
                pictures.setdefault(title, []).extend([*whose, picture])
    if not sections["Result"]:
        sections["Result"] = _so_far(study.runs[0], standing)
    if alone and not rules:
        rules += filter(None, [baseline_in(study.runs[0].directory.record())])
    if sweep:
        sections |= _sweep_sections(sweep, study)
    else:
        curves = (learning_curves(study.groups, x, rules) for x in AXES)
        sections["Learning"] = [CURVES_NOTE, *curves]
        sections["Where the time went"] = [TIME_NOTE, time_spent(study.groups)]
    if alone and (limit := _bottleneck_of(study.runs[0])):
        sections["Where the time went"].insert(0, f"Lately its speed was {limit}.")
    sections |= pictures
    sections["Settings"] = _settings(study)
    sections["Runs"] = [_runs_table(study)]
    title = f"A sweep of {sweep.sweep.preset}" if sweep else f"{len(study.runs)} runs"
    write_page(path, next(iter(study.groups)) if alone else title, sections)


def _sweep_sections(record: SweepRecord, study: Study) -> dict[str, list[Block]]:
    columns = dict.fromkeys([record.sweep.metric, "episode_return_mean"])
    sections: dict[str, list[Block]] = {}
    if record.sweep.space:
        note = PBT_NOTE if record.sweep.pbt else SCORES_NOTE
        sections["Score against each setting"] = [note, *scores_by_setting(record)]
    curves = (trial_curves(record, study.runs, column) for column in columns)
    return sections | {"Every trial": [TRIALS_NOTE, *curves]}


def _so_far(run: Run, standing: str) -> list[Block]:
    record, tiles = run.directory.record(), []
    if isinstance(best := record.get("best_score"), float):
        tiles.append(Tile(score_text(best), "the best policy so far, in validation"))
    if baseline := baseline_in(record):
        tiles.append(Tile(score_text(baseline[1]), f"the best baseline, {baseline[0]}"))
    return [standing or f"There is no final evaluation, as the run is {run.state}.", Tiles(tiles)]


def _bottleneck_of(run: Run) -> Bottleneck | None:
    times = run.curves.filter(regex="^time_").fillna(0)
    return bottleneck(cast(list[Row], times.to_dict("records")), run.settings)


def _best_of_each_task(study: Study) -> list[tuple[str, Run]]:
    """The best run on each task, by sweep rank and then validation score, never by evaluation."""
    best: dict[str, tuple[tuple[int, float], str, Run]] = {}
    for name, runs in study.groups.items():
        for run in (run for run in runs if run.evaluation):
            task = shown([run.source, run.inputs])
            score = -run.rank, run.directory.record().get("best_score") or 0
            if task not in best or score > best[task][0]:
                best[task] = score, name, run
    return [(name, run) for _, name, run in best.values()][:MOST_TASKS]


def _settings(study: Study) -> list[Block]:
    firsts = {name: runs[0].settings for name, runs in study.groups.items()}
    rows = [
        [name, *(shown(settings.get(key, "")) for key in study.differing)]
        for name, settings in firsts.items()
    ]
    differing = [Table("Those that differ", ["setting", *study.differing], rows)]
    shared = [
        [key, shown(value)]
        for key, value in study.runs[0].settings.items()
        if all(run.settings.get(key, "") == value for run in study.runs)
    ]
    title = "Those that all share" if len(study.runs) > 1 else ""
    return [*differing[: len(firsts) > 1], Table(title, ["key", "value"], shared)]


def _runs_table(study: Study) -> Table:
    def row(name: str, run: Run) -> list[str]:
        last = run.curves.iloc[-1] if len(run.curves) else {}
        figures = (last.get(key, 0) for key in ("timesteps_total", "time_total_s", "restarts"))
        score = f"{run.evaluation['return_mean']:,.2f}" if run.evaluation else ""
        head = [run.directory.name, name, str(run.settings["seed"]), run.state]
        return [*head, *(f"{figure:,.0f}" for figure in figures), score]

    columns = ["run", "setting", "seed", "state", "steps", "seconds", "restarts", "return"]
    rows = [row(name, run) for name, runs in study.groups.items() for run in runs]
    return Table("", columns, rows)
