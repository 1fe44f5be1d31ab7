"""What batteries of several sizes would save, and how soon they would pay for themselves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np

from citylearn_env import BASELINES, Baselines, Dataset, DistrictSettings
from citylearn_env.controllers.foresight import plan_with_foresight
from citylearn_env.data.refit import with_batteries
from citylearn_env.engines.grid_following import can_follow_grid
from citylearn_env.settings import Inverter
from citylearn_env.tariffs.billing import bills
from citylearn_env.tariffs.rates import Rates, rates_of
from rl_platform.apps.city.controllers import Controller, require_prices
from rl_platform.apps.city.pages.bill import Bill
from rl_platform.apps.city.pages.sizes import Sizing
from rl_platform.apps.city.schedule import NO_SPLITS
from rl_platform.core.errors import UserError
from rl_platform.tasks.city.datasets import explained
from rl_platform.tasks.city.figures import AT_ONCE_NOTE

YEAR_HOURS = 8760
FEWEST_PAYBACK_DAYS = 330  # savings vary severalfold with the season, so a payback needs them all
MOST_SIZES = 100
USUAL_HOURS = 2  # to charge fully, if no power is given
INVERTERS_NOTE = (
    "A fixed-power inverter is told the battery's kW for each step. A grid-following one is told "
    "the import to hold, and follows the load within the step."
)


class Costs(NamedTuple):
    """The cost of buying one battery."""

    per_kwh: float | None = None
    per_kw: float = 0.0
    fixed: float = 0.0


@explained
def size_batteries(
    dataset: Dataset,
    controller: Controller,
    settings: DistrictSettings,
    capacities_kwh: Sequence[float],
    powers_kw: Sequence[float],
    costs: Costs,
    buildings: Sequence[str] = (),
) -> Sizing:
    dataset.require_buildings(buildings, "--building")
    require_prices(dataset, settings)
    grid = [
        (c, p) for c in sorted({*capacities_kwh}) for p in sorted({*powers_kw}) or [c / USUAL_HOURS]
    ]
    if len(grid) > MOST_SIZES:
        raise UserError(f"That makes {len(grid)} sizes, and the limit is {MOST_SIZES}.")
    dataset = dataset.with_buildings(buildings) if buildings else dataset
    settings = settings.model_copy(update=NO_SPLITS)
    yearly, days_of_year = _yearly_rates(dataset, rates_of(dataset, settings.tariff))
    has_all_seasons = days_of_year >= FEWEST_PAYBACK_DAYS

    inverters = _inverters(dataset, controller, settings)
    at_rest = Baselines(dataset, settings).play("no-battery")
    yearly_bill = bills(yearly, at_rest.rows, at_rest.flows["idle_net"]).sum()

    def savings(fitted: Dataset, inverter: str, investment: float | None) -> dict[str, Any]:
        played = controller.play(fitted, settings.model_copy(update={"inverter": inverter}), "all")
        flows = played.flows
        idle, bill = (bills(yearly, played.rows, flows[key]).sum() for key in ("idle_net", "net"))
        saving = float(idle - bill)
        pays_back = has_all_seasons and saving > 0
        return {
            "saving": float(flows["idle_bill"].sum() - flows["bill"].sum()),
            "yearly_saving": saving,
            "payback_years": investment / saving if investment is not None and pays_back else None,
        }

    def appraise(capacity: float, power: float) -> dict[str, Any]:
        fitted = with_batteries(dataset, capacity, power)
        price = costs.fixed + (costs.per_kwh or 0) * capacity + costs.per_kw * power
        investment = None if costs.per_kwh is None else price * len(fitted.buildings)
        best = plan_with_foresight(Baselines(fitted, settings).play("no-battery"), yearly)
        by_inverter = {each: savings(fitted, each, investment) for each in inverters}
        return {
            "capacity_kwh": capacity,
            "power_kw": power,
            **by_inverter[settings.inverter],
            "yearly_saving_bound": float(yearly_bill - best.total_cost),
            "investment": investment,
            "inverters": by_inverter,
        }

    sizes, late = [appraise(*size) for size in grid], settings.is_late(dataset.schema)
    notes = [
        INVERTERS_NOTE if len(inverters) > 1 else f"The inverter is {settings.inverter}.",
        "The bound is a year's saving with perfect foresight, which no controller can pass.",
        "The controller sees the meters' readings a step late." if late else AT_ONCE_NOTE,
    ]
    if settings.tariff.carbon_tax and not dataset.has_carbon:
        notes.append("The dataset has no carbon intensities, so carbon is not taxed.")
    if not has_all_seasons:
        notes.append(
            f"There is no payback from {days_of_year:,.0f} days, since other seasons may save far "
            f"more or less. Give {FEWEST_PAYBACK_DAYS} days of readings or more."
        )
    elif costs.per_kwh is None:
        notes.append("Give --cost-per-kwh to see the payback.")
    else:
        notes.append("Payback is the investment over a year's saving, with no interest or ageing.")
    chosen = [each.name for each in dataset.buildings]
    days = dataset.steps * dataset.step_hours / 24
    scope = days, has_all_seasons, late, settings.inverter
    bill = Bill.of(at_rest, "no-battery")
    return Sizing(dataset.name, controller.name, chosen, sizes, notes, *scope, bill)


def _inverters(dataset: Dataset, controller: Controller, settings: DistrictSettings) -> list[str]:
    """Both kinds for a baseline. The actions of a run or a user's function suit only one."""
    suits_both = controller.name in BASELINES and can_follow_grid(dataset)
    return list(get_args(Inverter)) if suits_both else [settings.inverter]


def _yearly_rates(dataset: Dataset, rates: Rates) -> tuple[Rates, float]:
    """Scale the rates so that the dataset's bill is a yearly one. Also returns the days covered.

    A year has 365 days of energy and 12 demand charges. Where the data has a calendar month more
    than once, it is averaged, so that no season counts twice.
    """
    rows, calendar_month = np.arange(dataset.steps), np.zeros(len(rates.month_steps), int)
    calendar_month[rates.month[rows]] = dataset.buildings[0].series["month"].iloc[rows]
    shares = rates.month_shares(rows)
    weights = 1 / np.bincount(calendar_month, shares).clip(1)[calendar_month]
    by_row = weights[rates.month, None]
    hours = float(by_row[rows].sum() * dataset.step_hours)
    energy, demand = by_row * YEAR_HOURS / hours, by_row * 12 / (weights @ shares)
    scaled = {
        "buy": rates.buy * energy,
        "sell": rates.sell * energy,
        "demand": rates.demand * demand,
    }
    return replace(rates, **scaled), hours / 24
