"""Districts whose episodes are scored by `env.objective`."""

import numpy as np

from citylearn_env import Dataset, DistrictSettings, Rollout
from citylearn_env.engine import FLOWS
from rl_platform.tasks.city.envs import CityEnvs
from rl_platform.tasks.city.objective import Objective


class ObjectiveEnvs(CityEnvs):
    """Records each episode, whose return is then the objective with its sign reversed."""

    def __init__(
        self,
        dataset: Dataset,
        settings: DistrictSettings,
        objective: Objective,
        count: int,
        tabulated: bool = False,
    ) -> None:
        super().__init__(dataset, settings, count, whole_days=True, tabulated=tabulated)
        self._objective, districts = objective, self.districts
        shape = (count, districts.longest_episode, len(districts.building_names))
        self._flows, self._rewards = np.zeros(shape, FLOWS), np.zeros(shape, np.float32)
        self._actions = np.zeros((*shape, len(districts.action_names)), np.float32)
        self._first_rows = np.zeros(count, np.int64)

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        super().reset(seeds, where)
        self._first_rows[where] = self.districts.rows[where]

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        envs = np.flatnonzero(where)
        place = envs, self.districts.rows[envs] - self._first_rows[envs]
        super().step(action, where)
        # NumPy copies records field by field, which would take longer than simulating them.
        self._flows.view(np.uint8)[place] = self.districts.flows.view(np.uint8)[envs]
        self._actions[place], self._rewards[place] = action[envs], self.reward[envs]

    def results(self, where: np.ndarray) -> dict[str, np.ndarray]:
        episodes = map(self._episode, np.flatnonzero(where).tolist())
        values = np.array([self._objective.of_episode(each) for each in episodes])
        return super().results(where) | {"return": -values, "objective": values}

    def _episode(self, env: int) -> Rollout:
        rows = np.arange(self._first_rows[env], self.districts.rows[env])
        own = np.s_[env, : len(rows)]
        flows, actions, rewards = self._flows[own], self._actions[own], self._rewards[own]
        return Rollout(self.districts, rows, flows, actions, rewards)
