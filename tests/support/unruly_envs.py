"""Environments that break the rules, or that share what they shouldn't."""

from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

ONES = np.ones(3, np.float32)
BYTES = spaces.Box(0, 255, (3,), np.uint8)
PARTS = spaces.Dict(place=spaces.Box(0, 1, (3,)), gear=spaces.Discrete(3))
# By name: the space, an observation that fits it, and one that doesn't.
SLIPS = {
    "fraction": (BYTES, np.ones(3, np.uint8), ONES / 4),
    "overflow": (BYTES, np.ones(3, np.uint8), np.array([1, 300, 1])),
    "scalar": (spaces.Box(0, 1, (3,)), ONES, 0.5),
    "transposed": (spaces.Box(0, 1, (2, 3)), np.ones((2, 3)), np.ones((3, 2))),
    "nothing": (spaces.Box(0, 1, (3,)), ONES, None),
    "choice": (spaces.Discrete(3), 1, -1),
    "choices": (spaces.MultiDiscrete([2, 3]), np.array([1, 2]), np.array([2, 2])),
    "part": (PARTS, {"place": ONES, "gear": 0}, {"place": ONES, "gear": 3}),
    "missing": (PARTS, {"place": ONES, "gear": 0}, {"gear": 0}),
    "reward": (spaces.Box(0, 1, (3,)), ONES, ONES),
}


class Slips(gymnasium.Env):
    """Behaves until the seventh step of an episode."""

    action_space = spaces.Discrete(2)

    def __init__(self, slip):
        self.slip, (self.observation_space, self.good, self.bad) = slip, SLIPS[slip]

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self.good, {}

    def step(self, action):
        self.t += 1
        reward = [1, 2] if self.slip == "reward" and self.t == 7 else 1
        return self.bad if self.t == 7 else self.good, reward, self.t == 10, False, {}


class Level(gymnasium.Env):
    """Ten steps, each paying its level for action 1."""

    observation_space = spaces.Box(0, 10, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, level=1):
        self.level, self.clock = level, [0]

    def reset(self, *, seed=None, options=None):
        self.clock[0] = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.clock[0] += 1
        over = self.clock[0] >= 10
        info = {"level": self.level, "name": "text"} | ({"end": {"won": True}} if over else {})
        return np.float32(self.clock), self.level * action, over, False, info


class OneSimulator(Level):
    """All its instances move the same clock."""

    CLOCK: ClassVar = [0]

    def __init__(self):
        self.level, self.clock = 1, self.CLOCK


class OneLicence(Level):
    in_use = False

    def __init__(self):
        if OneLicence.in_use:
            raise OSError("the licence is in use")
        super().__init__()
        OneLicence.in_use = True

    def close(self):
        OneLicence.in_use = False


class Turns(AECEnv):
    metadata: ClassVar = {}
