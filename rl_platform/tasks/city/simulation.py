"""One controller on one dataset, with every metric."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from citylearn_env import (
    BASELINES,
    Baselines,
    Dataset,
    DistrictSettings,
    Rollout,
    Split,
    measure,
)
from rl_platform.config.overrides import apply_overrides, validated
from rl_platform.core.errors import UserError, suggest
from rl_platform.core.tables import Table
from rl_platform.core.user_code import import_callable
from rl_platform.tasks.city.datasets import explained
from rl_platform.tasks.city.figures import LABELS, caveats, cell, extent

RELATIVE_NOTE = (
    "total_cost is money: import_cost − export_earnings + demand_charges. cost_total is a ratio: "
    "like CityLearn's other energy and load KPIs, it is relative to no battery; lower is better."
)


class Controller(NamedTuple):
    play: Callable[[DistrictSettings, Split], Rollout]
    settings: dict[str, Any]  # those it was trained under
    trained_here: bool = False


@explained
def simulate(
    dataset: Dataset, name: str, overrides: Sequence[str] = ()
) -> tuple[Table, dict[str, Any], Rollout]:
    """The results as a table and as figures for JSON, and the whole dataset's rollout."""
    controller = _baseline(dataset, name) if name in BASELINES else _run(dataset, name)
    settings = validated(
        DistrictSettings, apply_overrides(controller.settings, overrides), "settings"
    )
    if function := settings.reward.function:
        import_callable(function, "reward.function")

    labels = dict(LABELS)
    if not settings.holds_out:
        labels = {"all": LABELS["train" if controller.trained_here else "all"]}
    rollouts = {split: controller.play(settings, split) for split in labels}
    scores = {split: measure(rollout) for split, rollout in rollouts.items()}
    table = Table(
        title=f"{name} on {dataset.name}",
        columns=["metric", *labels.values()],
        rows=[[key, *(cell(key, each[key]) for each in scores.values())] for key in scores["all"]],
        notes=[RELATIVE_NOTE, *caveats(dataset, settings)],
    )
    figures: dict[str, Any] = {
        split: {"label": label, **extent(rollouts[split]), **scores[split]}
        for split, label in labels.items()
    }
    whole = {"dataset": dataset.name, "controller": name, **figures.pop("all")}
    return table, whole | figures, rollouts["all"]


def _baseline(dataset: Dataset, name: str) -> Controller:
    return Controller(lambda settings, split: Baselines(dataset, settings, split).play(name), {})


def _run(dataset: Dataset, name: str) -> Controller:
    if not Path(name).expanduser().is_dir():
        raise UserError(
            f"--controller: '{name}' is neither a baseline nor a run's folder. "
            f"{suggest(name, BASELINES)}"
        )
    # These import torch, which the baselines don't need.
    from rl_platform.runs.directory import RunDirectory
    from rl_platform.runs.policy_file import SavedPolicy
    from rl_platform.tasks.city.controller import district_settings, play_policy

    run = RunDirectory.open(name)
    policy, env = SavedPolicy.load(run.path).build(), run.settings().env
    trained_here = run.record()["inputs"].get("dataset") == dataset.digest
    # Opening a run imports no code that it names, and what it held out is of its own dataset.
    left_out: dict[str, Any] = {"reward": {"function"}, "score_hours": True, "engine": True}
    if not trained_here:
        left_out |= {"held_out_weeks": True, "held_out_buildings": True}
    trained_under = district_settings(env) if env.name == "citylearn" else DistrictSettings()
    return Controller(
        partial(play_policy, dataset, policy),
        trained_under.model_dump(exclude=left_out),
        trained_here,
    )
