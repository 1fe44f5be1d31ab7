"""Labels, number formats and notes for a district's metrics."""

from typing import Any

from citylearn_env import Dataset, DistrictSettings, Rollout, Split, Tariff

Figures = dict[str, float | None]

LABELS: dict[Split, str] = {"all": "whole dataset", "train": "training data", "test": "held out"}
AMOUNTS = (
    *("total_cost", "no_battery_cost", "saving", "import_cost"),
    *("export_earnings", "demand_charges", "standing_charges", "return"),
)
AT_ONCE_NOTE = (
    "With delay=false, the controller sees each step's reading before it acts, which no meter "
    "allows. A real battery would save less."
)


def cell(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    if name.endswith("_violations"):
        return f"{value:,.0f}"
    is_amount = name in AMOUNTS or name.endswith(("_kw", "_kwh"))
    return f"{value:,.2f}" if is_amount else f"{value:.3f}"


def extent(rollout: Rollout) -> dict[str, Any]:
    """The engine, buildings and hours that a score covers."""
    districts = rollout.districts
    return {
        "engine": districts.engine_name,
        "buildings": districts.building_names,
        "hours": len(rollout.rows) * districts.dataset.step_hours,
    }


def caveats(dataset: Dataset, settings: DistrictSettings) -> list[str]:
    notes = list(dataset.notes)
    if dataset.has_cars:
        whose = "Under a baseline, cars" if settings.control_cars else "Cars"
        notes.append(
            f"{whose} charge on arrival. What they lack when they leave is not in the bill."
        )
    notes += _tariff_notes(dataset, settings.tariff)
    if not dataset.has_carbon:
        untaxed = ", or taxed" if settings.tariff.carbon_tax else ""
        notes.append(
            f"The dataset has no carbon intensities, so carbon is not compared{untaxed}. "
            "challenge_score leaves it out."
        )
    if settings.limits.any:
        notes.append("A violation is a step in which a limit was broken. No baseline heeds limits.")
    if settings.is_late(dataset.schema):
        notes.append("Every controller but 'lp' sees the meters' readings a step late.")
    elif dataset.schema.is_imported:
        notes.append(AT_ONCE_NOTE)
    if settings.follows_grid:
        notes.append("The inverter holds the controller's set point for the grid within each step.")
    if dataset.has_comfort:
        notes.append("The baselines heat and cool by the dataset's ideal demand.")
    else:
        notes.append("Comfort is not applicable: the dataset has no indoor temperature.")
    return notes


def bill_notes(dataset: Dataset, settings: DistrictSettings, has_battery: bool) -> list[str]:
    notes = ["Export is a credit, so it is negative.", *_tariff_notes(dataset, settings.tariff)]
    if settings.tariff.carbon_tax and not dataset.has_carbon:
        notes.append("The dataset has no carbon intensities, so carbon is not taxed.")
    if has_battery and dataset.schema.is_imported and not settings.is_late(dataset.schema):
        notes.append(AT_ONCE_NOTE)
    return notes


def _tariff_notes(dataset: Dataset, tariff: Tariff) -> list[str]:
    notes = []
    if tariff.has_demand_charge:
        notes.append(
            f"Demand charges are on {60 * dataset.step_hours:g}-minute peaks. Part of a month "
            "pays its share of the month's charge."
        )
    if tariff.names_holidays and not tariff.holidays and dataset.schema.is_imported:
        notes.append("No day counts as a holiday. Name yours, as in tariff.holidays=DE-BE.")
    return notes
