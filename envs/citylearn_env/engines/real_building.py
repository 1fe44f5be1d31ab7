"""What the engine reads off one of citylearn's buildings: devices, meters and a step's flows."""

from typing import Any

import numpy as np
from citylearn.energy_model import HeatPump

from citylearn_env.data import columns
from citylearn_env.data.battery import BATTERY
from citylearn_env.data.curves import MAX_KNOTS, curve

HVAC_ACTIONS = ("cooling_device", "heating_device", "cooling_or_heating_device")
THERMAL_USES = ("cooling", "heating", "dhw")


def battery_of(building: Any, step_hours: float) -> np.ndarray:
    """The building's battery, as a BATTERY record."""
    battery, storage = np.zeros((), BATTERY), building.electrical_storage
    if storage.capacity and storage.nominal_power:
        battery["capacity"], battery["power"] = storage.capacity, storage.nominal_power
        battery["min_soc"] = 1 - storage.depth_of_discharge
        battery["initial_soc"] = max(storage.initial_soc, battery["min_soc"])
        battery["standby_loss"] = storage.loss_coefficient / step_hours
        battery["best_efficiency"] = storage.power_efficiency_curve[1].max()
        battery["worst_efficiency"] = storage.power_efficiency_curve[1].min()
        battery["power_by_soc"] = _thinned(storage.capacity_power_curve.T)
        battery["efficiency_by_power"] = _thinned(storage.power_efficiency_curve.T)
    return battery


def _thinned(knots: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    return curve(
        knots[np.linspace(0, len(knots) - 1, min(len(knots), MAX_KNOTS)).round().astype(int)]
    )


def hvac_kw(building: Any, action: str) -> float:
    if action not in HVAC_ACTIONS or action not in building.active_actions:
        return 0.0
    devices = [f"{use}_device" for use in ("cooling", "heating") if use in action]
    return max(getattr(building, device).nominal_power for device in devices)


def meters(building: Any) -> np.ndarray:
    """[rows, 2]: the load and the PV."""
    data = building.energy_simulation
    return np.column_stack(
        [data.non_shiftable_load, building.pv.get_generation(data.solar_generation)]
    )


def late_readings(building: Any, load: float, solar: float) -> dict[str, float]:
    readings = {columns.LOAD: load, columns.SOLAR: solar}
    if building.time_step == 0:  # with no step taken, citylearn shows the coming one's net load
        readings[columns.NET] = load - solar
    return readings


def temperatures(building: Any) -> dict[str, float]:
    """The indoor temperature after the last step. citylearn would show the file's instead."""
    data, now = building.energy_simulation, building.time_step
    indoors = data.indoor_dry_bulb_temperature[max(now - 1, 0)]
    return {
        columns.TEMPERATURE: indoors,
        f"{columns.TEMPERATURE}_cooling_delta": indoors
        - getattr(data, columns.COOLING_SET_POINT)[now],
        f"{columns.TEMPERATURE}_heating_delta": indoors
        - getattr(data, columns.HEATING_SET_POINT)[now],
    }


def comfort(data: Any, step: int) -> dict[str, float]:
    if not data.occupant_count[step] > 0:
        return {}
    indoors = float(data.indoor_dry_bulb_temperature[step])
    return {
        "occupied": 1,
        "too_hot": max(indoors - float(getattr(data, columns.COOLING_SET_POINT)[step]), 0),
        "too_cold": max(float(getattr(data, columns.HEATING_SET_POINT)[step]) - indoors, 0),
    }


def energy(building: Any, step: int, by_cars: float, unmet_charge: float) -> dict[str, float]:
    data, battery = building.energy_simulation, building.electrical_storage
    net, stored = building.net_electricity_consumption[step], battery.electricity_consumption[step]
    controlled = float(stored) + by_cars
    demand = float(data.non_shiftable_load[step])
    served = float(building.energy_to_non_shiftable_load[step])
    for use in THERMAL_USES:
        wanted = float(getattr(data, f"{use}_demand")[step])
        ideal = getattr(data, f"{use}_demand_without_control")[step]
        tank = float(getattr(building, f"{use}_storage").energy_balance[step])
        controlled += float(_electricity_for(building, use, tank + wanted - ideal, step))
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
        "unmet_charge": unmet_charge,
    }


def ideal_electricity(building: Any) -> np.ndarray:
    """[rows]: what cooling, heating and hot water draw when nothing controls them."""
    demands = (getattr(building.energy_simulation, f"{use}_demand") for use in THERMAL_USES)
    drawn = [
        _electricity_for(building, *pair, slice(None))
        for pair in zip(THERMAL_USES, demands, strict=True)
    ]
    return np.sum(drawn, axis=0)


def _electricity_for(building: Any, use: str, heat: Any, steps: int | slice) -> Any:
    device = getattr(building, f"{use}_device")
    if not np.any(heat):
        return 0.0 * heat
    if isinstance(device, HeatPump):
        outdoors = building.weather.outdoor_dry_bulb_temperature[steps]
        with np.errstate(divide="ignore"):  # citylearn caps the infinite efficiency that results
            return device.get_input_power(heat, outdoors, heating=use != "cooling")
    return device.get_input_power(heat)
