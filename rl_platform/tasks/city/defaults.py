"""The settings of a new run that depend on its dataset."""

from typing import Any

from citylearn_env import DistrictSettings
from citylearn_env.data.dataset import load_schema
from citylearn_env.data.schema import Schema
from citylearn_env.mpc.planner import MPC_ACTION
from rl_platform.config.env import CitySettings
from rl_platform.config.overrides import validated
from rl_platform.core.errors import UserError
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.city.datasets import explained


@explained
def dataset_defaults(env: CitySettings, init_from: str | None = None) -> dict[str, Any]:
    """The settings that follow from the dataset, by dotted key. A run saves them as its own."""
    district = validated(DistrictSettings, env.district, "settings", "env.district")
    schema = load_schema(env.dataset)
    _require_reward(env.dataset, schema, district)
    changes: dict[str, Any] = {"env.district.delay": district.is_late(schema)}
    if env.corrects == "auto":
        uses_mpc = changes["env.district.delay"]
        if init_from and (features := SavedPolicy.load(init_from).spec.feature_map):
            uses_mpc = MPC_ACTION in features.observed
        changes["env.corrects"] = "mpc" if uses_mpc else "self-consumption"
    return changes


def _require_reward(name: str, schema: Schema, district: DistrictSettings) -> None:
    """Refuse a reward that would always be 0: the bill alone, on a dataset with no prices."""
    buildings, reward = schema.buildings.values(), district.reward
    if district.tariff.sets_import_price or any(b.pricing or b.dynamics for b in buildings):
        return
    shared = reward.type != "local" and (reward.peak or reward.daily_peak or reward.carbon)
    if not (shared or reward.function or reward.own_generation or reward.unmet_charge):
        raise UserError(
            f"{name} has no prices, so there is no saving to learn. "
            "Set env.district.tariff.import_price, or import the meters with --prices."
        )
