"""How a district's figures are named and written."""

from typing import Any

from citylearn_env import Rollout

Figures = dict[str, float | None]

HEADINGS = {
    "cost_total": "cost",
    "carbon_emissions_total": "carbon",
    "daily_peak_average": "daily peak",
    "ramping_average": "ramping",
    "total_cost": "total cost",
    "comfort_score": "comfort",
}
RELATIVE_NOTE = "Cost, carbon, daily peak and ramping are relative to no battery; lower is better."


def cell(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.2f}" if name in ("total_cost", "return") else f"{value:.3f}"


def extent(rollout: Rollout) -> dict[str, Any]:
    """What a score covers."""
    districts = rollout.districts
    return {
        "engine": districts.engine_name,
        "buildings": districts.building_names,
        "hours": len(rollout.rows) * districts.dataset.step_hours,
    }
