"""An environment that waits instead of computing, as a remote simulator does."""

import time

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv


class WaitingCartPole(gymnasium.Wrapper):
    def __init__(self, wait_s: float = 0.01) -> None:
        super().__init__(CartPoleEnv())
        self.wait_s = wait_s

    def step(self, action):
        time.sleep(self.wait_s)
        return super().step(action)
