"""A district under one controller, as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from citylearn_env.environments.single_district import RENDER_MODES, SingleDistrict, unbounded


class CityLearnVecEnv(SingleDistrict, gymnasium.Env[np.ndarray, np.ndarray]):
    """Observations and actions are the buildings', end to end. The reward is the sum of theirs."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def _define_spaces(self) -> None:
        low, high = self.districts.action_low, self.districts.action_high
        self._controlled = low < high  # a device that a building lacks takes no action
        self.action_space = Box(low[self._controlled], high[self._controlled])
        self.observation_space = unbounded(self.districts.observation.size)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        return self._begin(seed).ravel(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if np.size(action) != (size := self._controlled.sum()):
            raise ValueError(f"Expected {size} actions, not {np.size(action)}.")
        actions = np.zeros(self._controlled.shape)
        actions[self._controlled] = np.ravel(action)
        observation, rewards, out_of_time = self._advance(actions)
        return observation.ravel(), float(rewards.sum()), False, out_of_time, {"rewards": rewards}
