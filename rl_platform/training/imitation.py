"""`rlp imitate`: a first policy from a log of past decisions."""

from pathlib import Path
from typing import Any

import numpy as np

from rl_platform.algorithms.imitation import Decisions, agreement, imitate
from rl_platform.config import Settings, presets
from rl_platform.core.errors import UserError
from rl_platform.core.spaces.columns import column_names
from rl_platform.policies.candidates import candidate_spaces
from rl_platform.policies.weights import named_weights
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.base import Task
from rl_platform.training.decision_log import CHOSEN, DECISION, Log, actions_in, choices_in
from rl_platform.training.preparation import make_factory
from rl_platform.training.resolution import resolve

HELD_OUT_SHARE, FEWEST_DECISIONS = 0.2, 10
HEADS = ("categorical", "gaussian", "mixed")


def imitate_log(path: Path, settings: Settings, out: Path) -> dict[str, Any]:
    """Fit a policy to a log. Its last rows are held out, since adjacent rows are alike."""
    settings, task, _ = resolve(presets.changed(settings, {"env.baselines": []}))
    if task.spaces.names is not None:
        raise UserError(f"env: {task.label} has several agents, and a log is one's. Use a rule.")
    decisions, columns = _read(path, task)
    if (count := len(decisions.active)) < FEWEST_DECISIONS:
        raise UserError(f"{path}: has {count} decisions. Give at least {FEWEST_DECISIONS}.")
    if task.candidate_features:
        task.candidate_features = columns
        task.spaces = candidate_spaces(columns, decisions.observation.shape[2])
    factory = make_factory(settings, task)
    if factory.spec.head not in HEADS or factory.spec.has_memory:
        raise UserError("--preset: only improve, es and ppo without memory start from a log.")
    algorithm, fitted = factory.algorithm(factory.env_groups[0]), int(count * (1 - HELD_OUT_SHARE))
    imitate(algorithm.policy, decisions.take(slice(fitted)), np.random.default_rng(settings.seed))
    SavedPolicy(factory.spec, named_weights(algorithm.networks), 0).save(out)
    return {
        "policy": str(out),
        "features": columns,
        "decisions": count,
        "held_out": count - fitted,
        "agreement": agreement(algorithm.policy, decisions.take(slice(fitted, None))),
    }


def _read(path: Path, task: Task) -> tuple[Decisions, list[str]]:
    """Read a log's decisions. For a simulator, use only the features that the log has."""
    if features := task.candidate_features:
        log = Log(path, [DECISION, CHOSEN, *features])
        features = list(filter(log.has, features)) or features
        return choices_in(log, features), features
    names = task.feature_names
    if task.spaces.has_rows:
        names = [f"{name}[{row}]" for row in range(task.spaces.choices[0]) for name in names]
    log = Log(path, [*names, *column_names(task.spaces.actions[0], "action")])
    return actions_in(log, task.spaces, names), names
