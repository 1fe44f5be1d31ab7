"""A rollout's bill by building and month, itemised as a supplier's is."""

import calendar
from collections.abc import Iterator
from typing import Any

import numpy as np

from citylearn_env.simulation.rollout import Rollout

CHARGES = ("energy", "carbon_tax", "export", "demand", "standing")  # these add up to the total


def monthly_bills(rollout: Rollout) -> list[dict[str, Any]]:
    """A line for each building and month of a whole dataset. Earnings from export are negative."""
    districts = rollout.districts
    month = districts.rates.month[rollout.rows]
    months = [np.flatnonzero(month == each) for each in np.unique(month)]
    labels = list(_month_labels(rollout, [steps[0] for steps in months]))
    return [
        {"building": name, "month": label, **_items(rollout, steps, building)}
        for building, name in enumerate(districts.building_names)
        for label, steps in zip(labels, months, strict=True)
    ]


def _month_labels(rollout: Rollout, first_steps: list[int]) -> Iterator[str]:
    times = rollout.districts.dataset.local_times()
    for count, step in enumerate(first_steps, 1):
        if times is None:  # there are no years, and a month may come twice
            yield f"{calendar.month_abbr[rollout.flows['month'][step, 0]]} ({count})"
        else:
            yield f"{times[rollout.rows[step]]:%Y-%m}"


def _items(rollout: Rollout, steps: np.ndarray, building: int) -> dict[str, Any]:
    rates, rows, flows = (
        rollout.districts.rates,
        rollout.rows[steps],
        rollout.flows[steps, building],
    )
    bought, sold = flows["net"].clip(0), (-flows["net"]).clip(0)
    price, peak_prices = rates.price[rows, building], rates.peak_prices(rows)
    peaks = (bought[:, None] * (peak_prices > 0)).max(0)
    demand = peaks * peak_prices.max(0)
    items = {
        "days": rates.days[rows].sum(),
        "import_kwh": bought.sum(),
        "export_kwh": sold.sum(),
        "peak_kw": bought.max() / rates.step_hours,
        "energy": bought @ price,
        "carbon_tax": bought @ (rates.buy[rows, building] - price),
        "export": 0.0 - sold @ rates.sell[rows, building],
        "demand": demand.sum(),
        "standing": rates.standing[rows].sum(),
    }
    items["total"] = sum(items[name] for name in CHARGES)
    items["no_battery_total"] = flows["idle_bill"].sum()
    items["saving"] = flows["idle_bill"].sum() - flows["bill"].sum()
    names = rollout.districts.settings.tariff.demand_charge_names
    by_charge = {
        name: {"peak_kw": float(peaks[index] / rates.step_hours), "charge": float(demand[index])}
        for index, name in enumerate(names)
    }
    return {name: float(value) for name, value in items.items()} | {"demand_charges": by_charge}
