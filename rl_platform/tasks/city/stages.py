"""What a building's policy derives from its observation, and the rule that it may correct."""

import numpy as np

from citylearn_env import Districts
from citylearn_env.controllers.rules import action_per_kwh
from citylearn_env.data import columns
from citylearn_env.mpc.planner import MPC_ACTION
from citylearn_env.simulation.district_plan import FORECAST, PLANNED_IMPORT
from rl_platform.core.errors import UserError
from rl_platform.policies.spec import BaseRule, FeatureMap

PERIODS = {"hour": 24, "day_type": 7, "month": 12}
DIFFERENCES = (
    (columns.LOAD, columns.SOLAR),
    (columns.TEMPERATURE, columns.COOLING_SET_POINT),
    (columns.TEMPERATURE, columns.HEATING_SET_POINT),
    (PLANNED_IMPORT, columns.NET),  # the ramp that mpc would make
    (f"district_{PLANNED_IMPORT}", f"district_{columns.NET}"),
    (f"district_{PLANNED_IMPORT}", columns.DISTRICT_PEAK),
)
ENERGIES = (
    *(columns.LOAD, columns.SOLAR, columns.NET, columns.DISTRICT_PEAK),
    *(FORECAST, PLANNED_IMPORT, "peak_threshold"),
)


def feature_map(districts: Districts) -> FeatureMap:
    """Features: the calendar as sines and cosines, other observations as is, and DIFFERENCES."""
    names = districts.observation_names
    used = _used(names)
    kept = np.eye(len(names))[:, [name in used and name not in PERIODS for name in names]]
    differences = [difference(names, *pair) for pair in _pairs_in(names)]
    linear = np.column_stack([kept, *differences]) / _units(districts)[..., None]
    return FeatureMap(
        observed=tuple(names),
        linear=linear.tolist(),
        periods={names.index(name): period for name, period in PERIODS.items() if name in used},
    )


def feature_names(districts: Districts) -> list[str | tuple[str, str]]:
    """The linear features' names, in order. A difference is named by its two terms."""
    names = districts.observation_names
    return [*(name for name in _used(names) if name not in PERIODS), *_pairs_in(names)]


def base_rule(districts: Districts, controller: str, reach: float, dead_zone: float) -> BaseRule:
    """The rule that the network corrects. It covers batteries; other actions have full range."""
    names, follows_grid = districts.observation_names, districts.settings.follows_grid
    is_battery = np.equal(districts.action_names, columns.BATTERY)
    needed = [MPC_ACTION] if controller == "mpc" else [columns.LOAD, columns.SOLAR]
    if not (set(needed) <= set(names) and is_battery.any()):
        raise UserError(
            f"env.correction: {controller} needs a battery, and the observations "
            f"{columns.LOAD} and {columns.SOLAR}. Set env.correction=null."
        )
    return BaseRule(
        linear=np.multiply.outer(_linear_rule(districts, controller), is_battery).tolist(),
        reach=np.where(is_battery, reach, 1.0).tolist(),
        dead_zone=dead_zone,
        scale=districts.power_kw[:, None].tolist() if follows_grid else None,
    )


def rule_at_rest(districts: Districts) -> BaseRule | None:
    """Where a policy with no controller to correct starts: with the batteries at rest.

    That is an action of 0, except for a set point, where it is the latest net load.
    """
    return base_rule(districts, "no-battery", 1.0, 0.0) if districts.settings.follows_grid else None


def moved_rule(rule: BaseRule, districts: Districts) -> BaseRule:
    """Rebuild a base rule for other buildings that have the same observations."""
    is_read = np.asarray(rule.linear).any(axis=(0, 2))
    controller = "no-battery" if gives_set_points(rule) and is_read.any() else "self-consumption"
    if np.any(is_read & np.equal(districts.observation_names, MPC_ACTION)):
        controller = "mpc"
    return base_rule(districts, controller, min(rule.reach), rule.dead_zone)


def gives_set_points(rule: BaseRule | None) -> bool:
    """Whether a policy with this rule is for a grid-following inverter."""
    return bool(rule and rule.scale)


def _linear_rule(districts: Districts, controller: str) -> np.ndarray:
    """[buildings, observed values]: the weights that give a controller's action."""
    names, ones = districts.observation_names, np.ones(len(districts.building_names))
    if controller == "mpc":
        return np.outer(ones, np.equal(names, MPC_ACTION))
    if not districts.settings.follows_grid:
        return np.outer(action_per_kwh(districts), difference(names, columns.SOLAR, columns.LOAD))
    net_load_kw = difference(names, columns.LOAD, columns.SOLAR) / districts.dataset.step_hours
    return np.outer(ones, net_load_kw * (controller == "no-battery"))


def difference(names: list[str], first: str, second: str) -> np.ndarray:
    return np.equal(names, first).astype(float) - np.equal(names, second)


def _units(districts: Districts) -> np.ndarray:
    """[buildings, observed values]: what each value is divided by.

    With the district's plan, energy is counted in steps of full power, as a correction is. The
    same weights then suit a home and a school.
    """
    names, hours = districts.observation_names, districts.dataset.step_hours
    units = np.ones((len(districts.building_names), len(names)))
    if PLANNED_IMPORT not in names:
        return units
    mean_kw = districts.power_kw.mean() or 1.0
    own_kw = np.where(districts.power_kw > 0, districts.power_kw, mean_kw)
    for index, name in enumerate(names):
        if any(energy in name for energy in ENERGIES):
            units[:, index] = hours * (mean_kw if name.startswith("district_") else own_kw)
        elif name == MPC_ACTION and districts.settings.follows_grid:
            units[:, index] = own_kw
    return units


def _used(names: list[str]) -> list[str]:
    """The observations to use. Given mpc's forecast, weather and month only cause overfitting."""
    if MPC_ACTION not in names or columns.TEMPERATURE in names:
        return names
    return [
        name for name in names if name not in ("month", *columns.with_forecasts(*columns.WEATHER))
    ]


def _pairs_in(names: list[str]) -> list[tuple[str, str]]:
    return [pair for pair in DIFFERENCES if set(pair) <= set(names)]
