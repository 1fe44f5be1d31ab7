"""The settings of a new run that depend on its dataset."""

from typing import Any

from citylearn_env import DistrictSettings
from citylearn_env.data.dataset import load_schema
from citylearn_env.data.schema import Schema
from citylearn_env.mpc.planner import MPC_ACTION
from citylearn_env.settings import WEEK_HOURS
from citylearn_env.simulation.district_plan import PLANNED_IMPORT
from rl_platform.config.env import CitySettings
from rl_platform.config.overrides import validated
from rl_platform.core.errors import UserError
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.city.datasets import explained, open_dataset

HOLD_OUT_KEYS = ("held_out_weeks", "held_out_buildings")


@explained
def dataset_defaults(env: CitySettings, init_from: str | None = None) -> dict[str, Any]:
    """The settings that follow from the dataset, by dotted key. A run saves them as its own."""
    district = validated(DistrictSettings, env.district, "settings", "env.district")
    schema = load_schema(env.dataset)
    if env.objective is None:
        _require_reward(env.dataset, schema, district)
    # These two are always saved, since a run that lacks them is read as an earlier release's.
    changes: dict[str, Any] = {
        "env.district.delay": district.is_late(schema),
        "env.district.guard_peaks": district.guard_peaks,
    }
    features = SavedPolicy.load(init_from).spec.feature_map if init_from else None
    uses_mpc = env.corrects == "mpc"
    if env.corrects == "auto":
        uses_mpc = MPC_ACTION in features.observed if features else district.is_late(schema)
        changes["env.corrects"] = "mpc" if uses_mpc else "self-consumption"
    reward = district.reward
    is_beyond_mpc = env.objective is not None or reward.daily_peak
    if PLANNED_IMPORT in features.observed if features else uses_mpc and is_beyond_mpc:
        shown = dict.fromkeys([*district.also_observe, "district_peak", "district_plan"])
        changes["env.district.also_observe"] = list(shown)
    if env.objective is not None and env.district.keys().isdisjoint(HOLD_OUT_KEYS):
        dataset = open_dataset(env.dataset)
        weeks = dataset.steps // dataset.steps_in(WEEK_HOURS)
        changes["env.district.held_out_weeks"] = list(range(4, weeks + 1, 4))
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
