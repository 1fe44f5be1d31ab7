"""An environment that notes on which host it is trained and validated."""

import socket
import time
from pathlib import Path

import gymnasium
import numpy as np

from rl_platform.core import seeds

# The driver checks every environment with the last training seed.
USES = {"training": seeds.TRAINING[:-1], "validation": seeds.VALIDATION}


class Located(gymnasium.Env):
    """Ten steps, each rewarded for telling the sign of a random number."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, notes=None, pause_s=0.0):
        self.notes, self.pause_s = notes, pause_s

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        for use, numbers in USES.items():
            if self.notes and int(seed) in numbers:
                Path(self.notes, f"{use} on {socket.gethostname()}").touch()
        self.time = 0
        return self._draw(), {}

    def step(self, action):
        time.sleep(self.pause_s)  # which leaves the CPUs to the processes that are starting
        self.time += 1
        reward = float(action == (self.number[0] > 0))
        return self._draw(), reward, self.time == 10, False, {}

    def _draw(self):
        self.number = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.number
