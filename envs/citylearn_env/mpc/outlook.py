"""Build the dataset that a schedule is planned on: the latest readings, then a forecast day."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from citylearn_env.data import columns
from citylearn_env.data.columns import DAY_MINUTES, HOLIDAY
from citylearn_env.data.dataset import Building, Dataset
from citylearn_env.data.refit import with_attributes
from citylearn_env.engines.fast import panel_attributes
from citylearn_env.errors import DatasetError
from citylearn_env.mpc import forecast

# Prices and weather are copied from the dataset's latest row that matches, trying these in turn.
MATCH_KEYS = (["month", "day_type", "minute"], ["day_type", "minute"], ["minute"])


@dataclass(frozen=True)
class Readings:
    """Meter readings, with a row for each step up to now and a column for each building."""

    load_kw: pd.DataFrame
    solar_kw: pd.DataFrame
    times: pd.DatetimeIndex  # by the local clock, of these steps and `steps_ahead` more
    prices: Mapping[str, np.ndarray]  # by the dataset's column, for the coming day
    net_load_only: tuple[str, ...] = ()  # as in `Metering`


@dataclass(frozen=True)
class Outlook:
    dataset: Dataset  # the recent past, and then the expected day
    now: int  # its row that is about to begin
    times: pd.DatetimeIndex | None  # of the coming day's steps


def steps_ahead(dataset: Dataset) -> int:
    """The steps of a day, plus the row that is observed after it."""
    return dataset.steps_in(24) + 1


def outlook(dataset: Dataset, readings: Readings | None, soc: Mapping[str, float]) -> Outlook:
    """Extend the readings by a forecast day. Without any, extend the dataset itself."""
    day, ahead = dataset.steps_in(24), steps_ahead(dataset)
    if readings:
        dataset.require_buildings(list(readings.load_kw), "readings")
        dataset = dataset.with_buildings(list(readings.load_kw))
    times = readings.times if readings else _times_beyond(dataset)
    wanted = _calendar_beyond(dataset) if times is None else _calendar(times)
    past = min(len(wanted) - ahead, (forecast.DAYS + 1) * day)
    if past <= day:
        raise DatasetError("A forecast needs over a day of readings, and is best with six weeks.")
    if not readings:  # keep the dataset's holidays
        own = _own_calendar(dataset)[:-1]
        wanted.loc[own.index] = own
    wanted = wanted[-past - ahead :].reset_index(drop=True)
    rows = _matching_rows(dataset, wanted)
    if not readings:
        rows[:past] = np.arange(dataset.steps - past, dataset.steps)

    def continued(building: Building) -> Building:
        series = building.series.iloc[rows].reset_index(drop=True)
        panel_kw = panel_attributes(dataset, building).nominal_power or 0.0
        load, solar_kw = series[columns.LOAD], series[columns.SOLAR] * panel_kw / 1000
        if readings:
            load = readings.load_kw[building.name][-past:] * dataset.step_hours
            solar_kw = readings.solar_kw[building.name][-past:]
        load, solar_kw = _with_forecast(load[:past], solar_kw[:past], wanted, day)
        series = series.assign(
            **{columns.LOAD: load, columns.SOLAR: 1000 * solar_kw, columns.DAYLIGHT_SAVING: 0},
            **{columns.MINUTES: wanted["minute"] % 60, "hour": wanted["minute"] // 60 + 1},
            **wanted[["month", "day_type"]],
        )
        for column, prices in readings.prices.items() if readings else ():
            series[column] = np.r_[series[column][:past], prices, prices[0]]
        changes: dict[str, Any] = {"pv": {"nominal_power": 1.0}}
        if building.name in soc:
            changes[columns.BATTERY] = {"initial_soc": soc[building.name]}
        return with_attributes(replace(building, series=series), changes)

    metering = dataset.schema.metering
    net_only = metering.net_load_only + (readings.net_load_only if readings else ())
    metering = metering.model_copy(update={"net_load_only": net_only})
    # Its rows are not an import's: all of the day's prices are known.
    changes = {"first_hour": None, "import_format": None, "metering": metering}
    schema = dataset.schema.model_copy(update=changes)
    buildings = tuple(map(continued, dataset.buildings))
    times = None if times is None else times[-past - ahead :]
    expected = replace(dataset, schema=schema, buildings=buildings, times=times)
    if readings and columns.PRICE in readings.prices:  # so that a policy's price forecasts agree
        prices = np.column_stack([each.series[columns.PRICE] for each in expected.buildings])
        prices = np.vstack([prices, prices[-day:]])
        expected = expected.with_price_forecasts(lambda lead: prices[lead:])
    return Outlook(expected, past, None if times is None else times[-ahead:-1])


def _with_forecast(
    load: pd.Series, solar: pd.Series, calendar: pd.DataFrame, day: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each series, followed by the mean of the scenarios that `mpc` plans on."""
    known = [np.array(each, np.float64) for each in (load, solar)]
    leads, weekend = np.arange(1, day + 1), calendar["day_type"].to_numpy() > 5
    *scenarios, weights = forecast.scenarios(
        known[0], known[1], weekend, len(load) - 1, leads, np.ones_like(leads), day
    )
    days = [each @ weights for each in scenarios]
    return np.r_[known[0], days[0], days[0][0]], np.r_[known[1], days[1], days[1][0]]


def _times_beyond(dataset: Dataset) -> pd.DatetimeIndex | None:
    if (times := dataset.local_times()) is None:
        return None
    times, step = times[:-1], pd.Timedelta(hours=dataset.step_hours)
    is_summer_time = not times.duplicated()[-1]  # if the clocks go back, an hour comes twice
    last = times[-1].tz_localize(dataset.schema.metering.timezone, is_summer_time, "shift_forward")
    ahead = pd.date_range(last + step, periods=steps_ahead(dataset), freq=step)
    return times.append(ahead.tz_localize(None))


def _calendar(times: pd.DatetimeIndex) -> pd.DataFrame:
    minute = 60 * times.hour + times.minute
    parts = {"month": times.month, "day_type": times.day_of_week + 1, "minute": minute}
    return pd.DataFrame(parts, dtype=np.int64)


def _own_calendar(dataset: Dataset) -> pd.DataFrame:
    series = dataset.buildings[0].series.reset_index(drop=True)
    return series[["month", "day_type"]].assign(minute=dataset.minutes_of_day()).astype(np.int64)


def _calendar_beyond(dataset: Dataset) -> pd.DataFrame:
    """Continue the calendar of a dataset that has no dates."""
    own = _own_calendar(dataset)
    month, day_type, minute = own.iloc[-1]
    later = minute + np.arange(steps_ahead(dataset)) * round(60 * dataset.step_hours)
    days, minutes = np.divmod(later, DAY_MINUTES)
    day_types = ((7 if day_type == HOLIDAY else day_type) - 1 + days) % 7 + 1
    ahead = pd.DataFrame({"month": month, "day_type": day_types, "minute": minutes})
    return pd.concat([own[:-1], ahead], ignore_index=True)


def _matching_rows(dataset: Dataset, wanted: pd.DataFrame) -> np.ndarray:
    own, rows = _own_calendar(dataset)[:-1].reset_index(), pd.Series(np.nan, wanted.index)
    for keys in MATCH_KEYS:
        rows = rows.fillna(wanted.join(own.groupby(keys)["index"].max(), on=keys)["index"])
    if rows.isna().any():
        raise DatasetError(f"The readings don't begin on the steps of {dataset.name}.")
    return np.array(rows, np.int64)
