"""Environments written in the ways that people really write them, with known best returns."""

import random

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv

UNIT = spaces.Box(-1, 1, (1,))


class Guess(gymnasium.Env):
    """Shows a number, and pays its size for naming its sign, six times."""

    observation_space, action_space = UNIT, spaces.Discrete(2)

    def draw(self):
        return self.np_random.uniform(-1, 1)

    def begin(self, seed):
        super().reset(seed=seed)

    def reset(self, *, seed=None, options=None):
        self.begin(seed)
        self.t, self.number = 0, self.draw()
        return np.float32([self.number]), {}

    def step(self, action):
        reward = abs(self.number) * (action == (self.number > 0))
        self.t, self.number = self.t + 1, self.draw()
        return np.float32([self.number]), reward, self.t == 6, False, {}


GLOBAL_DRAWS = {
    "numpy": lambda: np.tanh(np.random.normal()),
    "random": lambda: random.uniform(-1, 1),
    "torch": lambda: torch.randn(()).tanh().item(),
}


class GlobalGuess(Guess):
    """Draws from a global generator from step `start` on, and in its constructor."""

    def __init__(self, source, start=0):
        self.source, self.start, self.scale = source, start, GLOBAL_DRAWS[source]()

    def draw(self):
        is_on = getattr(self, "t", 0) >= self.start
        return self.scale * GLOBAL_DRAWS[self.source]() if is_on else 0.5


class SeedIgnored(Guess):
    def __init__(self, way):
        self.way, self.episodes, self.rng = way, 0, np.random.default_rng(5)

    def begin(self, seed):
        self.episodes += 1
        own = {"constant": 3, "three files": seed % 3, "in turn": self.episodes}
        if self.way in own:
            super().begin(own[self.way])

    def draw(self):
        return self.rng.uniform(-1, 1) if self.way == "own generator" else super().draw()


class FewFiles(Guess):
    def __init__(self, first):
        self.files = dict.fromkeys(range(first, first + 4))

    def begin(self, seed):
        super().begin(self.files[seed])


class Marathon(gymnasium.Env):
    """Pays 1 a step, and takes back twice as much at the end. With no length it never ends."""

    observation_space, action_space = UNIT, spaces.Discrete(2)

    def __init__(self, length=None):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        over = self.t == self.length
        return np.zeros(1, np.float32), 1 - 2 * self.t * over, over, False, {}


class Relay(ParallelEnv):
    """The starter runs one step and the finisher `length`. Then both get 8 if the starter went
    forwards. Going backwards pays the starter 1 at once."""

    possible_agents = ("starter", "finisher")

    def __init__(self, length=4, continuous=False, lingering=None):
        self.length, self.continuous, self.lingering = length, continuous, lingering

    def observation_space(self, agent):
        return spaces.Box(0, 1, (2,))

    def action_space(self, agent):
        return UNIT if self.continuous else spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.t, self.agents = 0, list(self.possible_agents)
        return self._observations(), {}

    def step(self, actions):
        self.t += 1
        if self.lingering == "needs actions":
            actions = {name: actions[name] for name in self.agents}
        rewards = dict.fromkeys(actions, 0.0)
        if "starter" in actions:
            self.forwards = np.ravel(actions["starter"])[0] > 0
            rewards["starter"] = float(not self.forwards)
        if self.t == self.length:
            rewards = dict.fromkeys(
                actions if self.lingering == "unpaid" else self.possible_agents, 8.0 * self.forwards
            )
        over = {name: self.t == (1 if name == "starter" else self.length) for name in self.agents}
        observations = self._observations()
        if not self.lingering:
            self.agents = [name for name in self.agents if not over[name]]
        return observations, rewards, over, {}, {}

    def _observations(self):
        return {a: np.float32([self.t / self.length, a == "starter"]) for a in self.agents}


class Panel(gymnasium.Env):
    """Has keys out of alphabetical order, and raises on an action that its mask forbids."""

    def __init__(self, keys=("speed", "load"), high=1, start=1, dtype="float32", mask_from=0):
        self.observation_space = spaces.Dict([(k, spaces.Box(0, high, (1,), dtype)) for k in keys])
        self.action_space = spaces.Dict(
            throttle=spaces.Box(10, 20, (1,)),
            gear=spaces.Discrete(3, start=start),
            brakes=spaces.MultiBinary(2),
        )
        self.mask_from = mask_from

    def reset(self, *, seed=None, options=None):
        self.t = -1
        return self._advance()

    def step(self, action):
        if self.t >= self.mask_from:
            assert (action["gear"], action["brakes"][0]) == (self.action_space["gear"].start + 2, 1)
        observation, info = self._advance()
        return observation, 1.0, self.t == 4, False, info

    def _advance(self):
        self.t += 1
        mask = {"throttle": None, "gear": np.int8([0, 0, 1]), "brakes": np.int8([1, 2])}
        observation = {key: np.float32([self.t / 4]) for key in self.observation_space}
        return observation, {"action_mask": mask} if self.t >= self.mask_from else {}
