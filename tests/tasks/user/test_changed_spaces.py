"""A saved policy is used only where its observations and actions mean what they did."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, Discrete, flatten

from real_world_envs import Panel
from rl_platform import UserError
from rl_platform.config import presets
from rl_platform.core.spaces import Spaces
from rl_platform.runs.onnx_export import export_onnx
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.preparation import make_factory
from rl_platform.training.warm_start import warm_start
from tiny_envs import Spot
from tiny_runs import Loop, factory_for, tiny


def panel(changes=None, **args):
    return tiny("Constant", "ppo", {"env.id": "real_world_envs:Panel", **(changes or {})}, **args)


def task_for(changes):
    return open_task(presets.resolve("bench-ppo-cartpole", changes))


def saved(changes, path):
    loop = Loop(changes).run(200)
    SavedPolicy(loop.factory.spec, loop.learner.networks(), 200).save(path)
    return path


def started_from(path, changes):
    settings = presets.resolve("bench-ppo-cartpole", changes | {"init_from": str(path)})
    task = open_task(settings)
    return warm_start(make_factory(settings, task), task).networks


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return saved(panel(), tmp_path_factory.mktemp("panel") / "policy")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"keys": ["load", "speed"]}, r"were \['speed', 'load'\] and are now \['load', 'speed'\]"),
        ({"keys": ["speed", "mass"]}, r"are now \['speed', 'mass'\]"),
        ({"high": 100}, r"observation\['speed'\] was Box\(0.0, 1.0.* now Box\(0.0, 100.0"),
        ({"start": 0}, r"action\['gear'\] was Discrete\(3, start=1\) and is now Discrete\(3\)"),
    ],
)
def test_spaces_of_the_same_size_and_another_meaning_are_refused(file, args, message):
    with pytest.raises(UserError, match=message):
        task_for(panel(**args)).adopt(SavedPolicy.load(file).build())
    with pytest.raises(UserError, match=f"init_from: .*{message}"):
        started_from(file, panel(**args))


def test_the_width_of_a_float_means_nothing(file):
    policy = SavedPolicy.load(file).build()
    assert task_for(panel(dtype="float64")).adopt(policy) is policy


def test_evaluation_args_may_change_an_observations_range_but_not_its_keys():
    task_for(panel({"env.evaluation_args": {"high": 2}}))
    with pytest.raises(UserError, match=r"env\.evaluation_args.*keys of the observation"):
        task_for(panel({"env.evaluation_args": {"keys": ["load", "speed"]}}))


def test_agents_are_matched_by_name_unless_they_share_their_weights(tmp_path):
    pair = Spaces((Box(0, 1),) * 2, (Discrete(2),) * 2, names=("north", "south"))
    assert "are now ['south', 'north']" in pair.difference(replace(pair, names=("south", "north")))
    assert started_from(saved(tiny("Team", "ppo"), tmp_path / "two"), tiny("Team", "ppo", agents=3))


def test_a_target_network_starts_as_the_loaded_network(tmp_path):
    file = saved(tiny("Strict", "dqn", {"algorithm.target_every": None}), tmp_path / "policy")
    networks = started_from(file, tiny("Strict", "dqn", {"algorithm.target_every": 50}))
    targets = {name: array for name, array in networks.items() if name.startswith("target.")}
    assert targets
    for name, array in targets.items():
        trained = SavedPolicy.load(file).networks[name.replace("target", "policy.network", 1)]
        assert (array == trained).all()


def test_an_exported_action_has_the_spaces_order_and_the_file_names_it(file, tmp_path):
    policy, (seen, info) = SavedPolicy.load(file).build(), Panel().reset()
    export_onnx(policy, tmp_path / "model")
    model = onnxruntime.InferenceSession(tmp_path / "model")
    names = {k: json.loads(v) for k, v in model.get_modelmeta().custom_metadata_map.items()}
    assert names["action_columns"] == ["throttle", "gear", "brakes[0]", "brakes[1]"]
    assert names["observation_columns"] == {"speed": [0, 1], "load": [1, 2]}
    forbidden = ("gear=1", "gear=2", "brakes[0]=0")
    inputs = {
        "observation": flatten(policy.observation_space, seen)[None],
        "mask": np.array([[name not in forbidden for name in names["mask_columns"]]]),
    }
    expected = np.hstack(list(policy.act(seen, info["action_mask"]).values()))
    assert model.run(None, inputs)[0][0] == pytest.approx(expected, abs=1e-4)


def test_an_exported_sampling_policy_takes_images_in_gymnasiums_order(tmp_path):
    policy = factory_for(tiny("Spot", "ppo", {"network.kind": "cnn"}, switch=True)).policy().eval()
    policy.sampled, env = True, Spot(switch=True)
    seen, packing = env.reset(seed=0)[0], policy.spaces.packing
    flat = flatten(env.observation_space, seen).astype(np.float32)
    assert (flat[packing.flat_order()] == packing.unpack(packing.pack(seen))).all()
    export_onnx(policy, tmp_path / "model")
    model = onnxruntime.InferenceSession(tmp_path / "model")
    assert 0.3 < model.run(None, {"observation": np.tile(flat, (200, 1))})[0].mean() < 0.7
