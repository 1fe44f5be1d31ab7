"""The settings of a new run that depend on its dataset."""

from typing import Any

from citylearn_env import DistrictSettings
from citylearn_env.dataset import load_schema
from citylearn_env.mpc import MPC_ACTION
from rl_platform.config.env import CitySettings
from rl_platform.config.overrides import validated
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.city.datasets import explained


@explained
def dataset_defaults(env: CitySettings, init_from: str | None = None) -> dict[str, Any]:
    """By dotted key. A run stores them, so it keeps its timing on any dataset."""
    district = validated(DistrictSettings, env.district, "settings", "env.district")
    changes: dict[str, Any] = {"env.district.delay": district.is_late(load_schema(env.dataset))}
    if env.corrects == "auto":
        uses_mpc = changes["env.district.delay"]
        if init_from and (features := SavedPolicy.load(init_from).spec.feature_map):
            uses_mpc = MPC_ACTION in features.observed
        changes["env.corrects"] = "mpc" if uses_mpc else "self-consumption"
    return changes
