"""What model-predictive control may know of a district: past readings, and the published prices."""

from typing import NamedTuple

import numpy as np

from citylearn_env.data import columns
from citylearn_env.data.dataset import Dataset
from citylearn_env.engine import Engine
from citylearn_env.errors import DatasetError
from citylearn_env.mpc.dynamic_program import lowest_peak
from citylearn_env.settings import WEEK_HOURS, DistrictSettings, Split
from citylearn_env.tariffs.rates import Rates

# The month's unavoidable peak is judged from these past days. Too high a guess is paid for.
PEAK_DAYS, UNGUARDED_PEAK_DAYS = 7, 28


class Inputs(NamedTuple):
    load: np.ndarray  # [building, reading], in kWh
    solar: np.ndarray
    weekend: np.ndarray  # [reading]
    latest: np.ndarray  # [row]: the last reading that is known when acting at that row, or -1
    late: bool  # whether that is of the step before
    follows_grid: bool  # whether actions are set points for the grid
    guards_peaks: bool  # as in `DistrictSettings`
    price: np.ndarray  # [building, row], to over a day past the last row
    sell: np.ndarray
    published: np.ndarray  # this and the next two are as in `Rates`
    price_guess: np.ndarray
    sell_guess: np.ndarray
    carbon_tax: np.ndarray  # per kWh; unlike the prices, it isn't known ahead
    demand: np.ndarray  # [row, charge], per kW
    billed_net: np.ndarray  # [building, charge, reading]; −∞ where the charge doesn't apply
    least_peak_kw: np.ndarray  # [building, day, charge]: the month's unavoidable peak
    batteries: np.ndarray  # one that can't be controlled has no capacity
    day_steps: int


def inputs_of(
    dataset: Dataset, settings: DistrictSettings, split: Split, rates: Rates, engine: Engine
) -> Inputs:
    batteries, is_battery = engine.batteries.copy(), np.equal(engine.action_names, columns.BATTERY)
    batteries["capacity"] *= engine.action_high[:, is_battery].any(1) & (batteries["min_soc"] < 1)
    load, solar, late = _readings(dataset, settings, engine, batteries["capacity"] > 0)

    # Training must not depend on a held-out week, so forecasts leave out its readings too.
    weeks = np.arange(len(load)) // dataset.steps_in(WEEK_HOURS) + 1
    known = np.flatnonzero(~np.isin(weeks, settings.held_out_weeks) | (split != "train"))
    latest = np.searchsorted(known, np.arange(len(load)) - late, side="right") - 1
    day_steps = dataset.steps_in(24)
    billed_net = np.where(rates.demand[: len(load)].T > 0, (load - solar).T[:, None], -np.inf)
    carbon_tax = rates.buy - rates.price
    if late and columns.CARBON in dataset.measured_conditions:
        carbon_tax = np.vstack([0 * carbon_tax[:1], carbon_tax[:-1]])
    inputs = Inputs(
        load=_by_building(load[known]),
        solar=_by_building(solar[known]),
        weekend=dataset.buildings[0].series["day_type"].to_numpy()[known] > 5,
        latest=latest,
        late=late,
        follows_grid=settings.follows_grid,
        guards_peaks=settings.guard_peaks,
        price=_by_building(rates.price),
        sell=_by_building(rates.sell),
        published=rates.published,
        price_guess=_by_building(rates.price_guess),
        sell_guess=_by_building(rates.sell_guess),
        carbon_tax=_by_building(carbon_tax),
        demand=np.ascontiguousarray(rates.demand),
        billed_net=np.ascontiguousarray(billed_net[..., known]),
        least_peak_kw=np.zeros((len(batteries), len(load) // day_steps + 1, rates.demand.shape[1])),
        batteries=batteries,
        day_steps=day_steps,
    )
    _estimate_least_peaks(inputs)
    return inputs


def _readings(
    dataset: Dataset, settings: DistrictSettings, engine: Engine, controlled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Load and PV as observations show them, [row, building], and whether they come a step late."""
    load, solar = engine.metered()
    shown = {
        each.name: set(engine.observation_names) - set(each.schema.inactive_observations or ())
        for each in dataset.buildings
    }
    both_shown = np.array([{columns.LOAD, columns.SOLAR} <= names for names in shown.values()])
    for (name, names), has_both, needed in zip(shown.items(), both_shown, controlled, strict=True):
        if needed and not (columns.SOC in names and (has_both or columns.NET in names)):
            raise DatasetError(
                f"mpc needs the observations {columns.SOC} and {columns.NET}. "
                f"Make both active for {name} in the schema of {dataset.name}."
            )
    # The load that is shown leaves out heating, cooling and hot water.
    thermal = list(columns.THERMAL_DEMANDS)
    is_all = not any(each.series[thermal].any(axis=None) for each in dataset.buildings)
    if is_all and both_shown[controlled].all():
        return load, solar, settings.is_late(dataset.schema)
    return load - solar, np.zeros_like(solar), True  # only the net meter is seen, a step late


def _by_building(table: np.ndarray) -> np.ndarray:
    return np.array(table.T, np.float64, order="C")


def _estimate_least_peaks(inputs: Inputs) -> None:
    """Fill `least_peak_kw` with the lowest peak that the battery could have held lately."""
    day_steps, hours = inputs.day_steps, 24 / inputs.day_steps
    days = PEAK_DAYS if inputs.guards_peaks else UNGUARDED_PEAK_DAYS
    for building in np.flatnonzero(inputs.batteries["capacity"]):
        battery = inputs.batteries[building]
        for charge in np.flatnonzero(inputs.demand.any(0)):
            net = inputs.billed_net[building, charge]
            for day, last in enumerate(inputs.latest[::day_steps]):
                recent = net[max(0, last - days * day_steps) : last + 1]
                inputs.least_peak_kw[building, day, charge] = lowest_peak(
                    battery, recent, hours, 1.0
                )
