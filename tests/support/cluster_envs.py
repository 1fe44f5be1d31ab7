"""An environment and a learner that misbehave. Tests copy this file, as a user's own module."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np

from rl_platform.algorithms.dqn import DQN


class Moody(gymnasium.Env):
    """Ten steps, rewarded for action 1. It takes orders from files that appear in a folder."""

    observation_space = gymnasium.spaces.Box(0, 10, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, orders=None, pause_s=0.0, broken=False, bonus=0, gate=None):
        self.orders, self.pause_s, self.broken = orders and Path(orders), pause_s, broken
        self.bonus, self.gate, self.in_training = bonus, gate and Path(gate), False

    def reset(self, *, seed=None, options=None):
        self.time = 0
        self.in_training = seed > 2**30 + 10**6
        if self.orders and self.in_training:
            with (self.orders / f"seeds-{os.getpid()}").open("a") as file:
                print(seed, file=file)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if self.in_training:
            time.sleep(self.pause_s)  # which leaves the CPUs to the processes that are starting
            if self.gate and not self.gate.exists():
                time.sleep(0.02)  # crawls, so that a test can stop the run before its end
            if self.broken or self._told_to("raise"):
                raise OverflowError("the boiler burst")
            if self._told_to("hang"):
                time.sleep(3600)
        self.time += 1
        return np.full(1, self.time, np.float32), action + self.bonus, self.time == 10, False, {}

    def _told_to(self, order):
        """Only one environment gets each order."""
        try:
            (self.orders / order).unlink()
        except (FileNotFoundError, TypeError):
            return False
        return True


class SlowThenStuck(DQN):
    """Its first updates take five seconds together, and the next never ends."""

    def update(self, batch):
        time.sleep(1 if self.updates < 5 else 3600)
        if self.updates == 4:
            Path(os.environ["HOME"], "slow-updates-done").touch()
        return super().update(batch)
