"""One railway as a Gymnasium environment."""

import os
from typing import Any

import gymnasium
import numpy as np

from rail_env.files import load_scenario
from rail_env.railways import Railways
from rail_env.scenario import Scenario
from rail_env.state_gaps import require_complete_state


class RailRouterEnv(gymnasium.Env[np.ndarray, np.int64]):
    """Each step sends the train that has just come free on a flow.

    `reset(seed=s)` plays the same month as `Railways` does with seed `s`. The last step's `info`
    holds the episode's results.
    """

    def __init__(
        self,
        scenario: Scenario | str | os.PathLike[str] = "corridor",
        calm: bool = False,
        shaping: bool = True,
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:
            raise ValueError("The railway has no rendering. Leave render_mode out.")
        self.scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
        require_complete_state(self.scenario)
        self._railway = Railways(self.scenario, 1, calm=calm, shaping=shaping)
        self.observation_space = self._railway.observation_space
        self.action_space = self._railway.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        month = int(self.np_random.integers(2**62)) if seed is None else seed % 2**63
        self._railway.reset([month])
        return self._railway.observation[0].copy(), {"action_mask": self.action_masks()}

    def step(self, action: np.int64) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        railway = self._railway
        if not 0 <= action < len(self.scenario.flows):
            raise ValueError(f"The action {action} is outside {self.action_space}.")
        replaced = not railway.mask[0, action]
        railway.step([action])
        info: dict[str, Any] = {"action_mask": self.action_masks(), "action_replaced": replaced}
        ended = bool(railway.done[0])
        if ended:
            info |= {key: float(values[0]) for key, values in railway.results().items()}
        return railway.observation[0].copy(), float(railway.reward[0]), ended, False, info

    def action_masks(self) -> np.ndarray:
        """Which flows the free train may take."""
        return self._railway.mask[0].copy()
