import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from rail_env import RailRouterEnv, Railways
from rail_scenarios import flow, shuttle
from rail_trips import play_trips


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"scenario": "harvest"}, {"calm": True}])
def test_it_passes_gymnasiums_checker(options):
    check_env(gymnasium.make("rail_env:RailRouter-v0", **options).unwrapped)


def test_an_episode_terminates_with_the_results_that_the_batch_gives():
    env = gymnasium.make("rail_env:RailRouter-v0")
    env.reset(seed=3)
    terminated = False
    while not terminated:
        _, _, terminated, truncated, info = env.step(0)
        assert not truncated
    railway = Railways(env.unwrapped.scenario, 1)
    play_trips(railway, seed=3)
    assert info["value_t"] == railway.results()["value_t"][0] > 0


def test_a_masked_action_becomes_the_first_allowed_flow_and_is_flagged():
    env = RailRouterEnv(shuttle(flows=[flow(demand_t=0), flow(demand_t=100), flow()]))
    _, info = env.reset(seed=0)
    assert info["action_mask"].tolist() == [False, True, True]
    *_, info = env.step(0)
    assert info["action_replaced"]
    assert info["action_mask"].tolist() == [False, False, True]
    *_, info = env.step(2)
    assert not info["action_replaced"]


def test_an_action_outside_the_space_is_refused():
    env = RailRouterEnv(shuttle())
    env.reset()
    with pytest.raises(ValueError, match="outside Discrete"):
        env.step(1)
