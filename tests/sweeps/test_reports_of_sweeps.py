"""A sweep's report agrees with its ranking."""

import json
import shutil

import pytest

import rl_platform
from browser import open_page  # noqa: F401
from cluster_commands import CHECKOUT
from rl_platform.config.sweep import trial_name
from rl_platform.reports.ranking import ranking_table
from rl_platform.reports.report import write_report
from rl_platform.reports.results import Study
from rl_platform.reports.sweep_charts import BEST, ranking_chart, scores_by_setting
from rl_platform.runs.sweep_record import SweepRecord

RATE = "algorithm.learning_rate"


@pytest.mark.parametrize(("mode", "first", "last"), [("max", 2, 1), ("min", 1, 2)])
def test_the_best_run_and_the_order_follow_the_sweeps_own_metric(mode, first, last, tmp_path):
    sweep = shutil.copytree(CHECKOUT / "tests/formats/sweeps/pbt", tmp_path / "sweep")
    record = json.loads((sweep / "sweep.json").read_text())
    record["sweep"] |= {"metric": "entropy", "mode": mode}
    record["points"] = record["points"][:2]
    for number in (1, 2):  # by validation, the first is the better
        record["outcomes"][f"point00{number}-trial1"]["score"] = number
    (sweep / "sweep.json").write_text(json.dumps(record))

    runs = rl_platform.load_results(sweep).runs["run"].tolist()
    assert runs == [str(sweep / f"point00{number}-trial1") for number in (first, last)]
    write_report(Study.read([str(sweep)]), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert f"The best run on this task: point00{first}-trial1" in page
    assert "Points by entropy, best first" in page


@pytest.fixture
def record():
    """Two seeds at each of three points. The last point was pruned."""
    space = {RATE: {"low": 0.001, "high": 1, "log": True}, "network.hidden": [[8], [8, 8]]}
    sweep = {"preset": "ppo", "search": "random", "points": 3, "seeds": 2, "space": space}
    points = [{RATE: rate, "network.hidden": [8]} for rate in (0.1, 0.01, 0.5)]
    scores = {0: (1, 3), 1: (10, 12), 2: (50, 52)}
    outcomes = {
        trial_name(point, seed): {"state": "pruned" if point == 2 else "finished", "score": score}
        for point, both in scores.items()
        for seed, score in enumerate(both)
    }
    return SweepRecord(sweep=sweep, base={}, points=points, outcomes=outcomes)


def test_the_ranking_is_drawn_with_students_intervals_and_pruned_points_last(record):
    figure = ranking_chart(record)
    drawn = {trace.name: (*trace.y, *trace.x) for trace in figure.data}
    assert drawn == {
        "pruned": ("point003", 51),
        "finished": ("point001", 2),
        BEST: ("point002", 11),
    }
    assert figure.data[0].error_x.array == pytest.approx([12.706], abs=1e-3)
    assert figure.layout.yaxis.categoryarray == ("point003", "point001", "point002")


def test_each_trials_score_stands_against_each_setting(record):
    rate, hidden = scores_by_setting(record)
    assert (rate.layout.xaxis.type, hidden.layout.xaxis.categoryarray) == ("log", ("[8]", "[8, 8]"))
    assert {trace.name: (trace.x, trace.y) for trace in rate.data} == {
        "pruned": ((0.5, 0.5), (50, 52)),
        "finished": ((0.1, 0.1), (1, 3)),
        BEST: ((0.01, 0.01), (10, 12)),
    }


def test_with_one_seed_the_interval_is_that_of_the_unseen_episodes():
    outcome = {"state": "finished", "score": 9, "evaluation": 8, "evaluation_margin": 1.5}
    outcomes = {"point001-trial1": outcome}
    record = SweepRecord(sweep={"preset": "ppo"}, base={}, points=[{}], outcomes=outcomes)
    assert ranking_table(record).rows == [["point001", "9", "8 ± 1.5", "1 finished"]]


def test_the_page_draws_every_trial_and_marks_where_the_pruned_one_ended(tmp_path, open_page):  # noqa: F811
    study = Study.read([str(CHECKOUT / "tests/formats/sweeps/optuna")])
    write_report(study, tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    traces = page.locator("#section-3 .figure").last.evaluate(
        "figure => figure.data.map(({x, y, ...rest}) => rest)"
    )
    ends = {each["name"]: each for each in traces if each["mode"] == "markers"}
    assert {name for each in ends.values() for name in each["text"]} == {
        run.directory.name for run in study.runs
    }
    assert (ends["pruned"]["text"], ends["pruned"]["marker"]["symbol"]) == (
        ["point001-trial2"],
        "x",
    )
