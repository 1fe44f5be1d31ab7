import json

import numpy as np
import pytest

from browser import open_page  # noqa: F401
from rl_platform import UserError, presets
from rl_platform.runs.directory import RunDirectory
from rl_platform.tasks.city.pareto import OBJECTIVES, front_of, undominated

BASELINES = {"no-battery": (1, 1, 1), "self-consumption": (0.7, 0.7, 0.8), "lp": (0.1, 0.1, 0.1)}


def write_run(folder, scores, seed=0, digest="a", **weights):
    settings = presets.resolve("mappo-citylearn", {"env.district.reward": weights, "seed": seed})
    RunDirectory.create(folder, "run").begin(settings, {}, {})
    controllers = {
        name: dict(zip(OBJECTIVES, each, strict=True)) | {"total_cost": 1}
        for name, each in (BASELINES | {"learned": scores}).items()
    }
    held_out = {"label": "held out", "hours": 9, "buildings": ["B1"], "controllers": controllers}
    figures = {"dataset": "town", "digest": digest, "test": held_out}
    (folder / "evaluation.json").write_text(json.dumps(figures))


@pytest.fixture
def sweep(tmp_path):
    write_run(tmp_path / "a", (0.60, 0.8, 0.9), peak=0)
    write_run(tmp_path / "b", (0.64, 0.8, 0.9), peak=0, seed=1)
    write_run(tmp_path / "c", (0.75, 0.8, 0.7), peak=1)
    write_run(tmp_path / "d", (0.80, 0.9, 0.7), peak=5)
    return tmp_path


def test_equal_points_share_the_front():
    scores = np.array([[1, 2], [1, 2], [2, 1], [2, 2], [1, 3]])
    assert undominated(scores).tolist() == [True, True, True, False, False]


def test_seeds_are_pooled_and_baselines_compete_unless_they_know_the_future(sweep):
    table = front_of([sweep]).table()
    assert table.title == "town: held out"
    assert [(row[0], row[1], row[-1]) for row in table.rows] == [
        ("lp", "", ""),
        ("peak=0", "2", "yes"),
        ("self-consumption", "", "yes"),
        ("peak=1", "1", "yes"),
        ("peak=5", "1", ""),
        ("no-battery", "", ""),
    ]
    assert table.rows[1][2] == "0.620 ± 0.254"


def test_the_page_plots_every_point_against_carbon_and_peak(sweep, open_page):  # noqa: F811
    front_of([sweep]).write(sweep / "front.html")
    page = open_page(sweep / "front.html")
    assert page.locator(".scatterlayer .point").count() == 2 * 6
    assert "self-consumption" in page.locator("table").inner_text()


def test_runs_that_cannot_be_compared_are_refused(sweep):
    with pytest.raises(UserError, match="no finished run here"):
        front_of([sweep / "nothing"])
    write_run(sweep / "e", (1, 1, 1), digest="b")
    with pytest.raises(UserError, match="different data"):
        front_of([sweep])
    (sweep / "e" / "evaluation.json").write_text('{"return_mean": 500}')
    with pytest.raises(UserError, match="e: its evaluation has no cost, carbon and peak"):
        front_of([sweep])
