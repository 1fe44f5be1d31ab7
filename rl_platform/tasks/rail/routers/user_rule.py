"""A user's rule for `RailRouter-v0`, as a router."""

import numpy as np

from rail_env import FEATURES
from rl_platform.experience.envs import Envs
from rl_platform.experience.rules import Rule
from rl_platform.tasks.rail.routers.base import Learned, Router


class RailRule(Rule):
    """A user's rail rule. It sees feature set 1, and the railway replaces a masked choice."""

    def decide(self, envs: Envs, env: int, agent: int) -> np.ndarray:
        assert envs.mask is not None
        return self._flow(envs.observation[env, agent], envs.mask[env, agent])

    def router(self) -> Router:
        return Learned(lambda *batch: np.concatenate(list(map(self._flow, *batch))))

    def _flow(self, observation: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return self.ask(observation[:, : len(FEATURES)].copy(), mask.copy()).astype(np.int64)
