import json

import pytest

from city_data import COMFORT, PHASE_1, at_random, district, edit_schema, public, write_district
from citylearn_env import BASELINES, DistrictSettings, load_dataset, measure, play
from citylearn_env.controllers import foresight, rules
from rl_platform.tasks.city.comparison import compare


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(foresight, "cache_folder", lambda: tmp_path)


def test_self_consumption_has_its_known_score_on_phase_1():
    figures = measure(play(public(PHASE_1), DistrictSettings(), rules.self_consumption, "train"))
    assert figures["cost_total"] == pytest.approx(0.683, abs=5e-4)
    assert figures["daily_peak_average"] == pytest.approx(0.821, abs=5e-4)


def test_training_and_held_out_scores_are_labelled_and_ranked():
    dataset, settings = district(hours=200), DistrictSettings(held_out_weeks=[2])
    table, figures = compare(dataset, settings, {"mine": at_random, "lp": rules.no_battery})
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures
    assert (figures["train"]["hours"], figures["test"]["hours"]) == (168, 32)
    for split, label in (("train", "training data"), ("test", "held out")):
        controllers = figures[split]["controllers"]
        assert set(controllers) == {*BASELINES, "mine", "lp (learned)"}
        assert controllers["mine"] == measure(play(dataset, settings, at_random, split))
        costs = [figures[split]["bound"], *controllers.values()]
        assert costs == sorted(costs, key=lambda each: each["total_cost"])
        assert ["mine", label, f"{controllers['mine']['cost_total']:.3f}"] in [
            row[:3] for row in table.rows
        ]
    assert "Comfort is not applicable" in str(table)


def test_comfort_is_compared_where_there_is_some():
    pytest.importorskip("citylearn")
    table, figures = compare(public(COMFORT), DistrictSettings(score_hours=24), {"mine": at_random})
    comfort = {
        name: each["comfort_score"] for name, each in figures["train"]["controllers"].items()
    }
    assert comfort["mine"] < comfort["no-battery"] == comfort["lp"]
    assert table.columns[-1] == "comfort"


def test_a_rule_that_cannot_run_is_left_out_with_the_reason(tmp_path):
    folder = edit_schema(write_district(tmp_path), "observations/solar_generation/active", False)
    table, figures = compare(load_dataset(folder), DistrictSettings(), {})
    assert set(BASELINES) - set(figures["train"]["controllers"]) == {"self-consumption"}
    assert "self-consumption needs the observations" in str(table)


@pytest.mark.parametrize(
    ("file", "note"), [("pricing", "has no prices"), ("carbon_intensity", "has no carbon")]
)
def test_a_score_with_no_data_behind_it_is_explained(tmp_path, file, note):
    folder = write_district(tmp_path)
    dataset = load_dataset(folder)
    assert note not in str(compare(dataset, DistrictSettings(), {})[0])
    for building in dataset.buildings:
        edit_schema(folder, f"buildings/{building.name}/{file}", None)
    assert note in str(compare(load_dataset(folder), DistrictSettings(), {})[0])
