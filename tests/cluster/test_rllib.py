"""RLlib as a second back end."""

import json
import re

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from ray.rllib.utils.pre_checks.env import check_multiagent_environments
from ray.tune.registry import ENV_CREATOR, _global_registry

import rl_platform
from city_data import write_district
from cluster_commands import assert_metrics_are_continuous, record, rows
from cluster_fixtures import cluster  # noqa: F401
from rl_platform import UserError
from rl_platform.cluster.rllib.envs import take_experience
from rl_platform.cluster.rllib.modules import Actor
from rl_platform.config import presets
from rl_platform.config.learning import NetworkSettings
from rl_platform.core.spaces import Spaces
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.training.resolution import prepare


def registered(name: str, **env_config):
    rl_platform.register_rllib_envs()
    return _global_registry.get(ENV_CREATOR, name)(env_config)


def test_citylearn_registers_with_an_agent_for_each_building(tmp_path):
    city = registered("citylearn", dataset=str(write_district(tmp_path / "city", hours=24 * 40)))
    check_multiagent_environments(city)
    assert city.possible_agents == ["B1", "B2"]


def test_rail_registers_and_takes_any_action_to_the_months_end():
    rail = registered("rail", scenario="five-lines")
    rail.action_space.seed(0)
    seen, _ = rail.reset(seed=0)
    steps, over = 0, False
    while not over:
        assert seen in rail.observation_space
        seen, _, over, _, _ = rail.step(rail.action_space.sample())
        steps += 1
    assert take_experience(None)[0][-1]["length"] == steps > 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"algorithm.id": "PP0"}, "Did you mean 'PPO'?"),
        ({"algorithm.config.gama": 1}, "PPO has no setting 'gama'. Did you mean 'gamma'?"),
        ({"algorithm.config.entropy_coeff": -1.0}, "algorithm.config: RLlib refuses it"),
        ({"algorithm.config.num_env_runners": 2}, "would be ignored. Set 'actors' instead"),
        ({"collect.fragment": 5}, "collect.fragment: RLlib would ignore it"),
        ({"schedule.name": "merge"}, "schedule: RLlib would ignore it"),
        ({"network.memory": "gru"}, "network.memory: this algorithm has none"),
        ({"algorithm.id": "SAC"}, "RLlib's SAC needs actions in a bounded Box"),
    ],
)
def test_a_wrong_setting_is_named_before_a_cluster_starts(change, message):
    with pytest.raises(UserError, match=re.escape(message)):
        prepare(presets.resolve("ppo-cartpole", {"algorithm.name": "rllib"} | change))


def test_rllib_runs_are_validated_saved_and_resumed_like_any_other(cluster, tmp_path):  # noqa: F811
    dataset = write_district(tmp_path / "city", hours=24 * 40)
    with cluster.run("python", "-m", "rllib_runs", dataset, folder=tmp_path) as training:
        training.finish()

    district = tmp_path / "district"
    assert record(district)["state"] == "finished"
    assert [row["timesteps_total"] for row in rows(district)] == [100, 200]
    assert {"loss", "best_validation_return"} <= rows(district)[-1].keys()
    assert_metrics_are_continuous(district)
    latest = SavedPolicy.load(district / "latest.safetensors")
    assert latest.networks["policy.features.normaliser.count"] >= 200

    for name in ("PPO", "DQN"):  # their environment raises on a forbidden action
        stored = json.loads((tmp_path / name / "evaluation.json").read_text())
        assert rl_platform.evaluate(tmp_path / name) == stored
        assert rl_platform.load_policy(tmp_path / name).act([1, 0, 0, 0], [1, 0, 0, 0]) == 0


def test_an_image_beside_numbers_is_read_as_our_own_policy_reads_it():
    seen = Dict(image=Box(0, 255, (12, 12, 3), np.uint8), speed=Box(-1, 1, (2,)), seed=0)
    spaces = Spaces((seen,), (Discrete(3),), has_images=True)
    network = NetworkSettings(kind="cnn")
    policy = Policy(PolicySpec(spaces=spaces, network=network, head="categorical")).eval()
    packed = torch.from_numpy(spaces.packing.pack(seen.sample()))
    row = torch.cat([packed.float(), torch.zeros(1)])
    ours = policy.outputs(policy.features(packed[None, None]))[0]
    torch.testing.assert_close(Actor(policy)(row[None]), ours)
