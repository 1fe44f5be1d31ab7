import numpy as np
import pytest

from browser import open_page  # noqa: F401
from rl_platform import UserError
from rl_platform.apps.city.pages.pareto import OBJECTIVES, front_of, undominated

BASELINES = {"no-battery": (1, 1, 1), "self-consumption": (0.7, 0.7, 0.8), "lp": (0.1, 0.1, 0.1)}


def evaluation(*scores, digest="a"):
    controllers = {
        name: dict(zip(OBJECTIVES, each, strict=True)) | {"total_cost": 1}
        for name, each in (BASELINES | {"learned": scores}).items()
    }
    held_out = {"label": "held out", "hours": 9, "buildings": ["B1"], "controllers": controllers}
    return {"dataset": "town", "digest": digest, "test": held_out}


UNFINISHED = {}
SWEEP = {
    "peak=0": [evaluation(0.60, 0.8, 0.9), evaluation(0.64, 0.8, 0.9)],
    "peak=1": [evaluation(0.75, 0.8, 0.7), UNFINISHED],
    "peak=5": [evaluation(0.80, 0.9, 0.7)],
    "peak=9": [UNFINISHED],
}


def test_equal_points_share_the_front():
    scores = np.array([[1, 2], [1, 2], [2, 1], [2, 2], [1, 3]])
    assert undominated(scores).tolist() == [True, True, True, False, False]


def test_seeds_are_pooled_and_baselines_compete_unless_they_know_the_future():
    table = front_of(SWEEP).table()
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


def test_the_page_plots_every_point_against_carbon_and_peak(tmp_path, open_page):  # noqa: F811
    front_of(SWEEP).write(tmp_path / "front.html")
    page = open_page(tmp_path / "front.html")
    assert page.locator(".scatterlayer .point").count() == 2 * 6
    assert "self-consumption" in page.locator("table").inner_text()


@pytest.mark.parametrize(
    ("evaluations", "message"),
    [
        ({"peak=9": [UNFINISHED]}, "None of these runs has finished"),
        (SWEEP | {"elsewhere": [evaluation(1, 1, 1, digest="b")]}, "different data"),
        ({"cartpole": [{"return_mean": 500}]}, "cartpole: its evaluation has no cost"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(evaluations, message):
    with pytest.raises(UserError, match=message):
        front_of(evaluations)
