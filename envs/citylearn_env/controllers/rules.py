"""Rules for the batteries, against which a trained controller is measured."""

from collections.abc import Callable, Sequence
from itertools import pairwise, starmap

import numpy as np

from citylearn_env.data import columns
from citylearn_env.engines.grid_following import NO_SET_POINT
from citylearn_env.errors import DatasetError
from citylearn_env.mpc.planner import MPC_ACTION, OBSERVATIONS
from citylearn_env.simulation.districts import Districts
from citylearn_env.simulation.rollout import Act

CHARGING_HOURS = 6
EVENING = range(16, 21)  # taken as the expensive hours when the price never changes


def no_battery(districts: Districts) -> Act:
    idle = battery_actions(districts, NO_SET_POINT if districts.settings.follows_grid else 0.0)
    return lambda observation: idle


def self_consumption(districts: Districts) -> Act:
    """Store the PV surplus and cover the deficit, as far as the observation shows them."""
    if districts.settings.follows_grid:
        no_import = battery_actions(districts, 0.0)
        return lambda observation: no_import
    net_load, per_kwh = _net_load_reader(districts, "self-consumption"), action_per_kwh(districts)
    return lambda seen: battery_actions(districts, -net_load(seen) * per_kwh)


def model_predictive(districts: Districts) -> Act:
    """Plan the next day on a forecast from recent days, and take the plan's first step."""
    planner = districts.make_planner()
    advice = np.zeros((*districts.flows.shape, len(OBSERVATIONS)), np.float32)

    def act(observation: np.ndarray) -> np.ndarray:
        planner.plan(
            advice, observation, districts.rows, districts.month_peak_kw(), ~districts.done
        )
        return battery_actions(districts, advice[..., OBSERVATIONS.index(MPC_ACTION)])

    return act


def time_of_use(districts: Districts) -> Act:
    """Charge evenly in the cheap hours, and discharge evenly in the expensive ones."""
    minutes = districts.dataset.minutes_of_day()
    rates, is_real_time = districts.rates, districts.dataset.schema.metering.has_real_time_prices
    known = rates.price_guess if is_real_time else rates.price
    hour, prices = minutes // 60, known[: len(minutes)]
    shares = np.stack([_daily_schedule(hour, own, EVENING)[hour] for own in prices.T], axis=1)
    tariff, edges = districts.settings.tariff, np.flatnonzero(minutes == 0)
    has_periods = any(period.import_price is not None for period in tariff.periods)
    # Imported prices are published a day ahead, so their mean over later days can't be used.
    is_day_ahead = districts.dataset.schema.is_imported and tariff.import_price is None
    if is_day_ahead:
        edges = np.unique([0, *edges, len(minutes)])
    if has_periods or is_day_ahead:  # each day follows its own prices
        fallback = () if has_periods else EVENING
        for day in starmap(slice, pairwise(edges)):
            for building, own in enumerate(prices[day].T):
                shares[day, building] = _daily_schedule(hour[day], own, fallback)[hour[day]]
    if districts.settings.follows_grid:
        return _as_set_points(districts, shares * districts.capacity_kwh)
    return lambda observation: battery_actions(districts, shares[districts.rows])


def battery_actions(districts: Districts, values: np.ndarray | float) -> np.ndarray:
    """Actions that move the batteries, and leave every other store at rest."""
    actions = np.zeros((districts.count, *districts.action_low.shape))
    if columns.BATTERY in districts.action_names:
        actions[..., districts.action_names.index(columns.BATTERY)] = values
    return actions


def action_per_kwh(districts: Districts) -> np.ndarray:
    """The action with which each battery takes in 1 kWh in a step."""
    kwh = districts.capacity_kwh * districts.dataset.step_hours
    return np.divide(1, kwh, out=np.zeros_like(kwh), where=kwh > 0)


def _net_load_reader(districts: Districts, rule: str) -> Callable[[np.ndarray], np.ndarray]:
    """A function from observations to the load less PV that they show, in kWh."""
    names = districts.observation_names
    if columns.LOAD not in names or columns.SOLAR not in names:
        raise DatasetError(
            f"{rule} needs the observations {columns.LOAD} and {columns.SOLAR}. "
            f"Make both active in the schema of {districts.dataset.name}."
        )
    load, solar = names.index(columns.LOAD), names.index(columns.SOLAR)
    return lambda seen: seen[..., load] - seen[..., solar]


def _as_set_points(districts: Districts, battery_kw: np.ndarray) -> Act:
    """Add each row's planned power to the latest net load, but never aim at an export."""
    net_load = _net_load_reader(districts, "time-of-use")

    def act(observation: np.ndarray) -> np.ndarray:
        planned = battery_kw[districts.rows]
        set_points = (net_load(observation) / districts.dataset.step_hours + planned).clip(0)
        return battery_actions(districts, np.where(planned == 0, NO_SET_POINT, set_points))

    return act


def _daily_schedule(hour: np.ndarray, prices: np.ndarray, fallback: Sequence[int]) -> np.ndarray:
    """Each hour's battery action. At a constant price, the `fallback` hours count as expensive."""
    hours = np.arange(24)
    usual = np.array([prices[hour == each].mean() if each in hour else 0 for each in hours])
    usual = np.round(usual / (np.abs(usual).max() or 1), 2)  # a price within 1% counts as equal
    expensive = usual > (usual.min() + usual.max()) / 2
    if not expensive.any():
        expensive = np.isin(hours, fallback)
    if not expensive.any():
        return np.zeros(24)
    wait = ((hours[expensive, None] - hours) % 24).min(0)  # among equal prices, charge last
    charging = [each for each in np.lexsort((wait, usual)) if not expensive[each]][:CHARGING_HOURS]
    return np.isin(hours, charging) / len(charging) - expensive / expensive.sum()
