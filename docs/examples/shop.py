"""An environment of your own: each evening, a shop orders stock for the next day."""

import gymnasium
import numpy as np


class Shop(gymnasium.Env):
    """Sees its stock and tomorrow's expected demand. An order must fit on the shelf."""

    def __init__(self, shelf=10):
        self.shelf = shelf
        self.observation_space = gymnasium.spaces.Box(0, shelf, (2,))
        self.action_space = gymnasium.spaces.Discrete(shelf + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = 0
        return self._evening()

    def step(self, order):
        sold = min(self.stock + order, self.np_random.poisson(self.forecast))
        self.stock += order - sold
        observation, info = self._evening()
        return observation, sold - 0.8 * self.stock, False, False, info

    def _evening(self):
        self.forecast = self.np_random.uniform(0, self.shelf / 2)
        fits = self.stock + np.arange(self.shelf + 1) <= self.shelf
        return np.array([self.stock, self.forecast], np.float32), {"action_mask": fits}
