import platformdirs
import pytest

from rail_env import FEATURES
from rail_scenarios import flow, shuttle
from rl_platform.tasks.rail.comparison import compare
from rl_platform.tasks.rail.routers.base import Learned
from rl_platform.tasks.rail.routers.registry import RULES

# Two trips are delivered, and the second flow is worth three times the first.
SCENARIO = shuttle(flows=[flow(), flow(priority=3)], disturbances={"transit_spread": 0.1})


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path)


@Learned
def first_flow(observation, mask):
    assert mask.any(axis=1).all()
    return mask.argmax(axis=1)


@Learned
def highest_priority(observation, mask):
    return observation[..., FEATURES.index("priority")].argmax(axis=1)


def test_a_calm_comparison_has_no_spread():
    scenario = shuttle(disturbances={"transit_spread": 0.9})
    margins = [
        compare(scenario, {}, 20, calm=calm)[1]["routers"]["earliest"]["margins"]["value_t"]
        for calm in (True, False)
    ]
    assert margins[0] == 0 < margins[1]


def test_a_rule_that_wins_is_called_a_rule():
    table, figures = compare(SCENARIO, {"mine": first_flow}, episodes=20)
    assert set(figures["routers"]) == {*RULES, "mine"}
    assert figures["routers"]["mine"]["value_t"] == 200
    assert figures["bound_t"] == pytest.approx(720)
    assert "'mine' is behind" in str(table)
    assert f"the rule '{figures['winner']}' is ahead" in str(table)


def test_a_tie_has_no_clear_winner():
    table, figures = compare(SCENARIO, {"mine": highest_priority}, episodes=20)
    assert (figures["lead_t"], figures["decisive"]) == (0, False)
    assert "No clear winner" in str(table)


def test_a_run_named_like_a_rule_does_not_replace_it():
    _, figures = compare(SCENARIO, {"tuned": first_flow}, episodes=2)
    assert figures["routers"]["tuned"]["value_t"] == 600
    assert figures["routers"]["tuned (learned)"]["value_t"] == 200
