"""What a building's policy derives from its observation, and the rule that it may correct."""

import numpy as np

from citylearn_env import Districts
from citylearn_env.controllers.rules import action_per_kwh
from citylearn_env.data import columns
from citylearn_env.mpc.planner import MPC_ACTION
from rl_platform.core.errors import UserError
from rl_platform.policies.spec import BaseRule, FeatureMap

PERIODS = {"hour": 24, "day_type": 7, "month": 12}
DIFFERENCES = (
    (columns.LOAD, columns.SOLAR),
    (columns.TEMPERATURE, columns.COOLING_SET_POINT),
    (columns.TEMPERATURE, columns.HEATING_SET_POINT),
)


def feature_map(districts: Districts) -> FeatureMap:
    """Features: the calendar as sines and cosines, other observations as is, and DIFFERENCES."""
    names = districts.observation_names
    used = _used(names)
    kept = np.eye(len(names))[:, [name in used and name not in PERIODS for name in names]]
    differences = [difference(names, *pair) for pair in _pairs_in(names)]
    return FeatureMap(
        observed=tuple(names),
        linear=[np.column_stack([kept, *differences]).tolist()] * len(districts.building_names),
        periods={names.index(name): period for name, period in PERIODS.items() if name in used},
    )


def feature_names(districts: Districts) -> list[str | tuple[str, str]]:
    """The linear features' names, in order. A difference is named by its two terms."""
    names = districts.observation_names
    return [*(name for name in _used(names) if name not in PERIODS), *_pairs_in(names)]


def base_rule(districts: Districts, controller: str, reach: float, dead_zone: float) -> BaseRule:
    """The rule that the network corrects. It covers batteries; other actions have full range."""
    names = districts.observation_names
    is_battery = np.equal(districts.action_names, columns.BATTERY)
    if controller == "mpc":
        needed = [MPC_ACTION]
        linear = np.outer(np.ones(len(districts.building_names)), np.equal(names, MPC_ACTION))
    else:
        needed = [columns.LOAD, columns.SOLAR]
        linear = np.outer(action_per_kwh(districts), difference(names, columns.SOLAR, columns.LOAD))
    if not (set(needed) <= set(names) and is_battery.any()):
        raise UserError(
            f"env.correction: {controller} needs a battery, and the observations "
            f"{columns.LOAD} and {columns.SOLAR}. Set env.correction=null."
        )
    reaches = np.where(is_battery, reach, 1.0)
    return BaseRule(
        linear=np.multiply.outer(linear, is_battery).tolist(),
        reach=reaches.tolist(),
        dead_zone=dead_zone,
    )


def moved_rule(rule: BaseRule, districts: Districts) -> BaseRule:
    """Rebuild a base rule for other buildings that have the same observations."""
    is_mpc = np.asarray(rule.linear)[:, np.equal(districts.observation_names, MPC_ACTION)].any()
    return base_rule(
        districts, "mpc" if is_mpc else "self-consumption", min(rule.reach), rule.dead_zone
    )


def difference(names: list[str], first: str, second: str) -> np.ndarray:
    return np.equal(names, first).astype(float) - np.equal(names, second)


def _used(names: list[str]) -> list[str]:
    """The observations to use. Given mpc's forecast, weather and month only cause overfitting."""
    if MPC_ACTION not in names or columns.TEMPERATURE in names:
        return names
    return [
        name for name in names if name not in ("month", *columns.with_forecasts(*columns.WEATHER))
    ]


def _pairs_in(names: list[str]) -> list[tuple[str, str]]:
    return [pair for pair in DIFFERENCES if set(pair) <= set(names)]
