"""Each algorithm on environments whose values and best actions are known."""

import numpy as np
import pytest
import torch

from rl_platform.algorithms.maddpg import critic_input
from rl_platform.algorithms.ppo import clipped_surrogate
from rl_platform.experience.episodes import play
from rl_platform.policies.heads import SquashedGaussian
from tiny_runs import Loop, tiny

ONE = torch.ones(1, 1, 1)
CRITICS = {
    "dqn": lambda a: a.policy.outputs(ONE).max(),
    "ppo": lambda a: a.value_scale.undo(a.critic(ONE)),
    "sac": lambda a: a.critics(ONE, a.policy(ONE)).min(),
    "crossq": lambda a: a.critics.eval()(ONE, a.policy(ONE)).min(),
    "maddpg": lambda a: a.critic(critic_input(ONE, a.policy(ONE), ONE[0])),
}
QUICK_TARGETS = {
    "dqn": {"target_every": 5},
    "ppo": {},
    "sac": {"target_rate": 0.3, "entropy_weight": 0, "target_entropy": None},
    "crossq": {"entropy_weight": 0, "target_entropy": None, "learning_rate": 0.003},
    "maddpg": {"target_rate": 0.3},
}


def greedy_return(loop):
    episodes = play(loop.factory.validation_envs(10), loop.policy.joint_step, range(30), 100)
    return np.mean([episode["return"] for episode in episodes])


@pytest.mark.parametrize("name", CRITICS)
def test_a_time_limit_is_not_taken_for_an_ending(name):
    changes = {"env.max_steps": 5, "algorithm.gamma": 0.9}
    changes |= {f"algorithm.{key}": value for key, value in QUICK_TARGETS[name].items()}
    loop = Loop(tiny("Constant", name, changes, continuous=name != "dqn")).run(2500)
    slack = 1.5 if name == "crossq" else 0.3  # no target network smooths its value
    assert CRITICS[name](loop.algorithm).item() == pytest.approx(10, abs=slack)  # else under 4.1


@pytest.mark.parametrize("mask_in", ["info", "observation", "method"])
@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_the_best_allowed_action_is_learned(name, mask_in):
    assert greedy_return(Loop(tiny("Strict", name, mask_in=mask_in)).run(2000)) == 4


@pytest.mark.parametrize(
    ("name", "agents", "changes"),
    [
        ("ppo", 2, {"algorithm.central_critic": True}),
        ("ppo", 5, {"algorithm.central_critic": True, "network.agents": "separate"}),
        ("ppo", 3, {"network.agents": "central"}),
        ("maddpg", 3, {"network.agents": "tagged"}),
        ("maddpg", 2, {"network.agents": "separate"}),
        ("sac", 5, {}),
        ("sac", 2, {"network.agents": "central"}),
        ("crossq", 2, {"network.agents": "separate", "algorithm.policy_delay": 1}),
    ],
)
def test_any_number_of_agents_learn_their_parts(name, agents, changes):
    steps = {"ppo": 3000, "crossq": 1400}.get(name, 700)
    assert greedy_return(Loop(tiny("Team", name, changes, agents=agents)).run(steps)) > 4


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_agents_that_leave_early_are_neither_asked_nor_paid(name):
    loop = Loop(tiny("Team", name, agents=3, continuous=False, leaving=True)).run(1000)
    assert greedy_return(loop) == (5 + 4 + 3) / 3


@pytest.mark.parametrize("agents", [2, 3, 5])
@pytest.mark.parametrize("name", ["ppo", "maddpg"])
def test_anothers_observation_moves_the_critic_but_not_the_action(name, agents):
    changes = {"algorithm.central_critic": True} if name == "ppo" else {}
    loop = Loop(tiny("Team", name, changes, agents=agents))
    seen = torch.ones(2, agents, 1)
    seen[1, 1] = -1
    action = loop.policy(seen)
    value = loop.algorithm.critic(seen if name == "ppo" else torch.cat([seen, 0 * seen], -1))
    assert action[0, 0] == action[1, 0]
    assert abs(value[0, 0] - value[1, 0]) > 1e-5


def test_the_clipped_surrogate_worked_by_hand():
    ratio, advantage = torch.tensor([2, 2, 0.5, 0.5]), torch.tensor([1, -1, 1, -1])
    assert clipped_surrogate(ratio, advantage, 0.25).tolist() == [1.25, -2, 0.5, -0.75]


def test_the_squashed_density_is_that_of_torchs_own_distribution():
    outputs, noise = torch.tensor([0.3, -1, -0.5, 0.2]), torch.tensor([0.7, -0.4])
    action, log_p = SquashedGaussian(2).sample(outputs, noise)
    normal = torch.distributions.Normal(outputs[:2], outputs[2:].exp())
    squashed = torch.distributions.TransformedDistribution(
        normal, torch.distributions.TanhTransform()
    )
    assert log_p.item() == pytest.approx(squashed.log_prob(action).sum().item(), abs=1e-4)


@pytest.mark.parametrize(("target", "rises"), [(5, True), (-5, False)])
def test_the_entropy_weight_moves_towards_its_target(target, rises):
    loop = Loop(tiny("Team", "sac", {"algorithm.target_entropy": target})).run(200)
    assert (loop.result.metrics["entropy_weight"] > 0.2) == rises


@pytest.mark.parametrize(
    ("name", "env", "pairs"),
    [
        ("dqn", "Strict", {"target": "policy.network"}),
        ("sac", "Pendulum-v1", {"target": "critics"}),
        ("maddpg", "Pendulum-v1", {"target_critic": "critic", "target_actor": "policy.network"}),
    ],
)
def test_reset_targets_copies_every_online_network(name, env, pairs):
    algorithm = Loop(tiny(env, name)).algorithm
    for online in pairs.values():
        for parameter in algorithm.networks.get_submodule(online).parameters():
            parameter.data.fill_(0.25)
    algorithm.reset_targets()
    assert all((p == 0.25).all() for each in pairs for p in algorithm.networks[each].parameters())
