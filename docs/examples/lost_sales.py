"""Inventory with lost sales and a lead time (Zipkin, 2008), and two rules for it."""

import gymnasium
import numpy as np


class LostSales(gymnasium.Env):
    """Sees its stock and the orders on their way, oldest first. Demand is Poisson(5)."""

    def __init__(self, lead_time=4, penalty=4, periods=1000):
        self.lead_time, self.penalty, self.periods = lead_time, penalty, periods
        self.observation_space = gymnasium.spaces.Box(0, np.inf, (lead_time,))
        self.action_space = gymnasium.spaces.Discrete(16)
        self.feature_names = ["stock", *(f"due_in_{i}" for i in range(1, lead_time))]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.period = [5] * self.lead_time, 0
        return np.array(self.state, np.float32), {}

    def step(self, order):
        stock, *self.state = *self.state, order
        left = stock - self.np_random.poisson(5)
        self.state[0] += max(left, 0)
        self.period += 1
        cost = left if left > 0 else -left * self.penalty
        return np.array(self.state, np.float32), -cost, False, self.period == self.periods, {}


def base_stock(observation, level=25):
    """Order up to a fixed total."""
    return min(max(level - observation.sum(), 0), 15)


def capped_base_stock(observation):
    return min(base_stock(observation, level=26), 5)
