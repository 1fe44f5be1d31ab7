"""A hook in a user's subclass is called, or the subclass is refused."""

import copy

import pytest
import torch
from ray import cloudpickle

from own_algorithms import TARGET
from rl_platform import UserError
from tiny_runs import Loop, factory_for, tiny

MEMORY = {"network.memory": "gru", "algorithm.sequence": {"length": 4, "burn_in": 2}}


def own(name, env, algorithm, changes=None):
    return tiny(env, algorithm, {"algorithm.custom": f"own_algorithms:{name}", **(changes or {})})


@pytest.mark.parametrize(
    "changes",
    [
        own("FixedDQN", "Strict", "dqn", {"algorithm.loss": "mse"}),
        own("FixedDQN", "Strict", "dqn", {"algorithm.loss": "mse"} | MEMORY),
        own("FixedSAC", "Pendulum-v1", "sac", {"env.normalise": True}),
        own("FixedMADDPG", "Pendulum-v1", "maddpg", {"env.normalise": True}),
    ],
    ids=["dqn", "dqn with memory", "sac", "maddpg"],
)
def test_td_target_decides_what_q_learns_and_update_is_called(changes):
    loop = Loop(changes | {"algorithm.learning_rate": 0.03}).run(300)
    assert loop.result.metrics["q_mean"] == pytest.approx(TARGET, abs=0.2)
    assert loop.result.metrics["own_calls"] == loop.algorithm.updates


def test_a_subclass_that_was_given_memory_reaches_other_processes():
    factory = factory_for(own("FixedDQN", "Strict", "dqn", MEMORY))
    assert cloudpickle.loads(cloudpickle.dumps(factory)).algorithm_class.supports_memory


def test_update_minibatch_replaces_the_loss_and_each_call_is_counted():
    loop = Loop(own("AlwaysRight", "CartPole-v1", "ppo")).run(200)
    assert loop.policy.act([0, 0, 0, 0]) == 1
    assert loop.algorithm.updates == loop.algorithm.calls > 0


def test_the_target_network_follows_an_update_that_does_not_count_itself():
    loop = Loop(own("Uncounted", "Strict", "dqn", {"algorithm.target_every": 1}))
    first = copy.deepcopy(loop.algorithm.target.network[0].weight)
    target = loop.run(100).algorithm.target.network[0].weight
    assert torch.equal(target, loop.policy.network[0].weight)
    assert not torch.equal(target, first)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (own("OldDQN", "Strict", "dqn"), "'goal'.*Rename it to 'td_target'"),
        (own("OldDQN", "Strict", "dqn", MEMORY), "'goal'.*Rename it to 'td_target'"),
        (own("OldPPO", "Strict", "ppo"), "'descend'.*Rename it to 'update_minibatch'"),
        (own("OfCompiled", "Strict", "dqn"), r"Subclass rl_platform\.algorithms\.dqn\.DQN"),
        (own("PPOWithTarget", "Strict", "ppo"), "'td_target', which PPO never calls"),
        (own("CrossQWithTarget", "Team", "crossq"), "CrossQ never calls. Override 'update'"),
        (own("OwnValues", "Strict", "ppo", {"network.memory": "gru"}), "overrides 'values'"),
    ],
)
def test_a_hook_that_would_not_be_called_is_refused(changes, words):
    with pytest.raises(UserError, match=words):
        factory_for(changes)


@pytest.mark.parametrize("name", ["CallsNetwork", "ChangesObservation"])
def test_a_step_without_its_history_is_refused_with_memory(name):
    with pytest.raises(UserError, match="q_values"):
        Loop(own(name, "Strict", "dqn", MEMORY)).run(200)
