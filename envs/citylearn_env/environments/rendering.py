"""Render an episode as text: the buildings, the last step's flows, and the running metrics."""

import numpy as np
import pandas as pd

from citylearn_env.simulation.metrics import measure
from citylearn_env.simulation.rollout import Rollout

RUNNING = (
    *("cost_total", "carbon_emissions_total", "daily_peak_average", "total_cost"),
    *("consumption_over_generation", "load_factor", "comfort_score"),
)
BAR_WIDTH = 10


def render_text(rollout: Rollout) -> str:
    districts = rollout.districts
    if not rollout.rows.size:
        names = ", ".join(districts.building_names)
        return f"{districts.dataset.name}: no step taken yet by {names}"
    now = rollout.flows[-1]
    solar = np.where(districts.dataset.net_load_only, np.nan, now["solar"])
    table = pd.DataFrame(
        {
            "charge": [
                f"{'#' * round(soc * BAR_WIDTH):.<{BAR_WIDTH}} {soc:4.0%}" for soc in now["soc"]
            ],
            "load kWh": now["net"] + solar - now["battery"],
            "PV kWh": solar,
            "battery kWh": now["battery"],
            "grid kWh": now["net"],
            "bill": now["bill"],
        },
        index=districts.building_names,
    )
    if districts.has_comfort:
        table["°C off"] = now["too_hot"] - now["too_cold"]
    totals = table.sum(numeric_only=True, skipna=False)
    table.loc["district"] = totals.drop("°C off", errors="ignore")
    table = table.dropna(axis=1, how="all")
    figures = measure(rollout)
    return "\n".join(
        [
            f"{districts.dataset.name}: step {len(rollout.rows)}, "
            f"month {now['month'][0]}, hour {now['hour'][0]}",
            table.to_string(float_format="{:.2f}".format, na_rep=""),
            *(f"{name}: {_formatted(figures[name])}" for name in RUNNING),
        ]
    )


def _formatted(value: float | None) -> str:
    return "not applicable" if value is None else f"{value:.3f}"
