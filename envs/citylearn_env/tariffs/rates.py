"""A tariff applied to a dataset's rows: what each kWh and each kW costs at every step."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citylearn_env.data import columns
from citylearn_env.data.columns import DAY_MINUTES, HOLIDAY
from citylearn_env.data.dataset import Dataset
from citylearn_env.data.known_ahead import published_steps
from citylearn_env.errors import DatasetError
from citylearn_env.tariffs.public_holidays import are_holidays
from citylearn_env.tariffs.standing_charge import daily_and_monthly
from citylearn_env.tariffs.tariff import Period, Tariff

HOURS_AHEAD = 48  # rates extend this far past the dataset's last row, for forecasts and plans
SUNDAY = 7
MONTH_DAYS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


@dataclass(frozen=True, eq=False)
class Rates:
    price: np.ndarray  # [rows, buildings], per kWh imported
    buy: np.ndarray  # the same, with the carbon tax
    sell: np.ndarray  # [rows, buildings], per kWh exported
    demand: np.ndarray  # [rows, charges], per kW of the month's peak; 0 where a row doesn't count
    days: np.ndarray  # [rows], the share of its day that each covers
    standing: np.ndarray  # [rows], each building's share of the standing charge
    month: np.ndarray  # [rows], the billing month, counted from 0
    month_steps: np.ndarray  # [months], the length of each, with any part that the data lacks
    step_hours: float
    published: np.ndarray  # [rows], how many steps' prices are known at each row, from its own on
    price_guess: np.ndarray  # like `price` and `sell`: what is expected before they are published
    sell_guess: np.ndarray

    def price_forecast(self, lead: int) -> np.ndarray:
        """[rows, buildings]: the price `lead` steps ahead, as it is known at each row."""
        rows = np.arange(len(self.price) - lead)
        is_known = lead < self.published[rows, None]
        return np.where(is_known, self.price[rows + lead], self.price_guess[rows + lead])

    def month_shares(self, rows: np.ndarray) -> np.ndarray:
        """[months]: the share of each billing month that these rows cover."""
        return np.bincount(self.month[rows], minlength=len(self.month_steps)) / self.month_steps

    def peak_prices(self, rows: np.ndarray) -> np.ndarray:
        """[rows, charges], per kWh of the highest step. Part of a month pays its share."""
        shares = self.month_shares(rows)[self.month[rows], None]
        return self.demand[rows] / self.step_hours * shares


def rates_of(dataset: Dataset, tariff: Tariff) -> Rates:
    if tariff.needs_local_time and not dataset.schema.metering.has_local_clock:
        raise DatasetError(
            f"tariff: its hours and days are local, and the times of {dataset.name} are not. "
            "Import the meters again with their zone, as in --timezone Europe/Berlin."
        )
    calendar, day = _Calendar(dataset, tariff.holidays), dataset.steps_in(24)
    price, price_guess = _prices(dataset, tariff, calendar, "import_price", columns.PRICE)
    sell, sell_guess = _prices(dataset, tariff, calendar, "export_price", columns.EXPORT_PRICE)
    # citylearn keeps these series in single precision, and its costs are matched to the last digit.
    price, price_guess, carbon = (
        each.astype(np.float32).astype(np.float64)
        for each in (price, price_guess, _continued(dataset, columns.CARBON))
    )
    month = np.cumsum(np.diff(calendar.month[:, 0], prepend=calendar.month[0]) != 0)
    published = np.full(len(month), 2 * day)  # CityLearn's prices are tariffs, known in advance
    if dataset.schema.is_imported:
        is_real_time = dataset.schema.metering.has_real_time_prices
        published = published_steps(calendar.minute[:, 0], day, is_real_time)
    month_steps, days = _month_steps(dataset, month), 1 / _day_steps(calendar.minute[:, 0], day)
    daily, monthly = daily_and_monthly(tariff.standing_charge)
    return Rates(
        price=price,
        buy=price + tariff.carbon_tax * carbon,
        sell=sell,
        demand=calendar.demand_charges(tariff),
        days=days,
        standing=daily * days + monthly / month_steps[month],
        month=month,
        month_steps=month_steps,
        step_hours=dataset.step_hours,
        published=published,
        price_guess=price_guess,
        sell_guess=sell_guess,
    )


def _prices(
    dataset: Dataset, tariff: Tariff, calendar: "_Calendar", key: str, column: str
) -> np.ndarray:
    """[2, rows, buildings]: the prices, and a guess that takes the dataset's from a day earlier."""
    own = _continued(dataset, column)
    own = np.stack([own, own[(np.arange(len(own)) - dataset.steps_in(24)).clip(0)]])
    if not tariff.sets(key):
        return own
    by_minute = calendar.prices(tariff, key)
    unset = np.isnan(by_minute)
    if column == columns.PRICE and unset.any() and not dataset.has_prices:
        raise DatasetError(
            f"tariff.periods: they leave times with no import price, and {dataset.name} "
            "has none of its own. Set tariff.import_price for the rest of the time."
        )
    return unset.mean(1, keepdims=True) * own + np.nan_to_num(by_minute).mean(1, keepdims=True)


def _month_steps(dataset: Dataset, month: np.ndarray) -> np.ndarray:
    """The data may begin and end within a month, so those two are completed from the calendar."""
    steps, last = np.bincount(month).astype(np.float64), dataset.steps
    if (times := dataset.local_times()) is None:
        for row in (0, -1):
            number = int(dataset.buildings[0].series["month"].iloc[row])
            steps[month[row]] = max(
                int(np.count_nonzero(month[:last] == month[row])),
                dataset.steps_in(24 * MONTH_DAYS[number - 1]),
            )
        return steps
    step = pd.Timedelta(hours=dataset.step_hours)
    steps[month[last - 1]] = np.count_nonzero(month[:last] == month[last - 1])
    steps[0] += (times[0] - times[0].to_period("M").start_time) / step
    month_end = (times[last - 1].to_period("M") + 1).start_time
    steps[month[last - 1]] += (month_end - times[last - 1]) / step - 1
    return steps


def _day_steps(minutes: np.ndarray, usual: int) -> np.ndarray:
    """[rows]: the length of each row's day, which differs from the usual when the clocks change."""
    day = np.cumsum(np.diff(minutes, prepend=minutes[0]) < -DAY_MINUTES / 4)
    steps = np.bincount(day)
    if minutes[0]:
        steps[0] = usual
    steps[-1] = usual
    return steps[day]


def _continued(dataset: Dataset, column: str) -> np.ndarray:
    """[rows, buildings], with the last day repeated for the hours ahead."""
    values = np.column_stack([building.series[column] for building in dataset.buildings])
    last_day = values[-dataset.steps_in(24) :]
    ahead = np.arange(dataset.steps_in(HOURS_AHEAD)) % len(last_day)
    return np.vstack([values, last_day[ahead]]).astype(np.float64)


class _Calendar:
    """Each row's month, day type and first minute, as [rows, 1], extended by the hours ahead."""

    def __init__(self, dataset: Dataset, holidays: tuple[str, ...]) -> None:
        series, self._step = dataset.buildings[0].series, 60 * dataset.step_hours
        month, day_type = (series[name].to_numpy(int) for name in ("month", "day_type"))
        minute = dataset.minutes_of_day()
        later = self._step * np.arange(1, dataset.steps_in(HOURS_AHEAD) + 1)
        days_later, minute_ahead = np.divmod(minute[-1] + later.astype(int), DAY_MINUTES)
        weekday = SUNDAY if day_type[-1] == HOLIDAY else day_type[-1]
        month_ahead = np.full(len(later), month[-1])
        if (times := dataset.local_times()) is not None:
            times = times.append(times[-1] + pd.to_timedelta(later, unit="min"))
            month_ahead = times[len(month) :].month
        self.month = np.r_[month, month_ahead][:, None]
        self._day_type = np.r_[day_type, (weekday - 1 + days_later) % 7 + 1][:, None]
        self.minute = np.r_[minute, minute_ahead][:, None]
        self._is_listed = np.zeros(self.month.shape, bool)  # among the tariff's holidays
        if holidays:
            if times is None:
                raise DatasetError(
                    f"tariff.holidays: {dataset.name} has no dates. Leave them out: its day_type "
                    "column marks its own."
                )
            self._is_listed[:, 0] = are_holidays(holidays, times)
            self._day_type[self._is_listed] = HOLIDAY

    def prices(self, tariff: Tariff, key: str) -> np.ndarray:
        """[rows, minutes of a step], since a price may change within one. NaN where none is set."""
        usual = np.array(getattr(tariff, key), float).reshape(-1)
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
        return (self.minute + np.arange(max(round(self._step), 1))) % DAY_MINUTES

    def _within(self, period: Period) -> np.ndarray:
        as_sundays, minutes = np.where(self._is_listed, SUNDAY, self._day_type), self._minutes()
        within = period.covers(self.month, self._day_type, minutes)
        return within | period.covers(self.month, as_sundays, minutes)
