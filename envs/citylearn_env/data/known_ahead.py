"""Forecasts of prices and weather that use only what was known at the time."""

from dataclasses import replace

import numpy as np

from citylearn_env.data import columns
from citylearn_env.data.columns import DAY_MINUTES
from citylearn_env.data.dataset import Building, Dataset

PUBLICATION_MINUTE = 16 * 60  # by this time, day-ahead markets have published tomorrow's prices


def published_steps(minutes: np.ndarray, day_steps: int, is_real_time: bool) -> np.ndarray:
    """How many steps have a published price, counting from each row's own.

    `minutes` says when each row starts, in minutes after midnight.
    """
    if is_real_time:
        return np.ones_like(minutes)
    horizon = DAY_MINUTES * (1 + (minutes >= PUBLICATION_MINUTE)) - minutes
    return -(-horizon * day_steps // DAY_MINUTES)


def forecasts(
    name: str, values: np.ndarray, minutes: np.ndarray, day_steps: int, is_real_time: bool = False
) -> dict[str, np.ndarray]:
    """The forecast columns of the price or of a weather variable.

    A price that is published is given as it is. Anything else is forecast by the latest value
    that is known for the same time of day, or by 0 while none is known.
    """
    rows = np.arange(len(values))
    first_unknown = rows
    if name == columns.PRICE:
        published = published_steps(minutes, day_steps, is_real_time)
        first_unknown = np.minimum(rows + published, len(values))
    ahead = {}
    for ending, hours in columns.FORECAST_HOURS.items():
        target = rows + hours * day_steps // 24
        days_back = ((target - first_unknown) // day_steps + 1).clip(0)
        latest = values[(target - days_back * day_steps).clip(0)]
        ahead[f"{name}_{ending}"] = np.where(first_unknown > 0, latest, 0)
    return ahead


def without_hindsight(dataset: Dataset) -> Dataset:
    """Replace the forecasts of import formats 1 and 2, which hold what later happened."""
    if dataset.schema.import_format not in (1, 2):
        return dataset
    clock = dataset.minutes_of_day(), dataset.steps_in(24)

    def corrected(building: Building) -> Building:
        series = building.series
        for name in (columns.PRICE, *columns.WEATHER):
            series = series.assign(**forecasts(name, series[name].to_numpy(), *clock))
        return replace(building, series=series)

    return replace(dataset, buildings=tuple(map(corrected, dataset.buildings)))
