"""The citylearn package as an engine, for whatever the fast one lacks."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from citylearn.citylearn import CityLearnEnv
from citylearn.energy_model import HeatPump

from citylearn_env import columns
from citylearn_env.battery import BATTERY, MAX_KNOTS, action_limit, curve
from citylearn_env.dataset import Dataset
from citylearn_env.engine import FLOWS
from citylearn_env.real_setup import Workspace
from citylearn_env.schema import active
from citylearn_env.settings import DistrictSettings

HVAC_ACTIONS = ("cooling_device", "heating_device", "cooling_or_heating_device")
THERMAL_USES = ("cooling", "heating", "dhw")


class RealEngine:
    name = "citylearn"

    def __init__(self, dataset: Dataset, count: int, settings: DistrictSettings) -> None:
        offered = active(dataset.schema.actions)
        actions = [name for name in offered if settings.control_hvac or name not in HVAC_ACTIONS]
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
        self.batteries = np.stack([_battery(b, dataset.step_hours) for b in buildings])
        # citylearn takes a battery's action as a share of its power, not of its capacity.
        is_battery = [name == columns.BATTERY for name in self.action_names]
        self._scale = np.where(is_battery, action_limit(self.batteries)[:, None], 1.0)
        self.action_low, self.action_high = (self._bounds(side) for side in ("low", "high"))
        self.hvac_kw = np.array(
            [[_hvac_kw(b, key) for key in self.action_names] for b in buildings]
        )

        self._meters, self._delay = np.stack([_meters(b) for b in buildings], 1), settings.delay
        lookbacks = [b.dynamics.lookback + 1 for b in buildings if getattr(b, "dynamics", None)]
        self._warm_up = max(lookbacks, default=0)
        self.observation = np.zeros((count, len(buildings), len(self.observation_names)), "float32")
        self.flows = np.zeros((count, len(buildings)), FLOWS)

    def reset(self, rows: np.ndarray, stops: np.ndarray, where: np.ndarray) -> None:
        for district in np.flatnonzero(where).tolist():
            env, row = self._envs[district], int(rows[district])
            for building in env.buildings:
                # Undo the last episode's control now: `reset` would undo only the next's length.
                building.reset_dynamic_variables()
            # A temperature model ignores actions until it has a history, so start that early.
            early = min(self._warm_up, row)
            first, last = self._first_row + row - early, self._first_row + int(stops[district])
            env.episode_time_steps = [(first, last)]
            env.reset()
            for _ in range(early):
                self._advance(env, np.zeros_like(self._scale))
            self._observe(district, row)

    def step(self, rows: np.ndarray, actions: np.ndarray, where: np.ndarray) -> None:
        actions = actions.clip(self.action_low, self.action_high)
        actions = np.divide(actions, self._scale, out=actions, where=self._scale > 0)
        for district in np.flatnonzero(where).tolist():
            env = self._envs[district]
            self._advance(env, actions[district])
            for index, building in enumerate(env.buildings):
                flows = _energy(building, env.time_step - 1)
                if self._has_comfort[index]:
                    flows |= _comfort(building.energy_simulation, env.time_step - 1)
                self.flows[district, index] = tuple(
                    flows.get(name, 0) for name in FLOWS.fields or ()
                )
            self._observe(district, rows[district] + 1)

    def metered(self) -> tuple[np.ndarray, np.ndarray]:
        return self._meters[..., 0], self._meters[..., 1]

    def state(self) -> None:
        return None

    def _advance(self, env: CityLearnEnv, actions: np.ndarray) -> None:
        with torch.no_grad(), _one_thread():
            env.step([own[slots].tolist() for own, slots in zip(actions, self._slots, strict=True)])
        if env.terminated:  # citylearn would show the last hour twice
            for building in env.buildings:
                building.next_time_step()

    def _observe(self, district: int, row: int) -> None:
        for index, building in enumerate(self._envs[district].buildings):
            seen = dict(building.observations())
            corrections = _temperatures(building) if self._has_comfort[index] else {}
            if self._delay:
                corrections |= _late_readings(building, *self._meters[max(row - 1, 0), index])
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


def _battery(building: Any, step_hours: float) -> np.ndarray:
    """What controllers need to know. The efficiency curve stays with citylearn."""
    battery, storage = np.zeros((), BATTERY), building.electrical_storage
    if storage.capacity and storage.nominal_power:
        battery["capacity"], battery["power"] = storage.capacity, storage.nominal_power
        battery["min_soc"] = 1 - storage.depth_of_discharge
        battery["initial_soc"] = max(storage.initial_soc, battery["min_soc"])
        battery["standby_loss"] = storage.loss_coefficient / step_hours
        battery["best_efficiency"] = storage.power_efficiency_curve[1].max()
        battery["worst_efficiency"] = storage.power_efficiency_curve[1].min()
        knots = storage.capacity_power_curve.T
        kept = np.linspace(0, len(knots) - 1, min(len(knots), MAX_KNOTS)).round().astype(int)
        battery["power_by_soc"] = curve(knots[kept])
    return battery


def _hvac_kw(building: Any, action: str) -> float:
    if action not in HVAC_ACTIONS or action not in building.active_actions:
        return 0.0
    devices = [f"{use}_device" for use in ("cooling", "heating") if use in action]
    return max(getattr(building, device).nominal_power for device in devices)


def _meters(building: Any) -> np.ndarray:
    """[rows, 2]: the load and the PV."""
    data = building.energy_simulation
    return np.column_stack(
        [data.non_shiftable_load, building.pv.get_generation(data.solar_generation)]
    )


def _late_readings(building: Any, load: float, solar: float) -> dict[str, float]:
    readings = {columns.LOAD: load, columns.SOLAR: solar}
    if building.time_step == 0:  # with no step taken, citylearn shows the coming one's net load
        readings[columns.NET] = load - solar
    return readings


def _temperatures(building: Any) -> dict[str, float]:
    """Where the last step left the room. citylearn shows the file's value, whatever was done."""
    data, now = building.energy_simulation, building.time_step
    indoors = data.indoor_dry_bulb_temperature[max(now - 1, 0)]
    return {
        columns.TEMPERATURE: indoors,
        f"{columns.TEMPERATURE}_cooling_delta": indoors
        - getattr(data, columns.COOLING_SET_POINT)[now],
        f"{columns.TEMPERATURE}_heating_delta": indoors
        - getattr(data, columns.HEATING_SET_POINT)[now],
    }


def _comfort(data: Any, step: int) -> dict[str, float]:
    if not data.occupant_count[step] > 0:
        return {}
    indoors = float(data.indoor_dry_bulb_temperature[step])
    return {
        "occupied": 1,
        "too_hot": max(indoors - float(getattr(data, columns.COOLING_SET_POINT)[step]), 0),
        "too_cold": max(float(getattr(data, columns.HEATING_SET_POINT)[step]) - indoors, 0),
    }


def _energy(building: Any, step: int) -> dict[str, float]:
    data, battery = building.energy_simulation, building.electrical_storage
    net, stored = building.net_electricity_consumption[step], battery.electricity_consumption[step]
    controlled = float(stored) + building.chargers_electricity_consumption[step]
    demand = float(data.non_shiftable_load[step])
    served = float(building.energy_to_non_shiftable_load[step])
    for use in THERMAL_USES:
        wanted = float(getattr(data, f"{use}_demand")[step])
        ideal = getattr(data, f"{use}_demand_without_control")[step]
        tank = float(getattr(building, f"{use}_storage").energy_balance[step])
        controlled += _electricity_for(building, use, tank + wanted - ideal, step)
        demand += wanted
        served += getattr(building, f"energy_from_{use}_device")[step] - min(tank, 0)
    return {
        "month": data.month[step],
        "hour": data.hour[step],
        "net": net,
        "idle_net": net - controlled,
        "solar": -building.solar_generation[step],
        "battery": stored,
        "soc": battery.soc[step],
        "price": building.pricing.electricity_pricing[step],
        "carbon_intensity": building.carbon_intensity.carbon_intensity[step],
        "outage": building.power_outage_signal[step],
        "demand": demand,
        "unserved": max(demand - served, 0),
    }


def _electricity_for(building: Any, use: str, heat: float, step: int) -> float:
    device = getattr(building, f"{use}_device")
    if not heat:
        return 0.0
    if isinstance(device, HeatPump):
        outdoors = building.weather.outdoor_dry_bulb_temperature[step]
        return float(device.get_input_power(heat, outdoors, heating=use != "cooling"))
    return float(device.get_input_power(heat))
