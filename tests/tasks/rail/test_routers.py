"""The rules give the reference figures of the model."""

import numpy as np
import platformdirs
import pytest

import rl_platform
from rail_env import load_scenario
from rail_scenarios import flow, shuttle
from rl_platform.apps.rail.planning.plan import make_plan
from rl_platform.tasks.rail.comparison import compare
from rl_platform.tasks.rail.episodes import finished_months, monthly_results
from rl_platform.tasks.rail.routers import tuned
from rl_platform.tasks.rail.routers.registry import RULES

OPERATED_AND_DELIVERED_KT = {
    "five-lines": ([78, 60, 54, 30, 78], [78, 54, 48, 24, 78]),
    "corridor": (
        [114, 96, 84, 108, 144, 174, 138, 72, 90, 96],
        [108, 90, 78, 102, 138, 168, 132, 66, 84, 84],
    ),
    "harvest": (
        [72, 60, 72, 84, 72, 84, 79.2, 105.6, 80.4],
        [64.8, 60, 60, 72, 67.2, 84, 79.2, 92.4, 80.4],
    ),
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path)
    return tmp_path


def values_t(scenario, rule, episodes, seed=0):
    return monthly_results(scenario, RULES[rule](scenario), episodes, seed)["value_t"]


@pytest.mark.parametrize("name", OPERATED_AND_DELIVERED_KT)
def test_dedicated_gives_the_exact_figures_in_a_calm_month(name):
    scenario = load_scenario(name)
    (railway,) = finished_months(scenario, RULES["dedicated"](scenario), 1, 0, calm=True)
    by_flow = {key: (tonnes[0] / 1000).tolist() for key, tonnes in railway.flow_results().items()}
    assert (by_flow["operated_t"], by_flow["delivered_t"]) == OPERATED_AND_DELIVERED_KT[name]


@pytest.mark.parametrize(
    ("name", "rule", "reference_kt"),
    [
        ("corridor", "random", 915),
        ("corridor", "most-behind", 936),
        ("corridor", "earliest", 974),
        ("corridor", "least-idle", 1064),
        ("corridor", "lp-guided", 1135),
        ("corridor", "tuned", 1150),
        ("harvest", "random", 711),
        ("harvest", "most-behind", 777),
        ("harvest", "earliest", 690),
        ("harvest", "least-idle", 802),
        ("harvest", "lp-guided", 816),
        ("harvest", "tuned", 847),
    ],
)
def test_a_rule_comes_within_one_percent_of_its_reference(name, rule, reference_kt):
    value_kt = values_t(load_scenario(name), rule, 500).mean() / 1000
    assert value_kt == pytest.approx(reference_kt, rel=0.01)


@pytest.mark.parametrize("rule", ["most-behind", "earliest", "least-idle", "lp-guided"])
def test_equal_scores_go_to_the_lowest_flow(rule):
    scenario = shuttle(flows=[flow(demand_t=0), flow(demand_t=100), flow(demand_t=100)])
    assert [trip["flow"] for trip in make_plan(scenario, RULES[rule](scenario), 0, True)] == [2, 3]


def test_a_month_of_random_choices_depends_only_on_its_seed():
    scenario = load_scenario("five-lines")
    across_batches = values_t(scenario, "random", 260)[250:]
    np.testing.assert_equal(across_batches, values_t(scenario, "random", 10, seed=250))
    assert np.ptp(across_batches) > 0


def test_tuned_is_fitted_once_for_each_scenario_unless_its_cache_is_damaged(cache, monkeypatch):
    fitted = []
    fit_weights = tuned.fit_weights
    monkeypatch.setattr(tuned, "fit_weights", lambda each: fitted.append(each) or fit_weights(each))
    first, second = shuttle(), shuttle(flows=[flow(), flow(priority=3)])
    assert values_t(first, "tuned", 1) == values_t(first, "tuned", 1) == 200
    next(cache.glob("rail/*")).write_text("damaged")
    assert values_t(first, "tuned", 1) == 200
    assert values_t(second, "tuned", 1) == 600
    assert fitted == [first, first, second]


def test_a_long_horizon_is_fitted_on_its_first_days(monkeypatch):
    monkeypatch.setattr(tuned, "_WORK_BUDGET", 60_000)
    fitted = []
    monkeypatch.setattr(tuned, "fit_weights", lambda each: fitted.append(each) or np.zeros(11))
    ships = [{"flow": 2, "tonnes": 600, "from_h": 0, "due_h": 24 * 60}]
    flows = [flow(demand_t=1e6), flow()]
    RULES["tuned"](shuttle(horizon_days=300, flows=flows, demand=ships))
    assert [(each.horizon_days, each.flow_demand_t) for each in fitted] == [(30, [1e5, 300])]


def test_a_router_that_cannot_be_fitted_is_never_called_tuned(monkeypatch):
    monkeypatch.setattr(tuned, "_WORK_BUDGET", 100)
    scenario = shuttle(name="endless")
    assert rl_platform.dispatch(scenario, episodes=1)["router"] == "general"
    assert "tuned" not in compare(scenario, {}, 1)[1]["routers"]
