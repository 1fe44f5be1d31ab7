"""On a GPU, a captured update is the eager one, and a checkpoint carries on from where it was."""

import copy
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import rl_platform
from tiny_runs import Loop, tiny, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
CASES = {
    "dqn": tiny("CartPole-v1", "dqn"),
    "prioritized": tiny("CartPole-v1", "dqn", {"algorithm.replay.kind": "prioritized"}),
    "ppo": tiny("CartPole-v1", "ppo"),
    "continuous ppo": tiny("Pendulum-v1", "ppo"),
    "sac": tiny("Pendulum-v1", "sac"),
    "crossq": tiny("Pendulum-v1", "crossq", {"algorithm.renormalise_after": 30}),
    "maddpg": tiny("Pendulum-v1", "maddpg"),
}


def on_gpu(changes):
    loop = Loop(changes | {"algorithm.learning_rate": 0.001})
    loop.learner = loop.factory.learner(gpu=True)
    return loop


@pytest.mark.parametrize("name", CASES)
def test_a_graph_learns_what_eager_torch_does(name):
    eager = on_gpu(CASES[name] | {"network.compiled": False}).run(300).learner
    captured = on_gpu(CASES[name])
    first = captured.learner.weights().copy()
    captured = captured.run(300).learner
    assert captured.algorithm.updates == eager.algorithm.updates > 10
    assert np.abs(captured.weights() - first).max() > 0.005
    np.testing.assert_allclose(captured.weights(), eager.weights(), atol=2e-4)


@pytest.mark.parametrize("name", ["prioritized", "sac", "crossq"])
def test_a_restored_learner_draws_and_learns_the_same(name):
    loop = on_gpu(CASES[name]).run(300)
    state, fragment = copy.deepcopy(loop.learner.state_dict()), loop.collect()
    _, expected = loop.learner.learn(loop.progress, fragment)
    restored = on_gpu(CASES[name]).learner
    restored.load_state_dict(state)
    np.testing.assert_allclose(restored.learn(loop.progress, fragment)[1], expected, atol=1e-5)


def rlp_without_a_gpu(*words):
    command = [sys.executable, "-c", "from rl_platform.cli import main; main()", *map(str, words)]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=hidden, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["prioritized", "ppo", "crossq"])
def test_a_large_network_takes_the_gpu_and_its_run_goes_on_without_one(name, tmp_path):
    run, large = tmp_path / "run", {"network.hidden": [512, 512], "algorithm.batch": 64}
    train(CASES[name] | large | {"algorithm.learning_rate": 0.001}, run, steps=400, actors=0)
    assert "Learning on a GPU" in (run / "events.log").read_text()
    figures = json.loads(rlp_without_a_gpu("evaluate", run, "--json"))
    assert figures["return_mean"] == pytest.approx(rl_platform.evaluate(run)["return_mean"])
    rlp_without_a_gpu("export", run, tmp_path / "policy.onnx")  # which checks its actions
    rlp_without_a_gpu("resume", run, "--steps", 600)
    assert "Learning on the CPU: no CUDA GPU is free" in (run / "events.log").read_text()
    rl_platform.resume(run, steps=800)
    assert (run / "events.log").read_text().count("Learning on a GPU") == 2
