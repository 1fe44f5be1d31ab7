"""Small made-up districts, and ways to drive them."""

import json
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env import Act, Dataset, Districts, import_meters, load_dataset
from citylearn_env.data import columns

PHASE_1 = "citylearn_challenge_2022_phase_1"
COMFORT = "citylearn_challenge_2023_phase_1"
BATTERY = {"capacity": 6.4, "nominal_power": 5.0, "efficiency": 0.9, "loss_coefficient": 0.0}
LOSSLESS = {
    "capacity": 10.0,
    "nominal_power": 5.0,
    "loss_coefficient": 0.0,
    "capacity_loss_coefficient": 0.0,
    "power_efficiency_curve": [[0, 1], [1, 1]],
    "capacity_power_curve": [[0, 1], [1, 1]],
}

public = cache(load_dataset)


def write_district(
    folder: Path,
    hours: int = 72,
    batteries: tuple[dict | None, ...] = (BATTERY, BATTERY),
    load: Callable[[np.ndarray], np.ndarray] | None = None,
    solar_kw: float = 4.0,
    per_hour: int = 1,
) -> Path:
    """Buildings B1, B2, ... from midnight on. Power costs 0.5 from 16:00 to 21:00, else 0.2."""
    folder.mkdir(exist_ok=True)
    random, row = np.random.default_rng(0), np.arange(hours * per_hour + 1) // per_hour
    clock = row % 24

    def write(name, table):
        pd.DataFrame(table).to_csv(folder / name, index=False)
        return name

    price = np.where((clock >= 16) & (clock < 21), 0.5, 0.2)
    shared = {
        "weather": write("weather.csv", dict.fromkeys(columns.REQUIRED["weather"], 20 + clock)),
        "pricing": write("pricing.csv", dict.fromkeys(columns.REQUIRED["pricing"], price)),
        "carbon_intensity": write("carbon.csv", {columns.CARBON: 0.1 + clock / 100}),
    }
    buildings = {}
    for number, battery in enumerate(batteries, start=1):
        energy = {
            "month": 1 + row // 48 % 12,  # short months, for the demand charge
            "hour": clock + 1,
            "day_type": 1 + row // 24 % 7,
            columns.TEMPERATURE: None,
            columns.LOAD: load(clock) if load else random.uniform(0.2, 3, len(row)).round(3),
            columns.SOLAR: np.where((clock >= 10) & (clock < 14), 1000, 0),
            **dict.fromkeys(columns.THERMAL_DEMANDS, 0),
        }
        if per_hour > 1:
            energy[columns.MINUTES] = np.arange(len(row)) % per_hour * 60 // per_hour
        buildings[f"B{number}"] = {
            "energy_simulation": write(f"B{number}.csv", energy),
            **shared,
            "pv": _device("PV", {"nominal_power": solar_kw}),
            columns.BATTERY: battery and _device("Battery", battery),
            "inactive_actions": [] if battery else [columns.BATTERY],
        }
    observed = (
        *columns.CALENDAR,
        columns.PRICE,
        f"{columns.PRICE}_predicted_1",
        columns.LOAD,
        columns.SOLAR,
        columns.SOC,
        columns.NET,
    )
    schema = {
        "random_seed": 7,
        "simulation_start_time_step": 0,
        "simulation_end_time_step": hours * per_hour,
        **({"seconds_per_time_step": 3600 // per_hour} if per_hour > 1 else {}),
        "observations": {name: {"active": True} for name in observed},
        "actions": {columns.BATTERY: {"active": True}},
        "buildings": buildings,
    }
    (folder / "schema.json").write_text(json.dumps(schema))
    return folder


def district(**options) -> Dataset:
    """Its files are gone by the time it is used."""
    with tempfile.TemporaryDirectory() as folder:
        return load_dataset(write_district(Path(folder), **options))


def imported(folder: Path, times, load, solar=0.0, price=0.3, **options) -> Dataset:
    """`folder/mine`, from hourly readings in kW: one home, with a lossless 10 kWh battery."""
    table = {"time": times, "load_kw": load, "solar_kw": solar, "price_per_kwh": price}
    pd.DataFrame(table).dropna(axis=1).to_csv(folder / "home.csv", index=False)
    (folder / "batteries.csv").write_text("building,capacity_kwh,power_kw,efficiency\nhome,10,5,1")
    import_meters([folder / "home.csv"], folder / "batteries.csv", folder / "mine", **options)
    return load_dataset(folder / "mine")


def edit_schema(folder: Path, place: str, value) -> Path:
    schema = section = json.loads((folder / "schema.json").read_text())
    *parents, last = place.split("/")
    for key in parents:
        section = section[key]
    section[last] = value
    (folder / "schema.json").write_text(json.dumps(schema))
    return folder


def at_random(districts: Districts) -> Act:
    random, shape = np.random.default_rng(0), (districts.count, *districts.action_low.shape)
    return lambda observation: random.uniform(districts.action_low, districts.action_high, shape)


def seen(districts: Districts, name: str) -> np.ndarray:
    return districts.observation[..., districts.observation_names.index(name)].copy()


def reward_exports(flows: np.ndarray) -> np.ndarray:
    return -flows["net"]


def reward_one_number(flows: np.ndarray) -> float:
    return 1.0


def _device(kind: str, attributes: dict) -> dict:
    return {"type": f"citylearn.energy_model.{kind}", "attributes": attributes}
