import pytest
import torch

from rl_platform import UserError, load_policy
from rl_platform.algorithms.lagrangian import Multiplier
from rl_platform.workers.validator import Limit
from tiny_runs import Loop, factory_for, tiny, train


def constrained(env, limit, changes=None, **args):
    settings = tiny(env, "ppo", changes, **args)
    settings["env"]["id"] = f"city_policies:{env}"
    settings["algorithm"] |= {"cost_limit": limit, "gamma": 0.0, "batch": 64, "epochs": 2}
    return settings


def late_mean(loop, name):
    episodes = loop.episodes[-len(loop.episodes) // 4 :]
    return sum(each[name] for each in episodes) / sum(each["length"] for each in episodes)


@pytest.mark.parametrize("pay", [0.01, 100])
def test_it_spends_the_limit_and_no_more_whatever_the_rewards_units(pay):
    loop = Loop(constrained("Throttle", 0.16, pay=pay)).run(8000)
    assert late_mean(loop, "constraint_cost") == pytest.approx(0.16, abs=0.03)
    assert late_mean(loop, "return") / pay > 0.33  # the best is 0.4


def test_a_limit_out_of_reach_costs_nothing():
    loop = Loop(constrained("Throttle", 2)).run(2000)
    assert loop.result.metrics["multiplier"] == 0
    assert late_mean(loop, "return") > 0.9


def test_only_the_agent_that_runs_up_a_cost_holds_back():
    loop = Loop(constrained("TollRoad", 0.1)).run(2000)
    assert late_mean(loop, "constraint_cost") <= 0.1
    assert loop.policy.act({"free": 0, "tolled": 1}) == {"free": 1, "tolled": 0}


def test_the_policy_that_is_kept_is_within_the_limit_though_others_earned_more(tmp_path):
    changes = {"env.cost": "wear", "algorithm.multiplier_rate": 0.05}
    run = train(constrained("Throttle", 0.16, changes, key="wear"), tmp_path, steps=12_000)
    speed = load_policy(run).act([1.0])[0]
    assert run.evaluation["cost_per_step"] == pytest.approx(speed**2)
    assert 0.05 < speed**2 <= 0.16
    untrained = factory_for(constrained("Throttle", 0.16))  # at half speed
    verdict = untrained.validator().validate(untrained.learner().networks(), [False], None, Limit())
    assert verdict.candidate.score.mean > run.evaluation["return_mean"]
    assert not verdict.is_new_best


def test_an_environment_that_reports_no_cost_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"env.cost: .* no number as info\['cost'\]"):
        train(constrained("Throttle", 0.1, key="wear"), tmp_path)


@pytest.mark.parametrize("offset", [0, 100])
def test_a_small_steady_excess_soon_prices_the_cost_above_its_reward(offset):
    """Reward and cost are both a throttle, so it only backs off once the price passes 1."""
    multiplier, throttle = Multiplier(offset + 0.9, rate=0.1), torch.linspace(0.86, 1, 100)
    prices = [multiplier.update(throttle, offset + throttle) for _ in range(10)]
    assert prices[-1] > 1
