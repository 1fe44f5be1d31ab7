import pickle
import subprocess
import sys
from contextlib import suppress

import numpy as np
import onnxruntime
import pytest
import torch

from rl_platform import UserError, load_policy
from rl_platform.runs import files
from rl_platform.runs.onnx_export import export_onnx
from rl_platform.runs.policy_file import SavedPolicy
from tiny_networks import small_network
from tiny_runs import Loop, tiny, train

FAR = np.array([[997], [1000], [1003]], np.float32)


@pytest.fixture(scope="module")
def far_run(tmp_path_factory):
    changes = tiny("FarFromZero", "sac", {"env.normalise": True})
    return train(changes, tmp_path_factory.mktemp("far"), steps=1500)


def exported(policy, folder, **inputs):
    export_onnx(policy, folder / "policy.onnx")
    return onnxruntime.InferenceSession(folder / "policy.onnx").run(None, inputs)[0]


def test_loaded_and_exported_policies_take_raw_input_and_act_in_range(far_run, tmp_path):
    policy = load_policy(far_run)
    assert policy.act(FAR)[:, 0] == pytest.approx([12, 15, 18], abs=0.7)
    assert policy.act(FAR[0]) == pytest.approx(policy.act(FAR)[0])
    assert 10 <= policy.act([1e9])[0] <= 20
    assert exported(policy, tmp_path, observation=FAR) == pytest.approx(policy.act(FAR), abs=1e-3)


def test_a_masked_policy_needs_its_mask_and_the_exported_one_keeps_to_it(tmp_path):
    policy = load_policy(train(tiny("Strict", "dqn"), tmp_path / "run"))
    for nothing in (None, [0, 0, 0, 0]):
        with pytest.raises(UserError, match="needs a mask"):
            policy.act([1, 1, 0, 0], nothing)
    mask = np.eye(4, dtype=bool)
    actions = exported(policy, tmp_path, observation=np.ones((4, 4), np.float32), mask=mask)
    assert actions.tolist() == [0, 1, 2, 3]


def test_without_ray_a_saved_policy_gives_the_trainers_greedy_actions(tmp_path):
    loop = Loop(tiny("CartPole-v1", "dqn", {"env.normalise": True})).run(500)
    SavedPolicy(loop.factory.spec, loop.learner.networks(), 500).save(tmp_path / "policy")
    seen = loop.collect().observation.reshape(-1, 1, 4)
    program = f"""
import sys
sys.modules["ray"] = None
import rl_platform
print(rl_platform.load_policy({str(tmp_path / "policy")!r}).act({seen[:, 0].tolist()}).tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.strip() == str(loop.policy.joint_action(seen).ravel().tolist())


def test_several_agents_act_by_name(tmp_path):
    policy = load_policy(train(tiny("Team", "ppo", continuous=False), tmp_path, steps=1000))
    assert policy.act({"agent 0": [1], "agent 1": [-1]}) == {"agent 0": 1, "agent 1": 0}
    for wrong in ({"agent 9": [1]}, {"agent 0": [1, 1]}):
        with pytest.raises(UserError):
            policy.act(wrong)


@pytest.mark.parametrize("action", ["whole", "multi-discrete"])
def test_exported_actions_are_whole_and_start_where_their_space_does(action, tmp_path):
    policy = Loop(tiny("AnySpaces", "ppo", action=action)).run(200).policy
    seen = np.random.default_rng(0).uniform(-2, 3, (5, 2, 3)).astype(np.float32)
    assert (exported(policy, tmp_path, observation=seen) == policy.act(seen)).all()


def test_a_custom_network_comes_from_the_caller_and_never_from_the_file(tmp_path):
    changes = tiny("Strict", "ppo", {"network.custom": "tiny_networks:small_network"})
    run = train(changes, tmp_path, steps=2000)
    with pytest.raises(UserError, match="network="):
        load_policy(run)
    assert load_policy(run, small_network).act([0, 1, 0, 1], mask=[0, 1, 0, 1]) == 3


@pytest.mark.parametrize(
    ("observation", "message"), [([1, 2], r"shape \(1,\), not \(2,\)"), ([np.nan], "NaN")]
)
def test_a_wrong_observation_is_named(far_run, observation, message):
    with pytest.raises(UserError, match=message):
        load_policy(far_run).act(observation)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-9], lambda b: b[:-40] + bytes(40), lambda b: b"", lambda b: pickle.dumps(print)],
)
def test_a_damaged_file_is_named(far_run, tmp_path, damage):
    (tmp_path / "file").write_bytes(damage((far_run.path / "policy.safetensors").read_bytes()))
    with pytest.raises(UserError, match="not a policy file, or a damaged one"):
        load_policy(tmp_path / "file")


def test_no_damaged_byte_of_a_saved_file_goes_unnoticed(tmp_path):
    path = tmp_path / "file"
    tree = {"weights": np.arange(1, 7, dtype=np.float32).reshape(2, 3), "steps": 12, "rate": 0.1}
    tree |= {"empty": np.zeros((0, 2), bool), "scalar": np.array(3)}
    files.save_tree(path, "checkpoint", tree)
    sound = path.read_bytes()
    np.testing.assert_equal(files.load_tree(path, "checkpoint"), tree)
    for place in range(len(sound)):
        for byte in (0, sound[place] ^ 1):
            path.write_bytes(sound[:place] + bytes([byte]) + sound[place + 1 :])
            with suppress(UserError):
                np.testing.assert_equal(files.load_tree(path, "checkpoint"), tree)


def test_a_file_from_a_later_release_asks_for_an_upgrade(far_run, tmp_path, monkeypatch):
    saved = SavedPolicy.load(far_run.path)
    with monkeypatch.context() as later:
        later.setattr(files, "TREE_VERSION", 99)
        saved.save(tmp_path / "file")
    with pytest.raises(UserError, match=r"version is 99.*Upgrade"):
        load_policy(tmp_path / "file")


@pytest.mark.parametrize("name", ["dqn", "ppo", "sac", "crossq", "maddpg"])
def test_a_restored_learner_goes_on_exactly_as_the_saved_one(name, tmp_path):
    changes = {"env.normalise": True} | (
        {} if name == "ppo" else {"algorithm.replay.kind": "prioritized"}
    )
    saved, restored = (
        Loop(tiny("Team", name, changes, continuous=name != "dqn")) for _ in range(2)
    )
    files.save_tree(tmp_path / "state", "checkpoint", saved.run(300).learner.state_dict())
    restored.learner.load_state_dict(files.load_tree(tmp_path / "state", "checkpoint"))
    fragment = saved.collect()
    results = [each.learner.learn(saved.progress, fragment)[0] for each in (saved, restored)]
    assert results[0].updates == results[1].updates > 0
    torch.testing.assert_close(
        saved.learner.networks(), restored.learner.networks(), rtol=0, atol=0
    )
