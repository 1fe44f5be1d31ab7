"""Judging a saved run on episodes that it has never seen."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rl_platform.config import presets
from rl_platform.core.errors import UserError
from rl_platform.core.files import replacing, save_json
from rl_platform.core.seeds import EVALUATION, MAX_EPISODES
from rl_platform.policies.policy import Policy
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.runs.trust import code_in, require_trust
from rl_platform.tasks.base import Assessment, Task
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.preparation import custom_network
from rl_platform.training.resolution import Prepared

CHANGEABLE = ("env", "evaluation.episodes", "evaluation.max_steps", "network.custom", "resources")
FASTEST_GIF_MS = 20  # browsers slow down anything shorter


def evaluate(
    path: str,
    episodes: int | None,
    seed: int,
    changes: Mapping[str, Any],
    gif: Path | None = None,
    env: Callable[..., Any] | None = None,
    trust: bool = False,
) -> Assessment:
    """`path` is a run, or one of the policy files in it."""
    for key in changes:
        if not key.startswith(CHANGEABLE) or key == "env.normalise":
            remedy = "Use --seed." if key == "seed" else "Only the environment's settings can."
            raise UserError(f"{key}: it can't change in an evaluation. {remedy}")
    if not (0 < (1 if episodes is None else episodes) <= MAX_EPISODES and seed in EVALUATION):
        raise UserError(
            f"episodes must be from 1 to {MAX_EPISODES:,}, and seed from 0 to {EVALUATION[-1]:,}."
        )
    file = Path(path) if Path(path).is_file() else None
    run = RunDirectory.open(file.parent if file else path)
    settings = presets.changed(run.with_kept_inputs(run.settings()), changes)
    needed = [call for call in code_in(settings) if not call.setting.startswith("algorithm")]
    require_trust(run, code_in(run.settings()), trust, changes, needed)
    torch.set_num_threads(settings.resources.threads)
    task = open_task(settings, env)
    policy = task.adopt(SavedPolicy.load(file or run.path).build(custom_network(settings.network)))
    if gif:
        _record(task, policy, seed, gif)
    return task.assess(policy, episodes or settings.evaluation.episodes, seed)


def evaluate_finished_run(prepared: Prepared, run: RunDirectory, notes: list[str]) -> Assessment:
    """Assess the best policy, and write evaluation.json and the report."""
    # These load pandas, which neither the first update nor the workers should wait for.
    from rl_platform.reports.page import write_report
    from rl_platform.reports.results import Study, read_run
    from rl_platform.reports.task_summary import TaskSummary

    task, policy = prepared.task, SavedPolicy.load(run.path).build(prepared.factory.custom_network)
    table, figures = task.assess(policy, prepared.settings.evaluation.episodes, seed=0)
    table = replace(table, notes=[*table.notes, *notes])
    save_json(run.path / "evaluation.json", figures)
    TaskSummary(table, task.pictures(policy)).save(run.path)
    write_report(Study([read_run(run, "finished")]), run.path / "report.html")
    return Assessment(table, figures)


def _record(task: Task, policy: Policy, seed: int, path: Path) -> None:
    from PIL import Image

    frames, per_second = task.film(policy, seed)
    first, *rest = map(Image.fromarray, frames)
    duration = max(FASTEST_GIF_MS, round(1000 / per_second))
    with replacing(path) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
