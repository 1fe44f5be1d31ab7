import numpy as np
import pytest
import torch

from rl_platform.config import presets
from tiny_runs import Loop, tiny


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("env", "changes", "args"),
    [
        ("FarFromZero", {}, {}),
        ("Strict", {}, {}),
        ("Dial", {}, {}),
        ("Team", {"network.memory": "gru"}, {"agents": 3, "leaving": True}),
        ("Team", {"network.memory": "gru", "network.agents": "central"}, {"leaving": True}),
        ("Spot", {"network.kind": "cnn"}, {"switch": True}),
    ],
)
def test_the_first_minibatchs_ratio_is_one(env, changes, args, compiled):
    once = {"algorithm.epochs": 1, "algorithm.batch": 1000, "env.normalise": True}
    loop = Loop(tiny(env, "ppo", once | changes | {"network.compiled": compiled}, **args))
    for _ in range(3):
        metrics = loop.run(1).result.metrics
        assert (metrics["approx_kl"], metrics["clip_fraction"]) == pytest.approx((0, 0), abs=1e-6)


def test_a_rare_large_return_keeps_its_size_as_a_target():
    loop = Loop(tiny("Constant", "ppo", {"algorithm.gamma": 0, "collect.fragment": 128}))
    fragment = loop.collect()
    fragment.reward[:] = 0
    fragment.reward[0, 0] = 100
    targets = loop.algorithm.value_scale.undo(loop.algorithm.prepare([fragment]).value_target)
    assert targets[:2, 0].tolist() == pytest.approx([100, 0], abs=1e-3)


def test_explained_variance_is_one_once_the_critic_knows_the_returns():
    loop = Loop(tiny("Counter", "ppo", {"algorithm.gamma": 0, "env.normalise": True}))
    assert loop.run(1).result.metrics["explained_variance"] < 0.5
    assert loop.run(1500).result.metrics["explained_variance"] > 0.95


def test_an_action_that_mixes_a_choice_and_a_box_is_learned():
    policy = Loop(tiny("Dial", "ppo")).run(2500).policy
    actions = policy.act(np.array([0, 1]))
    assert actions["button"].tolist() == [1, 2]
    assert actions["a_dial"][:, 0] == pytest.approx([3, 6], abs=0.7)


def test_choices_are_drawn_as_often_as_their_probabilities_say():
    sampler = Loop(tiny("Strict", "ppo")).run(1).collector.behaviour
    logits = torch.tensor([0.1, 0.2, 0, 0.7]).log().clamp(min=-1e9).numpy() + 5
    action, extras = sampler.propose(np.tile(logits, (20_000, 1, 1)), None)
    assert np.bincount(action.ravel()) / 20_000 == pytest.approx([0.1, 0.2, 0, 0.7], abs=0.01)
    assert extras["log_prob"].ravel() == pytest.approx(logits[action.ravel()] - 5, abs=1e-5)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("continuous", [True, False])
def test_the_entropy_bonus_widens_a_gaussian_only_if_asked_to(continuous, compiled):
    bonus = {"algorithm.entropy_weight": 1.0, "algorithm.continuous_entropy": continuous}
    loop = Loop(tiny("Dial", "ppo", bonus | {"network.compiled": compiled})).run(300)
    assert (loop.algorithm.gaussian.log_deviation.exp() > 0.6) == continuous


@pytest.mark.parametrize("preset", ["ppo", "ppo-images", "ppo-memory", "ppo-cartpole"])
def test_no_preset_pays_for_continuous_noise(preset):
    algorithm = presets.resolve(preset, {"env.id": "Pendulum-v1"}).algorithm
    assert not (algorithm.entropy_weight and algorithm.continuous_entropy)
