import numpy as np
import onnxruntime
import pytest
import torch

from rl_platform import UserError, load_policy
from rl_platform.policies.gru import GRU, History
from rl_platform.runs.onnx_export import export_onnx
from tiny_runs import Loop, factory_for, tiny, train

MEMORY = {"network.memory": "gru", "algorithm.gamma": 0.9}
SEQUENCES = {"algorithm.sequence": {"length": 4, "burn_in": 2}, "algorithm.target_every": 10}


@pytest.fixture(scope="module", params=["ppo", "dqn"])
def run(request, tmp_path_factory):
    changes = MEMORY | (SEQUENCES if request.param == "dqn" else {})
    steps = 700 if request.param == "dqn" else 1500
    return train(tiny("Recall", request.param, changes), tmp_path_factory.mktemp("run"), steps)


def test_what_was_seen_is_recalled_in_evaluation_and_by_the_loaded_policy(run):
    assert run.evaluation["return_mean"] == 1
    policy, state = load_policy(run), None
    for seen in ([[-1], [1]], [[0], [0]], [[0], [0]]):
        action, state = policy.step(np.float32(seen), state)
    assert action.tolist() == [0, 1]
    with pytest.raises(UserError, match=r"policy\.step"):
        policy.act([0])
    with pytest.raises(UserError, match="state must have shape"):
        policy.step([0], state)


@pytest.mark.parametrize("run", ["ppo"], indirect=True)
def test_the_exported_model_takes_and_gives_its_state(run, tmp_path):
    export_onnx(load_policy(run), tmp_path / "a.onnx")
    model, state = onnxruntime.InferenceSession(tmp_path / "a.onnx"), np.zeros((2, 16), np.float32)
    for seen in ([[-1], [1]], [[0], [0]], [[0], [0]]):
        action, state = model.run(None, {"observation": np.float32(seen), "state": state})
    assert action.tolist() == [0, 1]


def test_the_core_is_torchs_own_gru():
    ours, theirs = GRU(torch.nn.Linear, 4), torch.nn.GRU(4, 4)
    theirs.weight_ih_l0, theirs.bias_ih_l0 = ours.from_input.weight, ours.from_input.bias
    theirs.weight_hh_l0, theirs.bias_hh_l0 = ours.from_state.weight, ours.from_state.bias
    x, carried = torch.randn(5, 3, 4), torch.ones(5, 3, 1, dtype=bool)
    states = ours.unroll(x.view(15, 1, 4), History(torch.zeros(5, 3, 1, 4), carried))
    assert torch.allclose(states.view(5, 3, 4), theirs(x)[0], atol=1e-6)


def test_the_state_carries_across_fragments_and_resets_with_each_episode():
    loop = Loop(tiny("Counter", "ppo", MEMORY | {"collect.fragment": 2}))
    for _ in range(10):
        fragment = loop.collect()
        is_first = fragment.observation[..., 1] == 0
        assert (~fragment.extras["state"].any(axis=-1) == is_first).all()


@pytest.mark.parametrize("capacity", [20, 1000])
def test_a_replayed_sequence_is_consecutive_and_reaches_the_states_that_were_stored(capacity):
    changes = MEMORY | SEQUENCES | {"algorithm.n_step": 2, "algorithm.replay.capacity": capacity}
    loop = Loop(tiny("Counter", "dqn", changes))
    for _ in range(5):
        loop.learner.replay.add(loop.collect())
    arrays = loop.learner.replay.draw(400, np.random.default_rng(0)).arrays
    valid, network = arrays["valid"][:, 0], loop.policy.network
    now, then = (arrays["observation"][arrays[key][valid], 0] for key in ("now", "then"))
    assert (now[:, 0] == then[:, 0]).all()
    assert set(then[:, 1] - now[:, 1]) == {1, 2}
    state, carried = torch.tensor(arrays["state"]), torch.tensor(arrays["carried"])
    encoded = network.encoder(torch.tensor(arrays["observation"]))
    after = network.core.unroll(encoded, History(state, carried)).view(state.shape)
    assert carried[1:].float().mean() > 0.5
    assert torch.allclose(after[:-1][carried[1:]], state[1:][carried[1:]], atol=1e-5)


def test_mappo_learns_with_memory():
    changes = MEMORY | {"algorithm.central_critic": True, "network.agents": "separate"}
    loop = Loop(tiny("Team", "ppo", changes, agents=3, continuous=False, leaving=True)).run(1000)
    assert np.mean([episode["return"] for episode in loop.episodes[-20:]]) > 3


@pytest.mark.parametrize(
    ("changes", "preset"), [(tiny("Pendulum-v1", "sac"), "sac-pendulum"), ({}, "ppo-rail")]
)
def test_memory_is_refused_where_it_would_be_ignored(changes, preset):
    with pytest.raises(UserError, match=r"network\.memory"):
        factory_for(changes | MEMORY, preset)
