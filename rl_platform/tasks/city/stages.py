"""What a building's policy derives from its observation, and the rule that it may correct."""

import numpy as np

from citylearn_env import Districts, columns
from citylearn_env.rules import action_per_kwh
from rl_platform.core.errors import UserError
from rl_platform.policies.spec import BaseRule, FeatureMap

PERIODS = {"hour": 24, "day_type": 7, "month": 12}
DIFFERENCES = (
    (columns.LOAD, columns.SOLAR),
    (columns.TEMPERATURE, columns.COOLING_SET_POINT),
    (columns.TEMPERATURE, columns.HEATING_SET_POINT),
)


def feature_map(districts: Districts) -> FeatureMap:
    """The calendar as angles, the rest as it is, and then the differences that matter most."""
    names = districts.observation_names
    kept = np.eye(len(names))[:, [name not in PERIODS for name in names]]
    differences = [difference(names, *pair) for pair in _pairs_in(names)]
    return FeatureMap(
        observed=tuple(names),
        linear=[np.column_stack([kept, *differences]).tolist()] * len(districts.building_names),
        periods={names.index(name): period for name, period in PERIODS.items() if name in names},
    )


def feature_names(districts: Districts) -> list[str | tuple[str, str]]:
    """Of those before the angles, in order. A difference goes by its two terms."""
    names = districts.observation_names
    return [*(name for name in names if name not in PERIODS), *_pairs_in(names)]


def self_consumption(districts: Districts, reach: float) -> BaseRule:
    """It moves the batteries alone, so the network has the whole range of any other action."""
    names = districts.observation_names
    is_battery = np.equal(districts.action_names, columns.BATTERY)
    if not ({columns.LOAD, columns.SOLAR} <= set(names) and is_battery.any()):
        raise UserError(
            f"env.correction: self-consumption needs a battery, and the observations "
            f"{columns.LOAD} and {columns.SOLAR}. Set env.correction=null."
        )
    surplus = difference(names, columns.SOLAR, columns.LOAD)
    linear = np.einsum("b,o,a->boa", action_per_kwh(districts), surplus, is_battery)
    return BaseRule(linear=linear.tolist(), reach=np.where(is_battery, reach, 1.0).tolist())


def difference(names: list[str], first: str, second: str) -> np.ndarray:
    return np.equal(names, first).astype(float) - np.equal(names, second)


def _pairs_in(names: list[str]) -> list[tuple[str, str]]:
    return [pair for pair in DIFFERENCES if set(pair) <= set(names)]
