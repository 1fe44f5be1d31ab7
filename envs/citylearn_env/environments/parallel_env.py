"""A district with an agent in each building, as a PettingZoo parallel environment."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

from citylearn_env.environments.single_district import RENDER_MODES, SingleDistrict, unbounded

ByAgent = dict[str, Any]


class CityLearnParallelEnv(SingleDistrict, ParallelEnv):
    """All agents' spaces have the same shape. Both bounds are 0 for a device that one lacks."""

    metadata = {"name": "citylearn_v0", "render_modes": RENDER_MODES}  # noqa: RUF012

    def _define_spaces(self) -> None:
        districts = self.districts
        self.possible_agents = list(districts.building_names)
        self.agents: list[str] = []
        features = len(districts.observation_names)
        self.observation_spaces = {name: unbounded(features) for name in self.possible_agents}
        self.action_spaces = self._by_agent(map(Box, districts.action_low, districts.action_high))
        self.state_space = unbounded(districts.observation.size)

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self.agents = list(self.possible_agents)
        return self._by_agent(self._begin(seed)), {name: {} for name in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        names = self.possible_agents
        if missing := [name for name in self.agents if name not in actions]:
            raise ValueError(f"Every building needs an action, and {missing[0]} has none.")
        if not self.agents:
            raise RuntimeError("The episode has ended, or has not begun. Reset it first.")
        observation, rewards, out_of_time = self._advance(
            np.array([np.ravel(actions[name]) for name in names])
        )
        if out_of_time:
            self.agents = []
        return (
            self._by_agent(observation),
            self._by_agent(rewards.tolist()),
            dict.fromkeys(names, False),
            dict.fromkeys(names, out_of_time),
            {name: {} for name in names},
        )

    def state(self) -> np.ndarray:
        return self.districts.observation.flatten()

    def _by_agent(self, values: Iterable[Any]) -> ByAgent:
        return dict(zip(self.possible_agents, values, strict=True))
