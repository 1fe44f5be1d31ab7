"""Overrides from the release's manual are still called, and still decide what is learned."""

import numpy as np
import pytest
import torch

import rl_platform
from release_hooks import SEVEN
from release_outputs import last_row, rlp

SMALL = {
    "network.hidden": [8],
    "collect": {"envs": 4, "fragment": 8},
    "evaluation": {"episodes": 1, "validation_episodes": 1, "max_steps": 10},
    "algorithm": {"batch": 8, "learning_rate": 0.2, "final_rate_share": 1},
}
REPLAY = {"algorithm.warm_up": 16, "algorithm.samples_per_insert": 4}


def train(preset, custom, out, changes):
    changes = SMALL | changes | {"algorithm.custom": f"release_hooks:{custom}"}
    return rl_platform.train(preset, changes, actors=0, steps=192, out=out).path


@pytest.mark.parametrize(
    ("preset", "custom", "changes"),
    [
        ("dqn-cartpole", "OwnDQN", REPLAY),
        ("sac-pendulum", "OwnSAC", REPLAY),
        ("maddpg-spread", "OwnMADDPG", REPLAY),
        ("ppo-cartpole", "OwnPPO", {}),
    ],
)
def test_an_added_network_learns_is_logged_and_survives_a_resume(preset, custom, changes, tmp_path):
    run = train(preset, custom, tmp_path, changes)
    before = last_row(run)
    assert before["own_weight"] == pytest.approx(SEVEN, abs=1.5)
    assert "own_weight" in (run / "progress.csv").read_text().splitlines()[0].split(",")
    rlp(f"resume {run} --steps {before['timesteps_total'] + 1}")
    after = last_row(run)
    assert after["updates_total"] > before["updates_total"]
    assert after["own_weight"] == pytest.approx(SEVEN, abs=1.5)


def test_an_override_of_goal_sets_what_q_learns(tmp_path):
    changes = REPLAY | {"algorithm.learning_rate": 0.1, "algorithm.samples_per_insert": 8}
    policy = rl_platform.load_policy(
        train("dqn-cartpole", "FixedGoal", tmp_path, changes) / "latest.safetensors"
    )
    q = policy.outputs(policy.features(torch.zeros(1, 1, 4)))
    assert q.numpy() == pytest.approx(np.full((1, 1, 2), SEVEN), abs=1)


def test_an_override_of_descend_replaces_the_loss(tmp_path):
    run = train("ppo-cartpole", "Reinforce", tmp_path, {})
    policy = rl_platform.load_policy(run / "latest.safetensors")
    assert policy.act(np.zeros((3, 4), np.float32)).tolist() == [1, 1, 1]
    assert last_row(run)["loss"] < 0.01
