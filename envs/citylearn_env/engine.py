"""What an engine provides. Bills, rewards and metrics are built on this alone."""

from typing import Protocol

import numpy as np

# One building over one step. Energy is in kWh, and "idle" is the same step with no control.
FLOWS = np.dtype(
    [
        ("month", np.int64),
        ("hour", np.int64),  # 1 to 24; hour 1 starts at midnight
        ("net", np.float64),  # taken from the grid; an export is negative
        ("idle_net", np.float64),
        ("solar", np.float64),
        ("battery", np.float64),  # into the battery; a discharge is negative
        ("soc", np.float64),  # state of charge afterwards, 0 to 1
        ("price", np.float64),
        ("carbon_intensity", np.float64),
        ("bill", np.float64),
        ("idle_bill", np.float64),
        ("peak_rise", np.float64),  # of the district's highest import today, per building
        ("idle_peak_rise", np.float64),
        ("occupied", np.float64),  # 1 if anyone is in a building with an indoor temperature
        ("too_hot", np.float64),  # °C above the cooling set point, while occupied
        ("too_cold", np.float64),  # °C below the heating set point, while occupied
        ("outage", np.float64),  # 1 while the grid is down
        ("demand", np.float64),  # electric and thermal
        ("unserved", np.float64),
        ("unmet_charge", np.float64),  # kWh short of target, in cars that leave after this step
    ]
)
COMFORT_RANGE = 2.0  # °C either side of the set points, as in citylearn's KPIs


class Engine(Protocol):
    """The physics of `count` copies of a district. `where` picks the copies that take part."""

    name: str
    observation_names: list[str]
    action_names: list[str]
    action_low: np.ndarray  # [buildings, actions]; both bounds are 0 for a device that is absent
    action_high: np.ndarray
    hvac_kw: np.ndarray  # [buildings, actions]; what heating or cooling draws at an action of 1
    batteries: np.ndarray  # [buildings] of battery.BATTERY
    observation: np.ndarray  # [count, buildings, features]
    flows: np.ndarray  # [count, buildings] of FLOWS, except the bills and peak rises

    def reset(self, rows: np.ndarray, stops: np.ndarray, where: np.ndarray) -> None: ...

    def step(self, rows: np.ndarray, actions: np.ndarray, where: np.ndarray) -> None:
        """Simulate each copy's row, and observe the next."""

    def metered(self) -> tuple[np.ndarray, np.ndarray]:
        """The uncontrolled load, without cars, and the PV, in kWh [rows, buildings]."""

    def state(self) -> dict[str, np.ndarray] | None:
        """Writable views of the engine's whole state, or None if it can't be saved."""
