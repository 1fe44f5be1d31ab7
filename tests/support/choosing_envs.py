"""Environments and a network for testing which policy a run keeps."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from torch import nn


class Lock(gymnasium.Env):
    """Opens once both keys have been tried, and shows nothing. Each try costs 1, up to 30.

    A fixed choice has -30, and a fair coin -3.
    """

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tried = []
        return self.np_random.random(1, np.float32) * 1e-6, {}

    def step(self, action):
        self.tried.append(bool(np.ravel(action)[0] > 0.1))
        return np.zeros(1, np.float32), -1.0, len(set(self.tried)) == 2, len(self.tried) == 30, {}


class Sign(gymnasium.Env):
    """One step, which pays for naming the observation's sign, plus the episode's own luck."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def __init__(self, pay=1.0, luck=0.0):
        self.pay, self.luck = pay, luck

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.seen, {}

    def step(self, action):
        reward = self.pay * (action == (self.seen[0] > 0)) + self.luck * self.np_random.normal()
        return self.seen, reward, True, False, {}


def knows_the_sign(shape, outputs):
    layer = nn.Linear(1, outputs)
    with torch.no_grad():
        layer.weight[:], layer.bias[:] = torch.linspace(-1, 1, outputs)[:, None], 0
    return layer
