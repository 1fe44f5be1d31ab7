"""The observations of `also_observe=[district_plan]`: what `mpc` would do to the whole district.

`mpc` plans each building alone, but peaks and ramps are of their sum.
"""

import numpy as np

from citylearn_env.data import columns
from citylearn_env.errors import DatasetError
from citylearn_env.mpc.planner import MPC_ACTION
from rlp_common.jit import compiled

FORECAST = "net_load_forecast"
PLANNED_IMPORT = "planned_import"  # in the coming step, by the forecast and mpc's action
# The district's means over its buildings, each with the observation that it is the mean of.
MEANS = {
    f"district_{name}": name
    for name in (PLANNED_IMPORT, columns.NET, columns.SOC, f"{FORECAST}_3h", f"{FORECAST}_12h")
}
OBSERVATIONS = (PLANNED_IMPORT, *MEANS)


class DistrictPlan:
    def __init__(
        self, names: list[str], batteries: np.ndarray, step_hours: float, follows_grid: bool
    ) -> None:
        """`names` are those of the whole observation."""
        if missing := [name for name in MEANS.values() if name not in names]:
            raise DatasetError(
                f"also_observe: district_plan needs the observation '{missing[0]}'. "
                "Make that active in the dataset's schema."
            )
        self._places = tuple(map(names.index, (FORECAST, MPC_ACTION, PLANNED_IMPORT)))
        self._means = np.array([[names.index(name) for name in pair] for pair in MEANS.items()])
        kw_per_action = np.ones(len(batteries)) if follows_grid else batteries["capacity"]
        self._batteries = kw_per_action * step_hours, batteries["power"] * step_hours, follows_grid

    def update(self, observation: np.ndarray, where: np.ndarray) -> None:
        _write(observation, self._places, self._means, *self._batteries, where)


@compiled
def _write(
    observation: np.ndarray,
    places: tuple[int, int, int],
    means: np.ndarray,
    kwh_per_action: np.ndarray,
    most_kwh: np.ndarray,
    follows_grid: bool,
    where: np.ndarray,
) -> None:
    (forecast_at, action_at, planned_at), buildings = places, observation.shape[1]
    for district in np.flatnonzero(where):
        for building in range(buildings):
            forecast, most = observation[district, building, forecast_at], most_kwh[building]
            asked = observation[district, building, action_at] * kwh_per_action[building]
            moved = min(max(asked - forecast if follows_grid else asked, -most), most)
            observation[district, building, planned_at] = forecast + moved
        for index in range(len(means)):
            total = 0.0
            for building in range(buildings):
                total += observation[district, building, means[index, 1]]
            for building in range(buildings):
                observation[district, building, means[index, 0]] = total / buildings
