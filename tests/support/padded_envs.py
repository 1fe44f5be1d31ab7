"""Environments with a row for each choice, of which some are only padding."""

import gymnasium
import numpy as np
from gymnasium import spaces

ROWS = 5


class Offers(gymnasium.Env):
    """Take the highest of up to five offers. Episodes are truncated, so values bootstrap."""

    observation_space = spaces.Box(-np.inf, np.inf, (ROWS, 2))
    action_space = spaces.Discrete(ROWS)

    def __init__(self, padding=0.0):
        self.padding = padding

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._offer()

    def step(self, action):
        reward, self.steps = float(self.rows[action, 0]), self.steps + 1
        observation, info = self._offer()
        return observation, reward, False, self.steps == 6, info

    def _offer(self):
        mask = np.arange(ROWS) <= self.np_random.integers(ROWS)
        self.rows = self.np_random.random((ROWS, 2), np.float32)
        self.rows[~mask] *= self.padding
        return self.rows.copy(), {"action_mask": mask}
