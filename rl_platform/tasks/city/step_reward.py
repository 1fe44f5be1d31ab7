"""An objective as a reward for each step, for the learners that need one."""

import numpy as np

from citylearn_env import Districts, RewardSettings
from rl_platform.core.errors import UserError
from rl_platform.tasks.city.objective import Objective, WeightedMetrics

STEPWISE = ("cost_total", "total_cost", "saving", "carbon_emissions_total", "daily_peak_average")


def step_reward(objective: Objective, districts: Districts) -> RewardSettings:
    """The reward whose sum over the training data changes as the objective does."""
    if not (isinstance(objective, WeightedMetrics) and objective.weights.keys() <= set(STEPWISE)):
        raise UserError(
            f"env.objective: no reward for each step expresses {objective}. Train es-citylearn on "
            f"it, or weigh only {', '.join(STEPWISE)}."
        )
    weights = dict.fromkeys(STEPWISE, 0.0) | objective.weights
    idle = {name: float(np.sum(each)) for name, each in objective.idle_amounts.items()}
    # What the objective would rise by with 1 more of each in every step, or of the peak every day.
    rises = {
        name: weights[name] and weights[name] / idle[name]
        for name in ("cost_total", "carbon_emissions_total", "daily_peak_average")
    }
    cost = rises["cost_total"] + (weights["total_cost"] - weights["saving"]) * objective.steps
    carbon, peak = rises["carbon_emissions_total"], 24 * rises["daily_peak_average"]
    if min(cost, peak) < 0:
        raise UserError(
            "env.objective: this district's bill or daily peak is below 0, so a ratio of it can't "
            "be a reward. Weigh total_cost alone, or train es-citylearn."
        )
    # Rewards are on the scale of the bill, as paired rewards value stored charge in money.
    whole = cost * abs(idle["cost_total"]) + weights["carbon_emissions_total"]
    scale = (abs(idle["cost_total"]) or 1) / ((whole + weights["daily_peak_average"]) or 1)
    buildings = len(districts.building_names)  # the global terms are means over them
    return RewardSettings(
        relative=True,
        local_share=1,
        global_share=1,
        comfort=0,
        cost=scale * cost,
        total_cost=0,
        peak=0,
        daily_peak=scale * peak * buildings,
        carbon=scale * carbon * buildings,
        cooperation=0,
    )
