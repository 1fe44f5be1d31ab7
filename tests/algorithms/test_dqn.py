import numpy as np
import pytest
import torch

from rl_platform.algorithms.dqn import epsilon, q_target
from rl_platform.config.learning import EpsilonSettings
from rl_platform.core.progress import Progress
from rl_platform.policies.heads import QValues
from tiny_runs import Loop, tiny


@pytest.mark.parametrize("chooser", [[1.0, 100], [-5.0, 7]], ids=["plain", "double"])
def test_the_target_ignores_forbidden_actions(chooser):
    head, mask = QValues(2, dueling=False), torch.tensor([True, False])
    q_t, chooser = head(torch.tensor([1.0, 100]), mask), head(torch.tensor(chooser), mask)
    assert q_target(torch.tensor(0.0), torch.tensor(0.9), q_t, chooser) == pytest.approx(0.9)


def test_double_q_chooses_with_one_network_and_values_with_the_other():
    q_t, chooser = torch.tensor([1.0, 100]), torch.tensor([2.0, 1])
    assert q_target(torch.tensor(3.0), torch.tensor(0.5), q_t, chooser) == 3.5


def test_dueling_centres_on_the_allowed_actions():
    q = QValues(3, dueling=True)(torch.tensor([1.0, 3, 100, 10]), torch.tensor([True, True, False]))
    assert q[:2].tolist() == [9, 11]


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("rate", [0, 1])
def test_no_forbidden_action_is_taken_and_an_empty_last_mask_is_harmless(rate, compiled):
    changes = {"algorithm.epsilon": {"start": rate, "end": rate}, "network.compiled": compiled}
    assert np.isfinite(Loop(tiny("Strict", "dqn", changes)).run(400).result.metrics["loss"])


@pytest.mark.parametrize(("per", "expected"), [("episode", 0.25), ("step", 0.1)])
def test_epsilon_decays_by_episodes_or_steps_to_its_floor(per, expected):
    settings = EpsilonSettings(start=1, decay=0.5, end=0.1, per=per)
    assert epsilon(settings, Progress(steps=50, episodes=2)) == expected


def test_the_ladder_spans_all_the_runs_environments_not_each_actors():
    ladder = {"algorithm.epsilon": {"start": 0.5, "end": 0.5, "ladder": 3}, "actors": 2}
    loop = Loop(tiny("Strict", "dqn", ladder))
    rates = []
    for group in loop.factory.env_groups:
        collector = loop.factory.collector(group, (0, 0))
        collector.collect(loop.learner.weights(), Progress())
        rates += collector.behaviour.rates.tolist()
    assert rates == pytest.approx([1 / 2, 1 / 4, 1 / 8, 1 / 16])


def test_the_target_network_lags_and_then_catches_up():
    loop = Loop(tiny("Strict", "dqn", {"algorithm.target_every": 3})).run(100)
    online, target = loop.policy.network[0].weight, loop.algorithm.target.network[0].weight
    for _ in range(6):
        loop.algorithm.learn(loop.learner.replay.draw(32, loop.algorithm.rng).arrays)
        assert torch.equal(online, target) == (loop.algorithm.updates % 3 == 0)


@pytest.mark.parametrize(("envs", "fragment"), [(1, 1), (4, 16), (32, 8)])
def test_samples_per_insert_holds_however_steps_arrive(envs, fragment):
    loop = Loop(tiny("Strict", "dqn", {"collect": {"envs": envs, "fragment": fragment}})).run(500)
    assert loop.algorithm.updates == (loop.progress.steps - 50) * 8 // 32
