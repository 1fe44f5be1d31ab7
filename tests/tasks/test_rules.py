"""A user's rules play the same episodes as the policy, and the result names the winner."""

import gymnasium
import numpy as np
import pytest

import rl_platform
import ruled_envs
from rl_platform import UserError
from rl_platform.config import presets
from rl_platform.core.intervals import Estimate
from rl_platform.reports.tables import Table
from rl_platform.tasks.base import Assessment
from rl_platform.tasks.baselines import Comparison
from rl_platform.tasks.catalogue import open_task
from tiny_runs import factory_for

RIGHT, TIMID = "ruled_envs:right", "ruled_envs:timid"


def task_with(env, rule, **args):
    env = {"id": f"ruled_envs:{env}", "args": args, "baselines": [f"ruled_envs:{rule}"]}
    return open_task(presets.resolve("ppo", {"env": env}))


def by_hand(env, rule, seed):
    observation, info = env.reset(seed=seed)
    total, is_over = 0, False
    while not is_over:
        action = rule(observation, *([info["action_mask"]] if "action_mask" in info else []))
        observation, reward, is_over, _, info = env.step(action)
        total += reward
    return total


def test_a_run_that_loses_to_a_rule_says_so_everywhere(tmp_path, capsys):
    changes = {"env.id": "ruled_envs:Guess", "env.baselines": [TIMID, RIGHT]}
    changes |= {"collect.fragment": 4, "evaluation": {"episodes": 20, "validation_episodes": 4}}
    figures = rl_platform.train("ppo", changes, steps=64, out=tmp_path).evaluation
    right = figures["baselines"][RIGHT]
    expected = np.mean([by_hand(ruled_envs.Guess(), ruled_envs.right, seed) for seed in range(20)])
    assert right["return_mean"] == pytest.approx(expected)
    assert right["gain"] == pytest.approx(figures["return_mean"] - expected)
    assert right["gain_margin"] < 1 < figures["return_margin"]  # the luck cancels
    assert figures["winner"] == RIGHT
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert last_line.startswith(f"Gain over the rule '{RIGHT}': -")
    assert last_line.endswith("Winner: the rule.")
    assert "Winner: the rule." in (tmp_path / "report.html").read_text()
    assert rl_platform.evaluate(tmp_path)["baselines"] == figures["baselines"]


@pytest.mark.parametrize(
    ("gain", "winner", "words"),
    [
        (2, "learned", "Winner: the policy."),
        (0.5, None, "No clear winner."),
        (-2, "b", "the rule."),
    ],
)
def test_the_winner_is_decided_against_the_best_rule(gain, winner, words):
    rules = {
        "a": Comparison(Estimate(0, 1), Estimate(gain + 9, 1)),
        "b": Comparison(Estimate(9, 1), Estimate(gain, 1)),
    }
    assessment = Assessment(Table("", [], []), {}).with_baselines(rules)
    assert assessment.figures["winner"] == winner
    assert assessment.conclusions[-1].endswith(words)


@pytest.mark.parametrize(
    ("env", "rule", "args"),
    [
        ("Guess", "first_allowed", {"masked": True}),
        ("GuessTwice", "timid_twice", {}),
        ("GuessAndAim", "timid_both", {}),
    ],
)
def test_a_rule_scores_what_it_does_in_the_bare_environment(env, rule, args):
    bare, function = getattr(ruled_envs, env)(**args), getattr(ruled_envs, rule)
    returns = task_with(env, rule, **args).returns_of(f"ruled_envs:{rule}", 3, 5)
    assert returns == pytest.approx([by_hand(bare, function, seed) for seed in (5, 6, 7)], abs=1e-5)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("too_high", r"returned 3\. Return one of Discrete\(3\)"),
        ("next_number", "the action mask forbids"),
        ("broken", r"raised KeyError: 'stock' \(.*ruled_envs.py, line"),
        ("absent", "can't import"),
    ],
)
def test_a_faulty_rule_is_refused_before_training(rule, message):
    with pytest.raises(UserError, match=f"env.baselines: .*{message}"):
        task_with("Guess", rule, masked=True)


def test_a_rail_rule_sees_what_the_gymnasium_environment_shows():
    name = "ruled_envs:rail_rule"
    changes = {"env": {"scenario": "five-lines", "baselines": [name], "warm_start": "none"}}
    factory = factory_for(changes, "es-rail")
    figures = open_task(factory.settings).assess(factory.policy(), 2, 0).figures
    env = gymnasium.make("rail_env:RailRouter-v0", scenario="five-lines", shaping=False)
    values = []
    for seed in (0, 1):
        (observation, info), is_over = env.reset(seed=seed), False
        while not is_over:
            action = ruled_envs.rail_rule(observation, info["action_mask"])
            observation, _, is_over, _, info = env.step(action)
        values.append(info["value_t"])
    rule = figures["baselines"][name]
    assert rule["return_mean"] == pytest.approx(np.mean(values))
    assert rule["gain"] == pytest.approx(figures["return_mean"] - np.mean(values))
    assert name in figures["routers"]
