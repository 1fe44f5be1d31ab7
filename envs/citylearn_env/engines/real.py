"""The citylearn package as an engine, for datasets that the fast one can't simulate."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from citylearn_env.data import columns
from citylearn_env.data.battery import action_limit
from citylearn_env.data.dataset import Dataset
from citylearn_env.data.schema import active
from citylearn_env.engine import FLOWS
from citylearn_env.engines import cars, real_building
from citylearn_env.engines.real_setup import Workspace
from citylearn_env.settings import DistrictSettings


class RealEngine:
    name = "citylearn"

    def __init__(self, dataset: Dataset, count: int, settings: DistrictSettings) -> None:
        offered = active(dataset.schema.actions)
        actions = [
            name
            for name in offered
            if settings.control_hvac or name not in real_building.HVAC_ACTIONS
        ]
        self._workspace = Workspace(dataset, actions)
        self._envs = self._workspace.open(count)
        self._first_row = dataset.schema.simulation_start_time_step
        self._has_comfort = [building.has_comfort for building in dataset.buildings]
        buildings = self._envs[0].buildings

        # Every building gets every name, so that arrays are rectangular. What it lacks is 0.
        observations = active(dataset.schema.observations)
        self.observation_names = _union(observations, *(b.active_observations for b in buildings))
        self.action_names = _union(actions, *(b.active_actions for b in buildings))
        self._slots = [[*map(self.action_names.index, b.active_actions)] for b in buildings]
        self.batteries = np.stack(
            [real_building.battery_of(b, dataset.step_hours) for b in buildings]
        )
        # citylearn takes a battery's action as a share of its power, not of its capacity.
        is_battery = [name == columns.BATTERY for name in self.action_names]
        self._scale = np.where(is_battery, action_limit(self.batteries)[:, None], 1.0)
        self.action_low, self.action_high = (self._bounds(side) for side in ("low", "high"))
        # Uncontrolled cars keep their actions, with both bounds at 0.
        self._control_cars, self._step_hours = settings.control_cars, dataset.step_hours
        is_car = np.array([name.startswith(cars.ACTION) for name in self.action_names], bool)
        if not settings.control_cars:
            self.action_low[:, is_car] = self.action_high[:, is_car] = 0
        self._chargers: list[list[cars.Chargers]] = [[] for _ in range(count)]
        self.hvac_kw = np.array(
            [[real_building.hvac_kw(b, key) for key in self.action_names] for b in buildings]
        )

        self._thermal = np.stack([real_building.ideal_electricity(b) for b in buildings], 1)
        self._meters = np.stack([real_building.meters(b) for b in buildings], 1)
        self._delay = settings.is_late(dataset.schema)
        conditions = dataset.buildings[0].series[list(dataset.measured_conditions)]
        self._late_conditions = dict(conditions.shift(fill_value=0).items())
        lookbacks = [b.dynamics.lookback + 1 for b in buildings if getattr(b, "dynamics", None)]
        self._warm_up = max(lookbacks, default=0)
        self.observation = np.zeros((count, len(buildings), len(self.observation_names)), "float32")
        self.flows = np.zeros((count, len(buildings)), FLOWS)

    def reset(self, rows: np.ndarray, stops: np.ndarray, where: np.ndarray) -> None:
        for district in np.flatnonzero(where).tolist():
            env, row = self._envs[district], int(rows[district])
            for building in env.buildings:
                # Undo the last episode's control now: `reset` covers only the new episode.
                building.reset_dynamic_variables()
            # A temperature model ignores actions until it has a history, so start that early.
            early = min(self._warm_up, row)
            first, last = self._first_row + row - early, self._first_row + int(stops[district])
            env.episode_time_steps = [(first, last)]
            env.reset()
            self._chargers[district] = [cars.Chargers(b, self._step_hours) for b in env.buildings]
            for _ in range(early):
                self._advance(district, np.zeros_like(self._scale), control_cars=False)
            self._observe(district, row)

    def step(self, rows: np.ndarray, actions: np.ndarray, where: np.ndarray) -> None:
        actions = actions.clip(self.action_low, self.action_high)
        actions = np.divide(actions, self._scale, out=actions, where=self._scale > 0)
        for district in np.flatnonzero(where).tolist():
            env = self._envs[district]
            charging = self._advance(district, actions[district], self._control_cars)
            for index, building in enumerate(env.buildings):
                flows = real_building.energy(building, env.time_step - 1, *charging[index])
                if self._has_comfort[index]:
                    flows |= real_building.comfort(building.energy_simulation, env.time_step - 1)
                self.flows[district, index] = tuple(
                    flows.get(name, 0) for name in FLOWS.fields or ()
                )
            self._observe(district, rows[district] + 1)

    def metered(self) -> tuple[np.ndarray, np.ndarray]:
        return self._meters[..., 0] + self._thermal, self._meters[..., 1]

    def state(self) -> None:
        return None

    def _advance(
        self, district: int, actions: np.ndarray, control_cars: bool
    ) -> list[tuple[float, float]]:
        """Step one district. Returns each building's extra and unmet kWh of car charging."""
        env, chargers = self._envs[district], self._chargers[district]
        step = env.time_step
        for own, each in zip(actions, chargers, strict=True):
            on_arrival = each.begin_step()
            if not control_cars:
                own[:] = [
                    on_arrival.get(*pair) for pair in zip(self.action_names, own, strict=True)
                ]
        with torch.no_grad(), _one_thread():
            env.step([own[slots].tolist() for own, slots in zip(actions, self._slots, strict=True)])
        if env.terminated:  # citylearn would show the last hour twice
            for building in env.buildings:
                building.next_time_step()
        drawn = (building.chargers_electricity_consumption[step] for building in env.buildings)
        return [
            (control_cars * (kwh - each.on_arrival_kwh), each.end_step(step))
            for kwh, each in zip(drawn, chargers, strict=True)
        ]

    def _observe(self, district: int, row: int) -> None:
        for index, building in enumerate(self._envs[district].buildings):
            seen = dict(building.observations())
            corrections = real_building.temperatures(building) if self._has_comfort[index] else {}
            if self._delay:
                meters = self._meters[row - 1, index] if row else (0.0, 0.0)
                corrections |= real_building.late_readings(building, *meters)
                corrections |= {name: each[row] for name, each in self._late_conditions.items()}
            seen |= {name: value for name, value in corrections.items() if name in seen}
            self.observation[district, index] = [seen.get(key, 0) for key in self.observation_names]

    def _bounds(self, side: str) -> np.ndarray:
        bounds = np.zeros_like(self._scale)
        for own, slots, building in zip(bounds, self._slots, self._envs[0].buildings, strict=True):
            own[slots] = getattr(building.action_space, side)
        return (bounds * self._scale).astype(np.float32)


@contextmanager
def _one_thread() -> Iterator[None]:
    """The temperature models are so small that more threads only wait for one another."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _union(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))
