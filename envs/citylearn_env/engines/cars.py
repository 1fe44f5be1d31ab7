"""Electric vehicles on the citylearn engine: charging on arrival, and unmet charge at departure.

The chargers are citylearn's own objects, and their schedules count from the episode's first row.
"""

from typing import Any

import numpy as np

ACTION = "electric_vehicle_storage"  # followed by the charger's name
PLUGGED_IN = 1
NEGLIGIBLE_KWH = 1e-3


class Chargers:
    """One building's chargers over one episode."""

    def __init__(self, building: Any, step_hours: float) -> None:
        self._building, self._step_hours = building, step_hours
        self._chargers = building.electric_vehicle_chargers or []
        self._plugged_in: dict[str, Any] = {}  # by charger, its car in the step being taken
        self._undrawn: dict[
            str, float
        ] = {}  # by charger, the kWh that charging on arrival still needs
        self.on_arrival_kwh = 0.0  # the kWh that it draws in this step, at nominal efficiency

    def begin_step(self) -> dict[str, float]:
        """Start a step. Returns the named actions that charge each car to its target soonest."""
        step, actions = self._building.time_step, {}
        self._plugged_in, self.on_arrival_kwh = {}, 0.0
        for charger in self._chargers:
            car, name = charger.connected_electric_vehicle, charger.charger_id
            most = charger.max_charging_power * self._step_hours
            if car is None:
                continue
            self._plugged_in[name], battery = car, car.battery
            lacking = _wanted_kwh(charger, car, step) - battery.energy_init
            efficiency = charger.get_efficiency(1.0, True) * np.sqrt(
                battery.power_efficiency_curve[1]
            )
            undrawn = self._undrawn.setdefault(name, max(lacking, 0.0) / efficiency[-1])
            self._undrawn[name] -= min(undrawn, most)
            self.on_arrival_kwh += min(undrawn, most)
            if lacking > NEGLIGIBLE_KWH and most > 0:
                least = 1.001 * charger.min_charging_power / charger.max_charging_power
                actions[f"{ACTION}_{name}"] = min(
                    max(lacking / efficiency.min() / most, least), 1.0
                )
        return actions

    def end_step(self, step: int) -> float:
        """The kWh by which the cars that now leave fall short of their target charge."""
        unmet = 0.0
        for charger in self._chargers:
            car = self._plugged_in.get(charger.charger_id)
            if car is not None and _leaves(charger.charger_simulation, step):
                del self._undrawn[charger.charger_id]
                stored = car.battery.soc[step] * car.battery.capacity
                lacking = _wanted_kwh(charger, car, step) - stored
                unmet += float(lacking) if lacking > NEGLIGIBLE_KWH else 0.0
        return unmet


def _wanted_kwh(charger: Any, car: Any, step: int) -> float:
    share = charger.charger_simulation.electric_vehicle_required_soc_departure[step]
    return float(share) * car.battery.capacity


def _leaves(schedule: Any, step: int) -> bool:
    """Whether the car goes after this step, even if it or another is plugged in at the next."""
    countdown, cars = schedule.electric_vehicle_departure_time, schedule.electric_vehicle_id
    return bool(
        schedule.electric_vehicle_charger_state[step + 1] != PLUGGED_IN
        or cars[step + 1] != cars[step]
        or (0 <= countdown[step] <= 1 and countdown[step + 1] > countdown[step])
    )
