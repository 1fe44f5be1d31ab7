"""The GPU's replay is plain torch, so a CPU can hold it to the usual one."""

import numpy as np
import pytest
import torch

from rl_platform.experience.device_replay import DeviceReplay
from tiny_runs import Loop, tiny


@pytest.fixture
def replays():
    replay = {"kind": "prioritized", "capacity": 120}
    loop = Loop(tiny("Strict", "dqn", {"algorithm.replay": replay, "algorithm.n_step": 3}))
    usual = loop.learner.replay
    device = DeviceReplay(torch.device("cpu"), usual.settings, usual.envs, 3, 16)
    for fragment in [loop.collect() for _ in range(4)]:
        usual.add(fragment)
        device.add(fragment)
    torch.manual_seed(0)
    return usual, device


def test_it_gives_the_same_steps_and_weights_and_takes_the_same_priorities(replays):
    usual, device = replays
    draw = device.draw(64, None)
    usual._choose = lambda *_: draw.rows.numpy()
    expected = usual.draw(64, None)
    assert set(draw.arrays) == set(expected.arrays)
    for name, array in expected.arrays.items():
        assert draw.arrays[name].numpy() == pytest.approx(array, rel=1e-5), name
    device.update(draw, draw.rows.float())
    usual.update(expected, expected.rows.astype(np.float32))
    assert device.tree.weights.numpy() == pytest.approx(usual.tree.weights, rel=1e-5)
    assert float(device.largest_error) == usual.largest_error


def test_it_draws_by_priority_and_never_an_empty_row(replays):
    usual, device = replays
    counts = np.bincount(device.draw(100_000, None).rows, minlength=usual.capacity)
    assert counts / 100_000 == pytest.approx(usual.tree.weights / usual.tree.total, abs=3e-5)
    assert not counts[usual.tree.weights == 0].any()


def test_a_checkpoint_passes_between_the_two(replays):
    usual, device = replays
    fresh = DeviceReplay(torch.device("cpu"), usual.settings, usual.envs, 3, 16)
    fresh.load_state_dict(usual.state_dict())
    np.testing.assert_equal(fresh.state_dict(), usual.state_dict())
    np.testing.assert_equal(device.state_dict()["columns"], usual.state_dict()["columns"])
