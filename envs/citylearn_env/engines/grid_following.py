"""An inverter that holds a building's import at a set point, within the step."""

import numpy as np

from citylearn_env.data import columns
from citylearn_env.data.dataset import Dataset
from citylearn_env.data.schema import active
from citylearn_env.engine import Engine
from citylearn_env.errors import DatasetError

NO_SET_POINT = np.inf  # as an action, it leaves the battery at rest


def can_follow_grid(dataset: Dataset) -> bool:
    """Whether the battery is the only control, so that the rest of a step's load is fixed."""
    return active(dataset.schema.actions) == [columns.BATTERY] and not dataset.has_cars


class GridFollowing:
    """Wraps an engine, so that a battery's action is a set point for the grid, in kW of import.

    The battery is asked for the difference between the set point and the step's true net load.
    The engine then limits that by the battery's power and charge.
    """

    def __init__(self, engine: Engine, dataset: Dataset) -> None:
        if not can_follow_grid(dataset):
            raise DatasetError(
                f"inverter=grid-following is for districts that control batteries alone, and "
                f"{dataset.name} has {', '.join(active(dataset.schema.actions)):.200}. "
                "Leave the setting out."
            )
        self._engine, self.name = engine, engine.name
        self.observation_names, self.action_names = engine.observation_names, engine.action_names
        self.batteries, self.hvac_kw = engine.batteries, engine.hvac_kw
        self.observation, self.flows = engine.observation, engine.flows

        load, solar = engine.metered()
        self._net_kw = (load - solar) / dataset.step_hours
        is_controlled, capacity = engine.action_high[:, 0] > 0, engine.batteries["capacity"]
        self._action_per_kw = np.divide(1, capacity, out=0 * capacity, where=is_controlled)
        self._power_kw = engine.batteries["power"].copy()
        # Beyond these bounds a set point means full power at every step, so they limit nothing.
        widest = np.abs(self._net_kw).max(0) + self._power_kw
        self.action_high = (widest * is_controlled)[:, None].astype(np.float32)
        self.action_low = -self.action_high

    def reset(self, rows: np.ndarray, stops: np.ndarray, where: np.ndarray) -> None:
        self._engine.reset(rows, stops, where)

    def step(self, rows: np.ndarray, actions: np.ndarray, where: np.ndarray) -> None:
        set_points = actions[..., 0]
        battery_kw = np.where(set_points < NO_SET_POINT, set_points - self._net_kw[rows], 0.0)
        shares = battery_kw.clip(-self._power_kw, self._power_kw) * self._action_per_kw
        self._engine.step(rows, shares[..., None], where)

    def metered(self) -> tuple[np.ndarray, np.ndarray]:
        return self._engine.metered()

    def state(self) -> dict[str, np.ndarray] | None:
        return self._engine.state()
