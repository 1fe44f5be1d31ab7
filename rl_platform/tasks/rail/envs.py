"""Railways as environments to train on. Actors import this, so it imports little."""

from typing import Any

import numpy as np

from rail_env import Railways, Scenario
from rl_platform.config.env import RailSettings
from rl_platform.core.spaces import Spaces
from rl_platform.experience.envs import Envs


def rail_spaces(railways: Railways) -> Spaces:
    return Spaces((railways.observation_space,), (railways.action_space,), has_masks=True)


class RailEnvs(Envs):
    """Batched railways. Observations, masks and rewards are views of the simulator's arrays."""

    def __init__(self, scenario: Scenario, settings: RailSettings, count: int) -> None:
        self.railways = rail = Railways(
            scenario,
            count,
            calm=settings.calm,
            shaping=settings.shaping,
            feature_set=settings.features,
        )
        super().__init__(rail_spaces(rail), count)
        self.observation, self.mask = rail.observation[:, None], rail.mask[:, None]
        self.reward, self.terminated = rail.reward[:, None], rail.done[:, None]
        self.round_steps = len(scenario.trains)

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self.railways.reset(seeds, where)
        self.active = ~self.terminated

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        self.railways.step(action[:, 0, 0], where)
        self.active = ~self.terminated

    def results(self, where: np.ndarray) -> dict[str, np.ndarray]:
        results = self.railways.results(where)
        return {"return": results.pop("value_t")} | results

    def state_dict(self) -> dict[str, Any]:
        return self.railways.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.railways.load_state_dict(state)
        self.active = ~self.terminated
