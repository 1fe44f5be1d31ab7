"""The second feature set, and the fluid plan behind it."""

import numpy as np
import pytest

from rail_env import FEATURES, Railways, load_scenario
from rail_env.constraints import NONE_UNDER_WAY
from rail_env.fluid.model import build_model
from rail_env.fluid.prices import Dual
from rail_env.generator import generate_scenario
from rail_env.network import build_network
from rail_scenarios import flow, random_scenario, shuttle, terminals


def first_decision(scenario):
    railway = Railways(scenario, 1, calm=True, feature_set=2)
    railway.reset([0])
    return railway


@pytest.mark.parametrize(
    "scenario",
    [*map(random_scenario, range(4)), load_scenario("single-track"), generate_scenario("tiny", 0)],
)
def test_the_second_set_adds_columns_and_changes_nothing_else(scenario):
    first, second = Railways(scenario, 2), Railways(scenario, 2, feature_set=2)
    first.reset([1, 2])
    second.reset([1, 2])
    draw = np.random.default_rng(0)
    while not first.done.all():
        allowed = first.mask
        assert (second.mask == allowed).all()
        assert (second.reward == first.reward).all()
        assert (second.observation[allowed][:, : len(FEATURES)] == first.observation[allowed]).all()
        assert not second.observation[~allowed].any()
        assert all(each in second.observation_space for each in second.observation)
        actions = (draw.random(allowed.shape) + allowed).argmax(axis=1)
        first.step(actions)
        second.step(actions)


def test_the_gradient_of_the_dual_is_exact():
    network = build_network(load_scenario("single-track"))
    network.lanes["headway_h"] = 4
    dual = Dual(build_model(network, NONE_UNDER_WAY))
    draw = np.random.default_rng(0)
    x, step = 0.02 * draw.random(len(dual.scale)), 1e-6 * draw.standard_normal(len(dual.scale))
    change = dual.evaluate(x + step, 0.2)[0] - dual.evaluate(x - step, 0.2)[0]
    assert change / 2 == pytest.approx(dual.evaluate(x, 0.2)[1] @ step, rel=1e-3)


def test_only_the_terminal_that_limits_the_railway_has_a_price():
    crowded = shuttle(
        horizon_days=10,
        terminals=terminals(mine={"rate_t_per_h": 20}),
        flows=[flow(demand_t=1e5)],
        fleet=[{"capacity_t": 100, "count": 8}],
    )
    railway = first_decision(crowded)
    assert railway.feature("plan_left").item() == pytest.approx(46, abs=3)  # 5 h a load, in 232 h
    for _ in range(20):
        railway.step([0])
    assert railway.feature("mine_price").item() > 0.6  # of a load
    assert railway.feature("port_price").item() < 0.05


def test_the_plan_puts_a_ship_before_a_quota():
    rows = [{"flow": 1, "tonnes": 200, "due_h": 96}, {"flow": 2, "tonnes": 200, "due_h": 24}]
    flows = [flow(product="soy"), flow(product="corn")]
    railway = first_decision(shuttle(horizon_days=4, flows=flows, demand=rows))
    quota, ship = railway.feature("advantage")[0]
    assert ship > quota + 0.2


def test_overshoot_tells_which_train_fits_the_demand():
    flows = [flow(product="soy", demand_t=150), flow(product="corn", demand_t=200)]
    railway = first_decision(shuttle(flows=flows, fleet=[{"capacity_t": 100}, {"capacity_t": 150}]))
    # After 100 t, the last 50 t of soy need another 100 t train. The mean load is 125 t.
    assert railway.feature("overshoot")[0] == pytest.approx([50 / 125, 0], abs=0.02)


def test_an_unknown_set_is_refused():
    with pytest.raises(ValueError, match="feature_set must be one of"):
        Railways(shuttle(), 1, feature_set=3)
