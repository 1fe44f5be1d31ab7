import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from rl_platform import UserError, load_policy
from rl_platform.core.spaces.images import ImageLayout
from rl_platform.policies.cnn import ImageEncoder
from rl_platform.runs.onnx_export import export_onnx
from tiny_envs import Spot
from tiny_runs import Loop, factory_for, tiny, train

CNN = {"network.kind": "cnn", "algorithm.learning_rate": 0.003}


@pytest.mark.parametrize(
    ("shape", "channels"),
    [
        ((3, 3), 1),
        ((10, 10, 4), 4),
        ((4, 10, 10), 4),
        ((7, 7, 20), 20),
        ((20, 7, 7), 20),
        ((3, 40, 5), 3),
        ((4, 84, 84), 4),
        ((210, 160, 3), 3),
        ((4, 30, 20, 3), 12),
        ((2, 3, 64, 300), 6),
    ],
)
def test_an_image_of_any_size_has_its_channels_found_and_is_shrunk(shape, channels):
    layout = ImageLayout(Box(0, 255, shape, np.uint8))
    encoder = ImageEncoder(layout.images)
    assert encoder.convolutions[0][0].in_channels == channels
    assert 0 < encoder(torch.zeros(2, layout.size)).shape[1] <= 64 * 12 * 12


@pytest.mark.parametrize(
    ("name", "args"),
    [("ppo", {"switch": True}), ("dqn", {"shape": [2, 14, 14], "dtype": "bool"})],
)
def test_images_are_kept_as_bytes_and_learned_from(name, args, tmp_path):
    changes = tiny("Spot", name, CNN | {"env.normalise": True}, **args)
    assert Loop(changes).collect().observation.dtype == np.uint8
    run = train(changes, tmp_path, steps=1500 if name == "ppo" else 300)
    policy, env = load_policy(run), Spot(**args)
    for seed in range(10):
        assert policy.act(env.reset(seed=seed)[0]) == env.answer
    if name == "ppo":
        export_onnx(policy, tmp_path / "a.onnx")  # which checks its actions


@pytest.mark.parametrize("name", ["sac", "crossq"])
def test_soft_actor_critics_take_images_too(name):
    loop = Loop(tiny("AnySpaces", name, CNN, observation="image", action="matrix")).run(100)
    assert np.isfinite(loop.result.metrics["loss"])


def test_a_cnn_needs_an_image():
    with pytest.raises(UserError, match="a cnn needs an image"):
        factory_for(CNN)
