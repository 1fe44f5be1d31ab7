"""A made-up school and shop in Berlin, with PV, batteries and a demand charge, over 2025."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from citylearn_env import Baselines, Dataset, DistrictSettings, Tariff, import_meters, load_dataset
from citylearn_env.simulation.monthly_bills import monthly_bills

ZONE = "Europe/Berlin"
TIMES = pd.date_range("2025-01-01", "2025-12-31 23:45", freq="15min", tz=ZONE)
BATTERIES = "building,capacity_kwh,power_kw,efficiency\nschool,40,20,0.9\nshop,20,10,0.9\n"
TARIFF = Tariff.model_validate(
    {
        "import_price": 0.28,
        "export_price": 0.07,
        "demand_charge": 12,
        "periods": [{"hours": "22:00-06:00", "import_price": 0.18}],
    }
)
SEASONS = ("winter", "spring", "summer", "autumn")


def school_and_shop(first: str = "2025-01", last: str = "2025-12", seed: int = 1) -> Dataset:
    """These months of their meters, imported. The seed draws the clouds and the loads' noise."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, meters = Path(scratch), _meters(np.random.default_rng(seed))
        paths = [folder / f"{name}.csv" for name in meters]
        for path, meter in zip(paths, meters.values(), strict=True):
            meter.loc[first:last].to_csv(path, index_label="time")
        (folder / "batteries.csv").write_text(BATTERIES)
        import_meters(paths, folder / "batteries.csv", folder / "mine", timezone=ZONE)
        return load_dataset(folder / "mine")


def bills_under(controller: str, dataset: Dataset, **settings) -> pd.DataFrame:
    """The bills at `TARIFF`, indexed by building, season and month."""
    rollout = Baselines(dataset, DistrictSettings(tariff=TARIFF, **settings)).play(controller)
    bills = pd.DataFrame(monthly_bills(rollout))
    bills["season"] = [SEASONS[int(month[-2:]) % 12 // 3] for month in bills["month"]]
    return bills.set_index(["building", "season", "month"])


def _meters(random: np.random.Generator) -> dict[str, pd.DataFrame]:
    hour, day = (TIMES.hour + TIMES.minute / 60).to_numpy(), TIMES.day_of_year.to_numpy()
    sun = _clear_sky() * random.uniform(0.25, 1, 367)[day]

    def meter(load_kw: np.ndarray, noise: float, panel_kw: float) -> pd.DataFrame:
        load_kw = load_kw * random.normal(1, noise, len(TIMES)).clip(0.4)
        kwh = {"load_kwh": load_kw / 4, "solar_kwh": panel_kw * sun / 4}
        return pd.DataFrame(kwh, TIMES).round(3)

    def between(start: float, end: float) -> np.ndarray:
        return (hour >= start) & (hour < end)

    is_term = (TIMES.day_of_week < 5) & ((day <= 204) | (day >= 248))
    season = 1 + 0.2 * np.cos(2 * np.pi * (day - 15) / 365)
    school = (6 + is_term * (26 * between(7.5, 16) + 14 * between(11, 13))) * season
    shop = 5 + 11 * (TIMES.day_of_week < 6) * between(8, 20)
    return {"school": meter(school, 0.12, 60), "shop": meter(shop, 0.15, 30)}


def _clear_sky() -> np.ndarray:
    """The sine of the sun's elevation, or 0 at night."""
    utc, latitude = TIMES.tz_convert("UTC"), np.radians(52.5)
    hour_angle = np.radians(15 * (utc.hour + utc.minute / 60 + 0.9 - 12).to_numpy())
    declination = np.radians(-23.4 * np.cos(2 * np.pi * (TIMES.day_of_year.to_numpy() + 10) / 365))
    daily = np.cos(latitude) * np.cos(declination) * np.cos(hour_angle)
    return (np.sin(latitude) * np.sin(declination) + daily).clip(0)
