"""RLlib as a second back end."""

import json

import pytest

import rl_platform
from city_data import write_district
from cluster_commands import assert_metrics_are_continuous, record, rows
from cluster_fixtures import cluster  # noqa: F401
from rl_platform import UserError
from rl_platform.training import launch
from rl_platform.training.display import Display

PLAY = """
import sys, rl_platform
from ray.rllib.utils.pre_checks.env import check_multiagent_environments
from ray.tune.registry import ENV_CREATOR, _global_registry

rl_platform.register_rllib_envs()
city = _global_registry.get(ENV_CREATOR, "citylearn")({"dataset": sys.argv[1]})
check_multiagent_environments(city)
print(city.possible_agents)

rail = _global_registry.get(ENV_CREATOR, "rail")({"scenario": "five-lines"})
seen, _ = rail.reset(seed=0)
steps, over = 0, False
while not over:
    assert seen in rail.observation_space
    seen, _, over, _, _ = rail.step(rail.action_space.sample())
    steps += 1
print(steps)

for key, value in {"algorithm.id": "PP0", "algorithm.config.learning_rat": 1}.items():
    try:
        rl_platform.train("ppo-cartpole", {"algorithm.name": "rllib", key: value})
    except rl_platform.UserError as error:
        print(error)
"""


def test_our_environments_register_and_wrong_settings_are_named(cluster, tmp_path):  # noqa: F811
    dataset = write_district(tmp_path / "city", hours=24 * 40)
    with cluster.run("python", "-c", PLAY, dataset, folder=tmp_path) as script:
        agents, steps, wrong_name, wrong_key = script.finish().splitlines()[-4:]
    assert agents == "['B1', 'B2']"
    assert int(steps) > 10
    assert "Did you mean 'PPO'?" in wrong_name
    assert "PPO has no setting 'learning_rat'" in wrong_key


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
