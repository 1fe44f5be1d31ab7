"""Replace the batteries or PV of a dataset's buildings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from citylearn_env.data import columns
from citylearn_env.data.battery import plain_battery
from citylearn_env.data.dataset import Building, Dataset
from citylearn_env.data.schema import Device

DEVICE_KINDS = {"pv": "PV", columns.BATTERY: "Battery"}


def with_attributes(building: Building, changes: Mapping[str, Mapping[str, Any]]) -> Building:
    """Change attributes, by device. A device that the building lacks is added."""
    devices = {}
    for key, attributes in changes.items():
        device = getattr(building.schema, key)
        device = device or Device(type=f"citylearn.energy_model.{DEVICE_KINDS[key]}")
        merged = {**(device.attributes or {}), **attributes}
        devices[key] = device.model_copy(update={"attributes": merged})
    return replace(building, schema=building.schema.model_copy(update=devices))


def with_batteries(dataset: Dataset, capacity_kwh: float, power_kw: float) -> Dataset:
    """Resize each building's battery, or add a default one of this size."""

    def refitted(building: Building) -> Building:
        size = {"capacity": capacity_kwh, "nominal_power": power_kw}
        make = {} if building.schema.electrical_storage else plain_battery(capacity_kwh, power_kw)
        building = with_attributes(building, {columns.BATTERY: make | size})
        idle = [name for name in building.schema.inactive_actions or () if name != columns.BATTERY]
        schema = building.schema.model_copy(update={"inactive_actions": idle})
        return replace(building, schema=schema)

    return replace(dataset, buildings=tuple(map(refitted, dataset.buildings)))
