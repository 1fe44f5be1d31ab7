"""Code with no module of its own, on real actors and inside a user's own Tuner."""

import json

import pytest

from cluster_fixtures import cluster  # noqa: F401

pytestmark = pytest.mark.slow

PREAMBLE = """
import json, sys, time
import gymnasium, numpy as np
import rl_platform

class Level(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 10, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, level):
        self.level = level

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        return np.float32([self.t]), self.level, self.t == 10, False, {"level": self.level}

SMALL = {
    "network": {"hidden": [8], "compiled": False},
    "collect": {"envs": 4, "fragment": 32},
    "evaluation": {"episodes": 2, "validation_episodes": 2},
    "output.metrics_every_s": 0.001,
    "algorithm.epochs": 1,
}
"""
CURRICULUM = """
levels = []

def harder(run, metrics):
    levels.append(metrics["info/level"])
    run.set_env_attr("level", 3)

rl_platform.train(
    "ppo", SMALL, env=lambda: Level(1), callbacks=[harder], actors=1, steps=640, out="run"
)
print(json.dumps(levels))
"""
TUNER = """
from pathlib import Path
from ray import tune
here = Path.cwd()

def trial(config):
    level, out = config["level"], here / str(config["level"])
    rl_platform.train("ppo", SMALL, env=lambda: Level(level), actors=0, steps=1280, out=out)

pruning = tune.schedulers.ASHAScheduler("timesteps_total", max_t=10**6, grace_period=256)
results = tune.Tuner(
    trial,
    param_space={"level": tune.grid_search([5, 1])},
    tune_config=tune.TuneConfig(
        metric="episode_return_mean", mode="max", scheduler=pruning, max_concurrent_trials=1
    ),
    run_config=tune.RunConfig(storage_path=str(here / "tune"), verbose=0),
).fit()
last = [each.metrics for each in results]
print(json.dumps([[each["episode_return_mean"], each["timesteps_total"]] for each in last]))
"""
TRAINABLE = """
from pathlib import Path
import ray
from ray import tune
here = Path.cwd()

class Fragile(Level):
    def step(self, action):
        if ray.is_initialized() and self.t == 0:
            group = ray.get_runtime_context().get_placement_group_id()
            Path("groups").open("a").write(f"{group}\\n")
        return super().step(action)

class Crashing(rl_platform.trainable("ppo", SMALL | {"actors": 1}, steps=512, env=Fragile)):
    def step(self):
        if self.iteration == 1 and self.config["env.args.level"] == 5 and not self._restored:
            raise OSError
        if self.iteration == 1 and self._restored:
            (here / "recovered").touch()
        return super().step()

pbt = tune.schedulers.PopulationBasedTraining(
    "training_iteration",
    perturbation_interval=3,
    custom_explore_fn=lambda config: config | {"env.args.level": 4},
    synch=True,
)
results = tune.Tuner(
    Crashing,
    param_space={"env.args.level": tune.grid_search([5, 1])},
    tune_config=tune.TuneConfig(
        metric="best_validation_return", mode="max", scheduler=pbt, reuse_actors=True
    ),
    run_config=tune.RunConfig(
        storage_path=str(here / "tune"), failure_config=tune.FailureConfig(1), verbose=0
    ),
).fit()
policy = rl_platform.load_policy(results.get_best_result().checkpoint.path)
keys = "best_validation_return", "training_iteration", "iterations_since_restore"
print(json.dumps([[[each.metrics[key] for key in keys] for each in results], int(policy.act([0]))]))
"""


def last_line(cluster, program, folder):  # noqa: F811
    with cluster.run("python", "-c", PREAMBLE + program, folder=folder) as script:
        return json.loads([line for line in script.finish().splitlines() if line[:1] == "["][-1])


def test_a_lambda_and_a_curriculum_reach_the_actors(cluster, tmp_path):  # noqa: F811
    levels = last_line(cluster, CURRICULUM, tmp_path)
    assert (levels[0], levels[-1]) == (1, 3)


def test_a_users_own_scheduler_prunes_a_run(cluster, tmp_path):  # noqa: F811
    (good, good_steps), (poor, poor_steps) = last_line(cluster, TUNER, tmp_path)
    assert (good, poor) == (50, 10)
    assert poor_steps < 640 < 1280 <= good_steps


def test_the_trainable_survives_a_crash_and_is_trained_by_a_users_pbt(cluster, tmp_path):  # noqa: F811
    """Every environment notes its placement group, in a file with a relative path."""
    results, action = last_line(cluster, TRAINABLE, tmp_path)
    assert sorted(results) == [[40, 5, 2], [50, 5, 2]]  # the member's score is its own
    assert action in (0, 1)
    assert (tmp_path / "recovered").exists()
    assert "None" not in (tmp_path / "groups").read_text().split()
