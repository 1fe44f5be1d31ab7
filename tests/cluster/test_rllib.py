"""RLlib as a second back end."""

import json
import re

import pytest
from ray.rllib.utils.pre_checks.env import check_multiagent_environments
from ray.tune.registry import ENV_CREATOR, _global_registry

import rl_platform
from city_data import write_district
from cluster_commands import assert_metrics_are_continuous, record, rows
from cluster_fixtures import cluster  # noqa: F401
from rl_platform import UserError
from rl_platform.cluster.rllib.envs import take_ended_episodes
from rl_platform.config import presets
from rl_platform.training import launch
from rl_platform.training.display import Display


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
    assert take_ended_episodes(None)[-1]["length"] == steps > 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"algorithm.id": "PP0"}, "Did you mean 'PPO'?"),
        ({"algorithm.config.gama": 1}, "PPO has no setting 'gama'. Did you mean 'gamma'?"),
        ({"algorithm.config.entropy_coeff": -1.0}, "algorithm.config: RLlib refuses it"),
    ],
)
def test_a_wrong_setting_is_named_before_a_cluster_starts(change, message):
    with pytest.raises(UserError, match=re.escape(message)):
        launch.prepare(presets.resolve("ppo-cartpole", {"algorithm.name": "rllib"} | change))


def test_ppo_trains_a_district_into_a_normal_run_directory(cluster, tmp_path):  # noqa: F811
    run, dataset = tmp_path / "run", write_district(tmp_path / "city", hours=24 * 40)
    config = "{train_batch_size_per_learner: 400, num_epochs: 1, minibatch_size: 200}"
    train = ["rlp", "train", "mappo-citylearn", f"env.dataset={dataset}", "collect.envs=1"]
    train += ["algorithm.name=rllib", f"algorithm.config={config}", "--actors=1", "--steps=800"]
    with cluster.run(*train, "--out", run, folder=tmp_path) as training:
        assert "learned" in training.finish()

    assert record(run)["state"] == "finished"
    assert [row["timesteps_total"] for row in rows(run)] == [400, 800]
    assert {"loss", "episode_return_mean"} <= rows(run)[-1].keys()
    assert_metrics_are_continuous(run)
    assert "return_mean" in json.loads((run / "evaluation.json").read_text())
    with pytest.raises(UserError, match=r"an RLlib run .* can't be resumed, loaded or exported"):
        rl_platform.load_policy(run)
    with pytest.raises(UserError, match="an RLlib run"):
        launch.resume(run, None, None, Display())
