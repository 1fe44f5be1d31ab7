"""The observations of `also_observe`, which follow the dataset's own."""

import numpy as np

from citylearn_env.data import columns
from citylearn_env.engine import Engine
from citylearn_env.mpc.planner import OBSERVATIONS
from citylearn_env.settings import DistrictSettings
from citylearn_env.simulation import district_plan
from rlp_common.jit import compiled


class ExtraObservations:
    def __init__(self, engine: Engine, settings: DistrictSettings) -> None:
        self._engine, wanted = engine, settings.also_observe
        actions = engine.action_names if "last_action" in wanted else []
        peak = [columns.DISTRICT_PEAK] if "district_peak" in wanted else []
        self.names = [*engine.observation_names, *map(columns.last_action, actions), *peak]
        self._written = len(self.names)
        # These are written once mpc has planned the step.
        self.names += district_plan.OBSERVATIONS if "district_plan" in wanted else ()
        self.names += OBSERVATIONS if settings.observes_forecast else ()
        self.observation = np.zeros((*engine.flows.shape, len(self.names)), np.float32)
        self._bounds = engine.action_low[:, : len(actions)], engine.action_high[:, : len(actions)]

    def update(self, actions: np.ndarray, day_peak: np.ndarray, where: np.ndarray) -> None:
        own = self.observation[..., : self._written]
        _write_observations(own, self._engine.observation, actions, *self._bounds, day_peak, where)


@compiled
def _write_observations(
    observation: np.ndarray,
    usual: np.ndarray,
    actions: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    day_peak: np.ndarray,
    where: np.ndarray,
) -> None:
    _, buildings, features = usual.shape
    for district in np.flatnonzero(where):
        for building in range(buildings):
            for feature in range(features):
                observation[district, building, feature] = usual[district, building, feature]
            for k in range(low.shape[1]):
                taken = min(
                    max(actions[district, building, k], low[building, k]), high[building, k]
                )
                observation[district, building, features + k] = taken
            if observation.shape[2] > features + low.shape[1]:
                observation[district, building, -1] = day_peak[district] / buildings
