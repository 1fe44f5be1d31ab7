"""Evaluates a saved run on unseen episodes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rl_platform.apps.pictures import run_pictures
from rl_platform.config import Settings, presets
from rl_platform.core.errors import UserError
from rl_platform.core.files import replacing
from rl_platform.core.seeds import EVALUATION, MAX_EPISODES, VALIDATION
from rl_platform.policies.policy import Policy
from rl_platform.reports.listing import baseline_in
from rl_platform.reports.task_summary import TaskSummary
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.runs.trust import code_in, require_trust
from rl_platform.tasks.base import Assessment, Task
from rl_platform.tasks.catalogue import open_task, require_plausible_prices
from rl_platform.training.explanation import Explanation, can_explain, explain
from rl_platform.training.gains import gains_table
from rl_platform.training.improve import best_rule
from rl_platform.training.preparation import custom_network
from rl_platform.training.resolution import Prepared

CHANGEABLE = ("env", "evaluation.episodes", "evaluation.max_steps", "network.custom", "resources")
SAME_EPISODES = {"env.id", "env.simulator", "env.baselines"}  # these settings only name code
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
    """Evaluate a run's best policy, or the policy file that `path` names within a run."""
    if not (0 < (1 if episodes is None else episodes) <= MAX_EPISODES and seed in EVALUATION):
        raise UserError(
            f"episodes must be from 1 to {MAX_EPISODES:,}, and seed from 0 to {EVALUATION[-1]:,}."
        )
    settings, task, policy = _open(path, changes, env, trust)
    if gif:
        _record(task, policy, seed, gif)
    return task.assess(policy, episodes or settings.evaluation.episodes, seed)


def explain_run(path: str, changes: Mapping[str, Any], trust: bool) -> Explanation:
    settings, task, policy = _open(path, changes, None, trust)
    if settings.env.name == "citylearn":
        raise UserError(f"{path}: a district's policy can't be explained. See its report's week.")
    if not task.rules:
        raise UserError(
            f"{path}: the run has no rule to compare with. Add env.baselines=[module:callable]."
        )
    return explain(task, policy, best_rule(task), settings)


def evaluate_finished_run(
    prepared: Prepared, run: RunDirectory, notes: list[str]
) -> tuple[Assessment, TaskSummary]:
    """Assess the best policy, and gather the tables and pictures that its report shows."""
    torch.set_num_threads(prepared.settings.resources.threads)
    task, episodes = prepared.task, prepared.settings.evaluation.episodes
    saved = {"best": SavedPolicy.load(run.path), "last": SavedPolicy.load(run.latest_policy)}
    with suppress(UserError):  # a run of an earlier release has none
        saved = {"start": SavedPolicy.load(run.start_policy)} | saved
    by_step = {each.steps: each for each in (*saved.values(), saved["best"])}
    built = {step: each.build(prepared.factory.custom_network) for step, each in by_step.items()}
    policy = built[saved["best"].steps]
    table, figures = task.assess(policy, episodes, seed=0)

    gains = rule_line = None
    if (rule := task.best_rule(figures)) and "start" in saved:
        stages = {f"{name}, at step {p.steps:,}": built[p.steps] for name, p in saved.items()}
        gains = gains_table(task, rule, stages, episodes)
    else:
        table = replace(table, notes=[*table.notes, *notes])
    if (validated := baseline_in(run.record())) and validated[0] == rule:
        rule_line = validated
    elif rule:
        count = len(saved["best"].returns) or prepared.settings.evaluation.validation_episodes
        rule_line = rule, float(task.returns_of(rule, count, VALIDATION.start).mean())
    departures = None
    if task.rules and can_explain(task):
        with suppress(UserError):  # the rule may fail in states that only the policy reaches
            departures = explain(task, policy, best_rule(task), prepared.settings).table
    pictures = run_pictures(prepared.settings, task, policy)
    return Assessment(table, figures), TaskSummary(table, pictures, gains, rule_line, departures)


def _open(
    path: str, changes: Mapping[str, Any], env: Callable[..., Any] | None, trust: bool
) -> tuple[Settings, Task, Policy]:
    for key in changes:
        if not key.startswith(CHANGEABLE) or key == "env.normalise":
            remedy = "Use --seed." if key == "seed" else "Only the environment's settings can."
            raise UserError(f"{key}: it can't change in an evaluation. {remedy}")
    file = Path(path) if Path(path).is_file() else None
    run = RunDirectory.open(file.parent if file else path)
    settings = presets.changed(run.with_kept_inputs(run.settings()), changes)
    require_plausible_prices(settings, stored=run.settings())
    needed = [call for call in code_in(settings) if not call.setting.startswith("algorithm")]
    require_trust(run, code_in(run.settings()), trust, changes, needed)
    torch.set_num_threads(settings.resources.threads)
    task = open_task(settings, env)
    task.is_as_trained = not any(key.startswith("env") for key in changes.keys() - SAME_EPISODES)
    policy = task.adopt(SavedPolicy.load(file or run.path).build(custom_network(settings.network)))
    return settings, task, policy


def _record(task: Task, policy: Policy, seed: int, path: Path) -> None:
    from PIL import Image

    frames, per_second = task.render_episode(policy, seed)
    first, *rest = map(Image.fromarray, frames)
    duration = max(FASTEST_GIF_MS, round(1000 / per_second))
    with replacing(path) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
