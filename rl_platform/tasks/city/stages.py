"""What a building's policy derives from its observation, and the rule that it may correct."""

import numpy as np

from citylearn_env import Districts, columns
from citylearn_env.rules import action_per_kwh
from rl_platform.errors import UserError
from rl_platform.models.blueprint import BaseRule, FeatureMap

PERIODS = {"hour": 24, "day_type": 7, "month": 12}


def feature_map(districts: Districts) -> FeatureMap:
    """The calendar as angles, the rest as it is, and load less PV as a feature of its own."""
    names = districts.observation_names
    kept = np.eye(len(names))[:, [name not in PERIODS for name in names]]
    if _sees_surplus(names):
        kept = np.column_stack([kept, _surplus(names)])
    return FeatureMap(
        linear=[kept.tolist()] * len(districts.building_names),
        periods={names.index(name): period for name, period in PERIODS.items() if name in names},
    )


def self_consumption(districts: Districts, reach: float) -> BaseRule:
    """It moves the batteries alone, so the network has the whole range of any other action."""
    names, is_battery = (
        districts.observation_names,
        np.equal(districts.action_names, columns.BATTERY),
    )
    if not (_sees_surplus(names) and is_battery.any()):
        raise UserError(
            f"env.correction: self-consumption needs a battery, and the observations "
            f"{columns.LOAD} and {columns.SOLAR}. Set env.correction=null."
        )
    linear = np.einsum("b,o,a->boa", action_per_kwh(districts), _surplus(names), is_battery)
    return BaseRule(linear=linear.tolist(), reach=np.where(is_battery, reach, 1.0).tolist())


def _sees_surplus(names: list[str]) -> bool:
    return columns.LOAD in names and columns.SOLAR in names


def _surplus(names: list[str]) -> np.ndarray:
    return np.equal(names, columns.SOLAR).astype(float) - np.equal(names, columns.LOAD)
