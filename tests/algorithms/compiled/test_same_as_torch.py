"""The compiled back end gives the same results as eager torch."""

import numpy as np
import pytest
from torch import nn

from rl_platform.algorithms.compiled import fixed_point, products
from rl_platform.algorithms.compiled.inference import CompiledInference
from rl_platform.algorithms.compiled.tanh import tanh_in_place
from rl_platform.algorithms.explorer import TorchInference
from rl_platform.policies.networks import NetworkFactory
from tiny_runs import Loop, factory_for, tiny

RAIL = {"actors": 0, "collect": {"envs": 8, "fragment": 32}, "env.scenario": "five-lines"}
RAIL_DQN = RAIL | {"algorithm.warm_up": 100, "algorithm.n_step": 5, "algorithm.batch": 64}
RAIL_DQN |= {"algorithm.anchor": None, "network.scorer": "pooled"}
DEEP = {"network.hidden": [16, 8], "env.normalise": True}
CNN = {"network.kind": "cnn", "algorithm.learning_rate": 0.001}
PADDED = DEEP | {"env.id": "padded_envs:Offers", "network.kind": "scorer"}
DISCRETE_BONUS = {"algorithm.entropy_weight": 0.1, "algorithm.continuous_entropy": False}
CROSSQ = DEEP | {"algorithm.replay.kind": "prioritized", "algorithm.policy_delay": 1}
CASES = {
    "dqn": tiny("Strict", "dqn", DEEP | {"algorithm.replay.kind": "prioritized"}),
    "dqn-unmasked": tiny("CartPole-v1", "dqn", {"network.activation": "tanh"}),
    "dqn-classroom": tiny(
        "CartPole-v1",
        "dqn",
        {"algorithm.dueling": False, "algorithm.target_every": None, "algorithm.loss": "mse"},
    ),
    "dqn-single": tiny("Strict", "dqn", {"algorithm.double": False}),
    "dqn-agents": tiny("Team", "dqn", agents=3, continuous=False, leaving=True),
    "dqn-scorer": (RAIL_DQN | DEEP, "apex-rail"),
    "dqn-scorer-no-value": (RAIL_DQN | {"algorithm.dueling": False}, "apex-rail"),
    "dqn-image": tiny("Spot", "dqn", CNN, shape=[2, 9, 12]),
    "ppo": tiny("Strict", "ppo", DEEP | {"algorithm.entropy_weight": 0.1}),
    "ppo-parts": tiny("AnySpaces", "ppo", {"network.activation": "tanh"}, action="multi-discrete"),
    "ppo-agents": tiny("Team", "ppo", agents=3, continuous=False, leaving=True),
    "ppo-scorer": (RAIL, "ppo-rail"),
    "ppo-box": tiny("AnySpaces", "ppo", {"algorithm.entropy_weight": 0.1}, action="matrix"),
    "ppo-mixed": tiny("AnySpaces", "ppo", observation="image", action="dict"),
    "ppo-mixed-bonus": tiny("AnySpaces", "ppo", DISCRETE_BONUS, action="dict"),
    "ppo-padded": tiny("Offers", "ppo", PADDED, padding=9.0),
    "dqn-padded": tiny("Offers", "dqn", PADDED, padding=9.0),
    "ppo-image": tiny("AnySpaces", "ppo", CNN | DEEP, observation="image", action="dict"),
    "ppo-frames": tiny("Spot", "ppo", CNN, shape=[2, 7, 5, 3]),
    "ppo-central": tiny("Team", "ppo", {"network.agents": "central"}, continuous=False),
    "mappo": tiny("Team", "ppo", DEEP | {"algorithm.central_critic": True}, agents=3),
    "sac": tiny(
        "AnySpaces", "sac", DEEP | {"algorithm.replay.kind": "prioritized"}, action="matrix"
    ),
    "sac-wide": tiny("Pendulum-v1", "sac", {"network.hidden": [128, 128], "algorithm.batch": 256}),
    "sac-agents": tiny("Team", "sac", {"network.activation": "tanh"}, agents=3, leaving=True),
    "crossq": tiny("AnySpaces", "crossq", CROSSQ, action="matrix"),
    "crossq-renormalised": tiny(
        "Team", "crossq", CROSSQ | {"algorithm.renormalise_after": 0}, agents=3, leaving=True
    ),
    "maddpg": tiny("Team", "maddpg", DEEP, agents=3, leaving=True),
}


def compiled_and_plain(case):
    """Both kinds of learner, in the same state after some training."""
    changes, *preset = CASES[case] if isinstance(CASES[case], tuple) else [CASES[case]]
    fast, plain = (Loop(changes | {"network.compiled": on}, *preset) for on in (True, False))
    assert type(fast.algorithm).__name__ == f"Compiled{type(plain.algorithm).__name__}"
    plain.learner.load_state_dict(fast.run(500).learner.state_dict())
    return fast, plain


def close(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-3, atol=1e-7 + 1e-4 * np.abs(theirs).max())


def by_parameter(optimiser, moment):
    sizes = [parameter.numel() for parameter in optimiser.parameters]
    return [part.numpy() for part in getattr(optimiser, moment).split(sizes)]


@pytest.mark.parametrize("case", CASES)
def test_an_update_has_the_same_gradient_and_loss(case):
    fast, plain = compiled_and_plain(case)
    fragment, results = fast.collect(), []
    for algorithm in (fast.algorithm, plain.algorithm):
        for optimiser in algorithm.optimisers:
            optimiser.mean.zero_()  # so that it comes to hold a tenth of the gradient
            # Adam would make a whole step of the rounding error in a gradient that should be 0.
            optimiser.square.clamp_(min=1e-8)
        if algorithm.kind == "off-policy":
            results.append(
                algorithm.learn(fast.learner.replay.draw(64, np.random.default_rng(0)).arrays)
            )
        else:
            samples = algorithm.prepare([fragment])
            # As if the policy had moved since, so that some ratios are clipped.
            samples.log_prob.add_(samples.advantage.roll(1).clamp(-0.5, 0.5))
            metrics = algorithm.update_minibatch(samples, np.arange(50))
            results.append((metrics, samples.advantage.numpy()))
    ours, theirs = ({name: float(v) for name, v in metrics.items()} for metrics, _ in results)
    assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-5)
    assert close(results[0][1], results[1][1])
    for pair in zip(fast.algorithm.optimisers, plain.algorithm.optimisers, strict=True):
        for name in ("mean", "square"):
            assert all(map(close, *(by_parameter(optimiser, name) for optimiser in pair)))
    assert np.median(np.abs(fast.learner.weights() - plain.learner.weights())) < 1e-6


def test_rounded_products_keep_the_gradient_and_leave_acting_exact(monkeypatch):
    monkeypatch.setattr(fixed_point, "IS_FASTER", True)
    monkeypatch.setattr(products, "has_one_thread", lambda: True)
    fast, plain = compiled_and_plain("sac-wide")
    arrays = fast.learner.replay.draw(256, np.random.default_rng(0)).arrays
    with fixed_point.rounded_products():
        for each in (fast, plain):
            each.algorithm.learn(arrays)
    for ours, theirs in zip(fast.algorithm.optimisers, plain.algorithm.optimisers, strict=True):
        assert 1e-6 < (ours.gradient - theirs.gradient).norm() / theirs.gradient.norm() < 0.01
    acted = CompiledInference(fast.policy)(arrays["observation"], None)[0]
    expected = TorchInference(fast.policy)(arrays["observation"], None)[0]
    assert acted == pytest.approx(expected, abs=3e-6)


@pytest.mark.parametrize("case", CASES)
def test_inference_gives_the_same_outputs(case):
    fast, _ = compiled_and_plain(case)
    inputs = fast.collector.envs.observation, fast.collector.tracker.mask()
    expected = TorchInference(fast.policy)(*inputs)[0]
    assert CompiledInference(fast.policy)(*inputs)[0] == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_tanh_is_exact_to_six_places_and_keeps_a_nan():
    x = np.concatenate([np.linspace(-20, 20, 10_001), [np.inf, np.nan]]).astype(np.float32)
    expected = np.tanh(x.astype(float))
    tanh_in_place(x)
    assert x == pytest.approx(expected, abs=1e-6, nan_ok=True)


class LeakyUnit(nn.ReLU):
    def forward(self, x):
        return nn.functional.leaky_relu(x)


@pytest.mark.parametrize("layer", [lambda: nn.LayerNorm(16), nn.GELU, nn.Dropout, LeakyUnit])
@pytest.mark.parametrize("name", ["dqn", "ppo"])
@pytest.mark.parametrize("replaces", [True, False])
def test_a_layer_that_it_does_not_know_takes_the_plain_path(layer, name, replaces, monkeypatch):
    usual = NetworkFactory.layers

    def layers(*args, **kwargs):
        return [*usual(*args, **kwargs)[: 2 - replaces], layer()]

    monkeypatch.setattr(NetworkFactory, "layers", layers)
    loop = Loop(tiny("Strict", name))
    assert type(loop.algorithm).__name__ == name.upper()
    assert type(loop.collector.behaviour.infer) is TorchInference


@pytest.mark.parametrize(
    "changes",
    [
        tiny("Spot", "ppo", CNN, switch=True),
        tiny("Spot", "ppo", CNN, shape=[14, 14]),
        tiny("Spot", "ppo", CNN | {"algorithm.central_critic": True}),
        tiny("Spot", "ppo", CNN | {"network.memory": "gru"}),
    ],
)
def test_images_that_it_does_not_suit_take_the_plain_path(changes):
    assert type(factory_for(changes).algorithm(range(4))).__name__ == "PPO"


def test_a_users_network_takes_the_plain_path():
    factory = factory_for(tiny("Strict", "dqn", {"network.custom": "tiny_networks:small_network"}))
    assert type(factory.algorithm(range(4))).__name__ == "DQN"
