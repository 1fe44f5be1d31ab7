"""Users' own controllers."""

import pytest

from city_data import BATTERY, district, write_district
from city_policies import task_and_policy
from citylearn_env.data import columns
from rl_platform import UserError
from rl_platform.apps.city.simulation import simulate

CONTROLLERS = """
def cover(seen):
    surplus = seen["solar_generation"] - seen["non_shiftable_load"]
    return surplus / seen["capacity_kwh"] if seen["capacity_kwh"] else 0

class FirstStepOnly:
    steps = 0
    def __call__(self, seen):
        self.steps += 1
        return 0.5 * (self.steps == 1)

calls = []
def note(seen):
    calls.append(seen)
    return 0

def misspelt(seen): return seen["load"]
def silent(seen): pass
def undefined(seen): return float("nan")
def broken(seen): return 1 / 0
"""
TOWN = district(hours=600, batteries=(BATTERY, None))


@pytest.fixture(autouse=True)
def _own_module(tmp_path, monkeypatch):
    (tmp_path / "own_controllers.py").write_text(CONTROLLERS)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize("delay", ["false", "true"])
def test_a_function_is_scored_like_the_baseline_that_it_copies(delay):
    overrides = [f"delay={delay}", "held_out_weeks=[2]"]
    ours = simulate(TOWN, "own_controllers:cover", overrides)[1]
    rule = simulate(TOWN, "self-consumption", overrides)[1]
    for split in ("train", "test"):
        assert ours[split]["total_cost"] == pytest.approx(rule[split]["total_cost"])


def test_a_class_starts_afresh_for_each_building_and_period():
    figures = simulate(
        district(hours=600), "own_controllers:FirstStepOnly", ["held_out_weeks=[2]"]
    )[1]
    one_charge = -figures["saving"]
    assert one_charge == pytest.approx(2 * 0.5 * 6.4 * 0.2)
    assert -figures["train"]["saving"] == pytest.approx(2 * one_charge)


def test_a_function_meets_the_steps_in_the_order_of_time():
    from own_controllers import calls

    simulate(TOWN, "own_controllers:note", ["held_out_weeks=[1,3]"])
    held_out = [seen[columns.LOAD] for seen in calls[-4 * 168 :] if seen["building"] == "B1"]
    load = TOWN.buildings[0].series[columns.LOAD]
    assert held_out == pytest.approx([*load[:168], *load[336:504]])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("misspelt", "misspelt, at B1, step 0: there is no observation 'load'. There are: month"),
        ("silent", "it returned None. Return one number"),
        ("undefined", "it returned nan"),
        ("broken", r"ZeroDivisionError: .*own_controllers.py, line 20"),
        ("absent", "--controller: can't import 'own_controllers:absent'"),
    ],
)
def test_a_faulty_controller_is_explained(name, message):
    with pytest.raises(UserError, match=message):
        simulate(TOWN, f"own_controllers:{name}")


def test_a_runs_comparison_includes_the_users_baselines(tmp_path):
    names = ["own_controllers:cover", "own_controllers:broken"]
    task, policy = task_and_policy(write_district(tmp_path / "town"), {"env.baselines": names})
    table, figures = task.assess(policy, 1, 0)
    costs = {name: each["total_cost"] for name, each in figures["train"]["controllers"].items()}
    assert costs["own_controllers:cover"] == pytest.approx(costs["self-consumption"])
    rule = figures["train"]["controllers"]["own_controllers:cover"]["return"]
    gain = {"return_mean": rule, "gain": figures["return_mean"] - rule, "gain_margin": None}
    assert figures["baselines"]["own_controllers:cover"] == pytest.approx(gain)
    assert "own_controllers:broken, at B1" in str(table)
