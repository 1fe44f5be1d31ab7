"""The controllers that a user can name: a baseline, a run's folder, or their own callable."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from citylearn_env import BASELINES, Baselines, Dataset, DistrictSettings, MakeAct, Rollout, Split
from citylearn_env.controllers.baselines import RULES
from citylearn_env.controllers.user import by_name, play_users
from rl_platform.config.overrides import apply_overrides, validated
from rl_platform.core.errors import UserError, suggest
from rl_platform.core.user_code import import_callable

Play = Callable[[Dataset, DistrictSettings, Split], Rollout]


class Controller(NamedTuple):
    name: str
    play: Play
    make_act: MakeAct | None  # None for lp, which needs to know the future
    defaults: dict[str, Any]  # its own settings: for a run, those it was trained with
    trained_here: bool = False

    def settings(self, overrides: Sequence[str]) -> DistrictSettings:
        changed = apply_overrides(self.defaults, overrides)
        settings = validated(DistrictSettings, changed, "settings")
        if function := settings.reward.function:
            import_callable(function, "reward.function")
        return settings


def require_prices(dataset: Dataset, settings: DistrictSettings, also: str = "") -> None:
    """Refuse a dataset with no prices, where every bill and saving would be 0."""
    if not (dataset.has_prices or settings.tariff.sets_import_price):
        raise UserError(
            f"{dataset.name} has no prices. Give {also}--tariff, or tariff.import_price=0.3."
        )


def open_controller(name: str, dataset: Dataset) -> Controller:
    if name in BASELINES:
        return Controller(name, lambda *played: Baselines(*played).play(name), RULES.get(name), {})
    if Path(name).expanduser().is_dir():
        return _run(name, dataset)
    if ":" in name and "/" not in name:
        make_act = by_name(import_callable(name, "--controller"), name)
        return Controller(name, partial(play_users, make_act), make_act, {})
    raise UserError(
        f"--controller: '{name}' is neither a baseline nor a run's folder, nor module:callable. "
        f"{suggest(name, BASELINES)}"
    )


def _run(name: str, dataset: Dataset) -> Controller:
    # These import torch, which the baselines don't need.
    from rl_platform.apps.city.trained import play_policy, settings_of_run
    from rl_platform.runs.directory import RunDirectory
    from rl_platform.runs.policy_file import SavedPolicy
    from rl_platform.tasks.city.controller import controller

    run = RunDirectory.open(name)
    policy, env = SavedPolicy.load(run.path).build(), run.settings().env
    trained_here = run.record()["inputs"].get("dataset") == dataset.digest
    defaults = settings_of_run(env, trained_here)
    return Controller(
        name, partial(play_policy, policy), controller(policy), defaults, trained_here
    )
