"""A tariff laid over a dataset's rows: what each kWh and each kW costs at every step."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citylearn_env import columns
from citylearn_env.dataset import Dataset
from citylearn_env.errors import DatasetError
from citylearn_env.tariff import DAY_MINUTES, HOLIDAY, Period, Tariff

HOURS_AHEAD = 48  # that rates run on after the dataset's last row, for forecasts and plans


@dataclass(frozen=True, eq=False)
class Rates:
    price: np.ndarray  # [rows, buildings], per kWh imported
    buy: np.ndarray  # the same, with the carbon tax
    sell: np.ndarray  # [rows, buildings], per kWh exported
    demand: np.ndarray  # [rows, charges], per kW of the month's peak; 0 where a row doesn't count
    month: np.ndarray  # [rows], the billing month, counted from 0


def rates_of(dataset: Dataset, tariff: Tariff) -> Rates:
    calendar = _Calendar(dataset)
    prices = {}
    for key, column in (("import_price", columns.PRICE), ("export_price", columns.EXPORT_PRICE)):
        prices[key] = _continued(dataset, column)
        if tariff.sets(key):
            by_minute = calendar.prices(tariff, key)
            unset = np.isnan(by_minute)
            if column == columns.PRICE and unset.any() and not dataset.has_prices:
                raise DatasetError(
                    f"tariff.periods: they leave times with no import price, and {dataset.name} "
                    "has none of its own. Set tariff.import_price for the rest of the time."
                )
            own_share = unset.mean(1, keepdims=True)
            prices[key] = own_share * prices[key] + np.nan_to_num(by_minute).mean(1, keepdims=True)
    # citylearn keeps both series in single precision, and its costs are matched to the last digit.
    price, carbon = (
        each.astype(np.float32).astype(np.float64)
        for each in (prices["import_price"], _continued(dataset, columns.CARBON))
    )
    month = calendar.month[:, 0]
    return Rates(
        price=price,
        buy=price + tariff.carbon_tax * carbon,
        sell=prices["export_price"],
        demand=calendar.demand_charges(tariff),
        month=np.cumsum(np.diff(month, prepend=month[0]) != 0),
    )


def _continued(dataset: Dataset, column: str) -> np.ndarray:
    """[rows, buildings], with the last day repeated for the hours ahead."""
    values = np.column_stack([building.series[column] for building in dataset.buildings])
    last_day = values[-dataset.steps_in(24) :]
    ahead = np.arange(dataset.steps_in(HOURS_AHEAD)) % len(last_day)
    return np.vstack([values, last_day[ahead]]).astype(np.float64)


class _Calendar:
    """Each row's month, day type and first minute, as [rows, 1], run on through the hours ahead."""

    def __init__(self, dataset: Dataset) -> None:
        series, self._step = dataset.buildings[0].series, 60 * dataset.step_hours
        month, day_type = (series[name].to_numpy(int) for name in ("month", "day_type"))
        minute = dataset.minutes_of_day()
        later = self._step * np.arange(1, dataset.steps_in(HOURS_AHEAD) + 1)
        days_later, minute_ahead = np.divmod(minute[-1] + later.astype(int), DAY_MINUTES)
        weekday = 7 if day_type[-1] == HOLIDAY else day_type[-1]
        month_ahead = np.full(len(later), month[-1])
        if (times := dataset.local_times()) is not None:
            month_ahead = (times[-1] + pd.to_timedelta(later, unit="min")).month
        self.month = np.r_[month, month_ahead][:, None]
        self._day_type = np.r_[day_type, (weekday - 1 + days_later) % 7 + 1][:, None]
        self._minute = np.r_[minute, minute_ahead][:, None]

    def prices(self, tariff: Tariff, key: str) -> np.ndarray:
        """[rows, minutes of a step], since a price may change within one. NaN where none is set."""
        usual = np.array(tariff.given(key), float).reshape(-1)
        prices = usual[self._minutes() * len(usual) // DAY_MINUTES]
        for period in tariff.periods:
            if (price := getattr(period, key)) is not None:
                prices[self._within(period)] = price
        return prices

    def demand_charges(self, tariff: Tariff) -> np.ndarray:
        """A step counts towards a period's peak if half of it or more lies in the period."""
        charges = [
            period.demand_charge * (self._within(period).mean(1) >= 0.5)
            for period in tariff.periods
            if period.demand_charge
        ]
        if tariff.demand_charge or not charges:
            charges.insert(0, np.full(len(self.month), tariff.demand_charge))
        return np.column_stack(charges).astype(np.float64)

    def _minutes(self) -> np.ndarray:
        return (self._minute + np.arange(max(round(self._step), 1))) % DAY_MINUTES

    def _within(self, period: Period) -> np.ndarray:
        return period.covers(self.month, self._day_type, self._minutes())
