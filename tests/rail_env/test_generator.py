import pytest

from rail_env import Railways
from rail_env.generator import KINDS, generate_scenario
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.routers.registry import RULES


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_fixes_the_scenario_and_seeds_differ_in_size(kind):
    scenarios = [
        generate_scenario(kind, seed)
        for seed in range(40 if kind in ("corridor", "harvest") else 12)
    ]
    assert scenarios[3] == generate_scenario(kind, 3)
    assert len({len(each.flows) for each in scenarios}) > (2 if kind == "tiny" else 4)


@pytest.mark.parametrize("kind", ["corridor", "harvest", "single-track"])
@pytest.mark.parametrize("seed", range(5))
def test_routing_matters(kind, seed):
    scenario = generate_scenario(kind, seed)
    careless_t, careful_t = (
        monthly_results(scenario, RULES[rule](scenario), 20, 0)["value_t"].mean()
        for rule in ("random", "lp-guided")
    )
    assert 1.04 * careless_t < careful_t < 0.99 * Railways(scenario, 1).bound_t
