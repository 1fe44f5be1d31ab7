"""Battery parameters. Those left out get the random defaults that citylearn 3.0.2 gives them."""

import hashlib
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat

from citylearn_env.data.columns import BATTERY as DEVICE_KEY
from citylearn_env.data.curves import CURVE, Knots, curve
from citylearn_env.data.dataset import Building, Dataset
from citylearn_env.data.schema import Device, Section, checked

USUAL_EFFICIENCY = 0.9
USUAL_WEAR = 1e-5  # as in the 2022 datasets
BATTERY = np.dtype(
    [
        ("capacity", np.float64),  # kWh, when new
        ("power", np.float64),  # kW
        ("min_soc", np.float64),
        ("initial_soc", np.float64),
        ("standby_loss", np.float64),  # share of the charge, per hour
        ("wear", np.float64),  # share of the capacity, per cycle
        ("best_efficiency", np.float64),  # round trip
        ("worst_efficiency", np.float64),
        ("efficiency_by_power", CURVE),
        ("power_by_soc", CURVE),
    ]
)


def _rising(knots: Knots) -> Knots:
    if len(knots) < 2 or any(left[0] >= right[0] for left, right in pairwise(knots)):
        raise ValueError("a curve needs two points or more, from left to right")
    return knots


Share = Annotated[float, Field(ge=0, le=1)]
Efficiency = Annotated[float, Field(gt=0, le=1)]


class BatteryAttributes(Section):
    capacity: NonNegativeFloat | None = None
    nominal_power: NonNegativeFloat | None = None
    efficiency: Efficiency | None = None
    depth_of_discharge: Share | None = None
    initial_soc: Share | None = None
    loss_coefficient: Share | None = None
    capacity_loss_coefficient: Share | None = None
    power_efficiency_curve: (
        Annotated[list[tuple[float, Efficiency]], AfterValidator(_rising)] | None
    ) = None
    capacity_power_curve: Annotated[Knots, AfterValidator(_rising)] | None = None
    random_seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None


def battery_attributes(dataset: Dataset, building: Building) -> BatteryAttributes:
    device = building.schema.electrical_storage
    source = f"{dataset.folder / 'schema.json'}: the battery of {building.name}"
    return checked(BatteryAttributes, (device and device.attributes) or {}, source)


def battery_of(dataset: Dataset, building: Building) -> np.ndarray:
    """One BATTERY record. A building without a battery gets one of no capacity."""
    battery = np.zeros((), BATTERY)
    device, given = building.schema.electrical_storage, battery_attributes(dataset, building)
    if not (device and given.capacity and given.nominal_power):
        return battery
    seed = _either(given.random_seed, _device_seed(dataset, building, device))
    draw = np.random.RandomState(int(seed)).random_sample()

    def between(low: float, high: float) -> float:
        # citylearn reseeds before every draw, so all the defaults use the same random number.
        return low + (high - low) * draw

    efficiency = _either(given.efficiency, between(0.9, 0.98))
    efficiency_by_power = given.power_efficiency_curve or [
        (0, efficiency * between(0.85, 0.9)),
        (between(0.25, 0.35), efficiency * between(0.9, 0.95)),
        (between(0.65, 0.75), efficiency * between(0.98, 1)),
        (between(0.75, 0.85), efficiency),
        (1, efficiency * between(0.95, 0.98)),
    ]
    power_by_soc = given.capacity_power_curve or [
        (0, between(0.95, 1)),
        (between(0.75, 0.85), between(0.9, 0.95)),
        (1, between(0.2, 0.3)),
    ]
    min_soc = 1 - _either(given.depth_of_discharge, 1)
    battery["capacity"], battery["power"] = given.capacity, given.nominal_power
    battery["min_soc"], battery["initial_soc"] = min_soc, max(given.initial_soc or 0, min_soc)
    battery["standby_loss"] = _either(given.loss_coefficient, between(0.001, 0.009))
    battery["wear"] = _either(given.capacity_loss_coefficient, between(1e-5, 1e-4))
    battery["best_efficiency"] = max(y for _, y in efficiency_by_power)
    battery["worst_efficiency"] = min(y for _, y in efficiency_by_power)
    battery["efficiency_by_power"] = curve(efficiency_by_power)
    battery["power_by_soc"] = curve(power_by_soc)
    return battery


def plain_battery(
    capacity: float, power: float, efficiency: float = USUAL_EFFICIENCY
) -> dict[str, Any]:
    """A battery's attributes, with flat curves. citylearn randomises any that are not given."""
    return {
        "capacity": capacity,
        "nominal_power": power,
        "efficiency": efficiency,
        "loss_coefficient": 0.0,
        "capacity_loss_coefficient": USUAL_WEAR,
        "power_efficiency_curve": [[0, efficiency], [1, efficiency]],
        "capacity_power_curve": [[0, 1], [1, 1]],
    }


def action_limit(batteries: np.ndarray) -> np.ndarray:
    """The share of its capacity that each battery can move in an hour."""
    capacity = batteries["capacity"]
    return np.divide(batteries["power"], capacity, out=np.zeros(len(capacity)), where=capacity > 0)


def _device_seed(dataset: Dataset, building: Building, device: Device) -> int:
    building_type = building.schema.type or "citylearn.citylearn.Building"
    md5, total = hashlib.md5(usedforsecurity=False), 0
    for part in (building.name, building_type, DEVICE_KEY, device.type):
        md5.update(part.encode())
        total += int(md5.hexdigest(), 16)
    return int(str(total * ((dataset.schema.random_seed or 0) + 1))[:9])


def _either(given: float | None, default: float) -> float:
    return default if given is None else given
