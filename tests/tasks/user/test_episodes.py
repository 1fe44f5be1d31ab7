"""Scores and learning follow what an environment really does."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rl_platform import UserError
from rl_platform.config import presets
from rl_platform.experience import episodes
from rl_platform.experience.episodes import play
from rl_platform.tasks.baselines import Comparison
from rl_platform.tasks.catalogue import open_task
from tiny_runs import Loop, factory_for, tiny


def case(env, algorithm="ppo", changes=None, **args):
    return tiny(
        "Constant", algorithm, {"env.id": f"real_world_envs:{env}", **(changes or {})}, **args
    )


class Rule:
    """Stands in for a policy."""

    sampled, spaces = False, SimpleNamespace(names=None)

    def __init__(self, choose):
        self.choose = choose

    def seed(self, seed):
        pass

    def joint_step(self, observation, mask, state):
        return self.choose(observation[..., :1]).astype(np.int64), None


BEST, ONES = Rule(lambda seen: seen > 0), Rule(np.ones_like)


def assess(changes, policy=BEST, count=40):
    return open_task(presets.resolve("ppo", changes)).assess(policy, count, 0)


def returns(changes, policy, side_by_side):
    envs = factory_for(changes).validation_envs(side_by_side)
    return [each["return"] for each in play(envs, policy.joint_step, range(6), None)]


def test_a_reward_for_an_agent_that_has_left_counts():
    assert returns(case("Relay"), ONES, 2) == [8] * 6


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("algorithm", ["on-policy", "off-policy"])
def test_it_is_discounted_onto_the_agents_last_action_across_fragments(algorithm, continuous):
    name = "ppo" if algorithm == "on-policy" else "sac" if continuous else "dqn"
    changes = {"algorithm.gamma": 0.9, "collect.fragment": 4}
    loop = Loop(case("Relay", name, changes, length=10, continuous=continuous))
    fragments = [loop.collect() for _ in range(60)]
    assert np.diff([each.position for each in fragments]).tolist() == [4] * 59
    reward, action, valid = (
        np.concatenate([getattr(each, field) for each in fragments[20:]])[:, :, 0]
        for field in ("reward", "action", "valid")
    )
    forwards = action[valid][:, 0] > 0
    assert 0 < forwards.mean() < 1
    assert reward[valid] == pytest.approx(np.where(forwards, 8 * 0.9**9, 1))
    assert not reward[~valid].any()


def test_an_agent_that_has_ended_acts_no_more_even_if_it_stays_listed():
    envs = factory_for(case("Relay", lingering="unpaid")).validation_envs(1)
    assert play(envs, ONES.joint_step, [0], None) == [{"return": 4, "length": 4}]


@pytest.mark.parametrize("lingering", ["needs actions", "paid"])
def test_an_environment_that_treats_an_ended_agent_as_present_is_refused(lingering):
    with pytest.raises(UserError, match=r"keeps \['starter'\] in `agents`"):
        returns(case("Relay", lingering=lingering), ONES, 1)


def global_states():
    numpy = np.random.get_state()
    return numpy[1].tolist(), numpy[2:], random.getstate(), torch.get_rng_state().tolist()


@pytest.mark.parametrize("start", [0, 4])
@pytest.mark.parametrize("source", ["numpy", "random", "torch"])
def test_global_generators_follow_each_episodes_seed_and_are_left_as_they_were(source, start):
    changes = case("GlobalGuess", source=source, start=start)
    tasks = [open_task(presets.resolve("ppo", changes)) for _ in range(2)]
    found, collected = [], []
    for task, side_by_side in zip(tasks, (1, 4), strict=True):
        np.random.normal(), random.random(), torch.rand(1)
        loop, before = Loop(changes), global_states()
        found.append(play(task.validation_envs(side_by_side), BEST.joint_step, range(6), None))
        collected.append([loop.collect().observation.tolist() for _ in range(2)])
        assert global_states() == before
    assert found[0] == found[1]
    assert len({episode["return"] for episode in found[0]}) == 6
    assert collected[0] == collected[1]


def test_an_environment_that_uses_no_global_generator_swaps_none():
    loop = Loop(case("Guess"))
    loop.collect()
    assert loop.collector.envs.steppers is loop.collector.envs.members


@pytest.mark.parametrize("way", ["no super call", "own generator"])
def test_a_generator_that_reset_does_not_seed_is_seeded_for_it(way):
    changes = case("SeedIgnored", way=way)
    assert returns(changes, BEST, 1) == returns(changes, BEST, 3)
    assert assess(changes).figures["unseen"]


def test_an_environment_with_one_episode_is_reported_as_such():
    table, figures = assess(case("SeedIgnored", way="constant"))
    assert (figures["episodes"], figures["return_margin"], figures["unseen"]) == (1, None, False)
    assert table.title.endswith("one episode, the one trained on")
    assert "±" not in str(table)


def test_a_few_episodes_that_come_again_are_not_called_unseen():
    table, figures = assess(case("SeedIgnored", way="three files"))
    assert "unseen" not in table.title
    assert "20 seeds gave 3 distinct" in str(table)
    assert not figures["unseen"]


def test_instances_that_go_through_the_same_episodes_do_not_count_them_again():
    table, figures = assess(case("SeedIgnored", way="in turn"))
    assert "ignores its seed" in str(table)
    scenarios = factory_for(case("Guess")).validation_envs(1)
    first_forty = [each["return"] for each in play(scenarios, BEST.joint_step, range(1, 41), None)]
    assert figures["return_mean"] == pytest.approx(np.mean(first_forty))


@pytest.mark.parametrize("first", [0, 1])
def test_an_environment_that_takes_few_seeds_is_told_which_are_passed(first):
    with pytest.raises(UserError, match=r"KeyError.*from 0 to 2,147,483,647: evaluation"):
        factory_for(case("FewFiles", first=first))


def test_a_long_episode_is_played_to_its_end_unless_a_limit_is_given(monkeypatch):
    monkeypatch.setattr(episodes, "USUAL_LONGEST_EPISODE", 10)
    monkeypatch.setattr(episodes, "LONGEST_EPISODE", 100)
    assert returns(case("Marathon", length=50), ONES, 4) == [-50] * 6
    with pytest.raises(UserError, match=r"env\.max_steps: .* has not ended after 100 steps"):
        assess(case("Marathon"))
    table, figures = assess(case("Marathon", changes={"evaluation.max_steps": 30}))
    assert figures["return_mean"] == 30
    assert "cut off" in str(table)


def test_the_cut_off_that_released_runs_saved_is_no_limit_unless_it_is_given_again(tmp_path):
    saved = tmp_path / "settings.yaml"
    saved.write_text("format_version: 1\npreset: ppo-cartpole\nevaluation: {max_steps: 10000}")
    assert presets.resolve(saved, {}).evaluation_steps is None
    assert presets.resolve(saved, {"evaluation.max_steps": 10_000}).evaluation_steps == 10_000


def test_a_policy_that_is_no_better_than_random_actions_is_told_so():
    assert assess(case("Guess")).verdict is None
    result = assess(case("Guess"), ONES)
    assert result.verdict.startswith("The policy is no better than random actions")
    assert result.verdict == result.figures["verdict"] == result.table.notes[-1]
    assert [row[1] for row in result.table.rows] == ["40", "40"]


def test_a_paired_comparison_sees_a_small_gain_among_very_different_episodes():
    baseline = np.arange(0, 1000, 100)
    comparison = Comparison.paired(baseline + np.tile([1, 2], 5), baseline)
    assert comparison.policy_is_better
    expected = {"return_mean": 450, "gain": 1.5, "gain_margin": 0.377}
    assert comparison.figures() == pytest.approx(expected, abs=1e-3)
