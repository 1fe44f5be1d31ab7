"""Untrained district policies with minds of their own, and constrained toy environments."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv

import rl_platform
from citylearn_env import Districts
from rl_platform.config import presets
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.preparation import make_factory
from tiny_runs import Loop

SMALL_RUN = {
    "collect": {"envs": 4, "fragment": 8},
    "evaluation.validation_episodes": 2,
    "env.district.window_hours": 12,
    "algorithm.batch": 16,
}


def task_and_policy(dataset, changes=None, preset="mappo-citylearn", **cooperation):
    """Random weights, large enough that every input moves the action."""
    changes = {"env.dataset": str(dataset), "env.cooperation": cooperation, **(changes or {})}
    settings = presets.resolve(preset, {"network.activation": "tanh", **changes})
    task = open_task(settings)
    policy, random = make_factory(settings, task).policy(), torch.Generator().manual_seed(0)
    for weights in policy.requires_grad_(False).parameters():
        weights.normal_(0, 0.2, generator=random)
    seen = situations(task, 64 if task.districts.engine_name == "fast" else 1)
    policy.features.adapt(torch.from_numpy(seen), torch.tensor(True))
    return task, policy


def situations(task, count=64):
    """Observations a few random steps into random days."""
    districts = Districts(task.dataset, count, task.settings.model_copy(update={"window_hours": 6}))
    districts.reset(np.arange(count))
    random, shape = np.random.default_rng(0), (count, *districts.action_low.shape)
    for _ in range(3):
        districts.step(random.uniform(districts.action_low / 2, districts.action_high, shape))
    return districts.observation.copy()


def small_loop(dataset, preset, changes):
    no_wait = {"algorithm.warm_up": 0} if preset.startswith("maddpg") else {}
    return Loop({"env.dataset": str(dataset), **SMALL_RUN, **no_wait, **changes}, preset)


def train_briefly(dataset, out, changes, **options):
    changes = {"env.dataset": str(dataset), **SMALL_RUN, **changes}
    return rl_platform.train("mappo-citylearn", changes, steps=100, out=out, **options)


class Throttle(gymnasium.Env):
    """Speed pays, and costs its square. Under a limit L on that, the best speed is √L."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Box(0, 1, (1,))

    def __init__(self, key="cost", pay=1.0):
        self.key, self.pay = key, pay

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.t += 1
        speed = float(action[0])
        return np.ones(1, np.float32), self.pay * speed, False, self.t == 10, {self.key: speed**2}


class TollRoad(ParallelEnv):
    """Two drivers gain 1 by taking the toll road, which costs the second of them 1."""

    possible_agents = ("free", "tolled")

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return {"free": 0, "tolled": 1}, {}

    def step(self, actions):
        self.agents, over = [], dict.fromkeys(actions, True)
        infos = {"free": {"cost": 0}, "tolled": {"cost": actions["tolled"]}}
        return {"free": 0, "tolled": 1}, actions, over, {}, infos
