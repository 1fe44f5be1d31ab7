"""Score a rollout: CityLearn's KPIs as `env.evaluate()` gives them, and our own metrics.

A figure that doesn't apply, or has nothing to be compared with, is None.
"""

import math

import numpy as np

from citylearn_env.engine import COMFORT_RANGE
from citylearn_env.simulation.relative import AMOUNTS, mean_of_known, mean_ratio, relative_metric
from citylearn_env.simulation.rollout import Rollout

Figures = dict[str, float | None]


def measure(rollout: Rollout) -> Figures:
    """All metrics of a rollout. A per-building KPI is averaged over the buildings that have it."""
    flows = rollout.flows
    figures = _money_and_power(rollout) | {name: relative_metric(name, rollout) for name in AMOUNTS}
    with np.errstate(divide="ignore", invalid="ignore"):
        by_building = _comfort_kpis(flows) | _supply_kpis(flows)
        figures |= {name: mean_of_known(values) for name, values in by_building.items()}
        figures |= _other_metrics(rollout)
    figures |= rollout.districts.limit_checker.report(flows)
    dataset = rollout.districts.dataset
    if dataset.net_load_only.any():
        figures["consumption_over_generation"] = math.nan
    if dataset.schema.is_imported and not dataset.has_carbon:  # citylearn's own KPI would be 1
        figures["carbon_emissions_total"] = math.nan
    return {name: _or_none(value) for name, value in figures.items()}


def relative_cost(bills: np.ndarray, idle_bills: np.ndarray) -> float | None:
    """The KPI `cost_total`, from each building's bills."""
    return _or_none(mean_ratio("cost_total", bills, idle_bills))


def _money_and_power(rollout: Rollout) -> dict[str, float]:
    """District totals. `total_cost` is money, whereas the KPI `cost_total` is a ratio."""
    flows, rates, dataset = rollout.flows, rollout.districts.rates, rollout.districts.dataset
    bought, sold = flows["net"].clip(0), (-flows["net"]).clip(0)
    bill, idle_bill = flows["bill"].sum(), flows["idle_bill"].sum()
    paid, earned = (bought * rates.buy[rollout.rows]).sum(), (sold * rates.sell[rollout.rows]).sum()
    standing = rates.standing[rollout.rows].sum() * flows.shape[1]
    cars = {"ev_unmet_kwh": flows["unmet_charge"].sum()} if dataset.has_cars else {}
    return {
        "total_cost": bill,
        **cars,
        "no_battery_cost": idle_bill,
        "saving": idle_bill - bill,
        "import_cost": paid,
        "export_earnings": earned,
        "demand_charges": max(bill - paid + earned - standing, 0.0) if rates.demand.any() else 0.0,
        "standing_charges": standing,
        "import_kwh": bought.sum(),
        "export_kwh": sold.sum(),
        "peak_kw": flows["net"].sum(1).max(initial=0) / rates.step_hours,
        "no_battery_peak_kw": flows["idle_net"].sum(1).max(initial=0) / rates.step_hours,
    }


def _comfort_kpis(flows: np.ndarray) -> dict[str, np.ndarray]:
    occupied, outage = flows["occupied"] > 0, flows["outage"] > 0
    uncomfortable = np.maximum(flows["too_hot"], flows["too_cold"]) > COMFORT_RANGE
    kpis = {
        "discomfort_proportion": _share(uncomfortable, occupied),
        "one_minus_thermal_resilience_proportion": _share(uncomfortable, occupied & outage),
    }
    for side, degrees in (("cold", flows["too_cold"]), ("hot", flows["too_hot"])):
        kpis[f"discomfort_{side}_proportion"] = _share(degrees > COMFORT_RANGE, occupied)
        kpis[f"discomfort_{side}_delta_minimum"] = degrees.min(0)
        kpis[f"discomfort_{side}_delta_maximum"] = degrees.max(0)
        kpis[f"discomfort_{side}_delta_average"] = degrees.mean(0)
    return kpis


def _supply_kpis(flows: np.ndarray) -> dict[str, np.ndarray]:
    def unserved(when: np.ndarray | float) -> np.ndarray:
        return np.nan_to_num((flows["unserved"] * when).sum(0) / (flows["demand"] * when).sum(0))

    return {
        "annual_normalized_unserved_energy_total": unserved(1.0),
        "power_outage_normalized_unserved_energy_total": unserved(flows["outage"]),
    }


def _other_metrics(rollout: Rollout) -> dict[str, float]:
    flows = rollout.flows
    demand = flows["net"].sum(1).clip(0)
    deviation = (flows["too_hot"] + flows["too_cold"])[flows["occupied"] > 0]
    return {
        "consumption_over_generation": (flows["net"] + flows["solar"]).sum() / flows["solar"].sum(),
        "load_factor": demand.mean() / demand.max(),
        "comfort_score": mean_of_known((1 - deviation / COMFORT_RANGE).clip(0)),
        "return": rollout.rewards.sum(0).mean(),
    }


def _share(happened: np.ndarray, when: np.ndarray) -> np.ndarray:
    return (happened & when).sum(0) / when.sum(0)


def _or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
