"""One controller on one dataset, with every metric."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from citylearn_env import (
    BASELINES,
    Baselines,
    Dataset,
    DistrictSettings,
    Rollout,
    Split,
    measure,
    play,
)
from rl_platform.errors import UserError, suggest
from rl_platform.tables import Table
from rl_platform.tasks.city.figures import LABELS, caveats, cell, extent


def simulate(
    dataset: Dataset, settings: DistrictSettings, controller: str
) -> tuple[Table, dict[str, Any], Rollout]:
    """The results as a table and as figures for JSON, and the whole dataset's rollout."""
    play_split = _player(dataset, settings, controller)
    splits: list[Split] = ["all", "train", "test"] if settings.holds_out else ["all"]
    rollouts = {split: play_split(split) for split in splits}
    scores = {split: measure(rollout) for split, rollout in rollouts.items()}
    notes = ["CityLearn's energy, cost and load KPIs are relative to no battery; lower is better."]
    if controller not in BASELINES and not settings.holds_out:
        notes.append("If the run trained on this dataset, these are scores on training data.")
    table = Table(
        title=f"{controller} on {dataset.name}",
        columns=["metric", *(LABELS[split] for split in splits)],
        rows=[
            [name, *(cell(name, each[name]) for each in scores.values())] for name in scores["all"]
        ],
        notes=[*notes, *caveats(dataset, settings)],
    )
    figures: dict[str, Any] = {split: extent(rollouts[split]) | scores[split] for split in splits}
    whole = figures.pop("all")
    return (
        table,
        {"dataset": dataset.name, "controller": controller, **whole, **figures},
        rollouts["all"],
    )


def _player(dataset: Dataset, settings: DistrictSettings, name: str) -> Callable[[Split], Rollout]:
    if name in BASELINES:
        return lambda split: Baselines(dataset, settings, split).play(name)
    if not (run := Path(name).expanduser()).is_dir():
        raise UserError(
            f"--controller: '{name}' is neither a baseline nor a run's folder. "
            f"{suggest(name, BASELINES)}"
        )
    from rl_platform.tasks.city.task import controller_from_run  # imports torch

    make_act = controller_from_run(run)
    return lambda split: play(dataset, settings, make_act, split)
