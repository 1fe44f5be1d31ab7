"""The weights that a run starts from, if not random ones."""

from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from rl_platform.config import Settings
from rl_platform.core.errors import UserError
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.weights import NamedWeights, load_weights, named_weights
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.base import Task
from rl_platform.training.improve import imitate_best_rule
from rl_platform.workers.factory import WorkerFactory

ARGMAX_HEADS = ("q", "dueling-q", "categorical")


class WarmStart(NamedTuple):
    networks: NamedWeights | None = None
    note: str | None = None
    sampled: bool = False  # whether the saved policy samples its actions


def inherited_settings(settings: Settings, task: Task) -> dict[str, Any]:
    """Settings that `init_from` changes. ES can train any network, so it takes the saved one."""
    if settings.init_from is None:
        return {}
    spec = SavedPolicy.load(settings.init_from).spec
    changes = task.settings_for(spec)
    # A saved file runs no code, so it can't bring a custom network with it.
    network = spec.network.model_copy(update={"compiled": settings.network.compiled})
    if settings.algorithm.kind == "evolutionary" and network.custom == settings.network.custom:
        ours = {"network": settings.network.model_dump(), "env.normalise": settings.env.normalise}
        theirs = {"network": network.model_dump(), "env.normalise": spec.normalise}
        changes |= {key: value for key, value in theirs.items() if value != ours[key]}
    return changes


def warm_start(factory: WorkerFactory, task: Task) -> WarmStart:
    """The initial weights: from `init_from`, or else from a rule that the task offers."""
    if (source := factory.settings.init_from) is not None:
        saved, told = SavedPolicy.load(source), f"Starting from the policy in {source}."
        return WarmStart(_saved_networks(factory, saved, source), told, saved.spec.sampled)
    if factory.settings.algorithm.name == "improve" and task.rules:
        return WarmStart(*imitate_best_rule(factory, task))
    if not task.has_warm_start:
        return WarmStart()
    algorithm = factory.algorithm(factory.env_groups[0])
    weights, note = task.warm_start_weights(algorithm.policy)
    if weights is None:
        return WarmStart(None, note)
    load_weights(algorithm.policy, weights)
    algorithm.reset_targets()
    return WarmStart(named_weights(algorithm.networks), note)


def _saved_networks(factory: WorkerFactory, saved: SavedPolicy, source: str) -> NamedWeights:
    """The saved policy, and those of the saved learner's other networks whose shapes fit."""
    theirs, ours = saved.spec, factory.spec
    networks = _with_choices_matched(saved, ours, source)
    algorithm = factory.algorithm(factory.env_groups[0])
    fresh = named_weights(algorithm.networks)
    head = theirs.head
    if factory.settings.algorithm.kind == "evolutionary" and head in ARGMAX_HEADS:
        networks, head = _without_values(networks, fresh, head), "categorical"

    def layout(weights: NamedWeights, network: str) -> dict[str, tuple[int, ...]]:
        return {name: a.shape for name, a in weights.items() if name.split(".")[0] == network}

    names = {name.split(".")[0] for name in fresh}
    fitting = {name for name in names if layout(fresh, name) == layout(networks, name)}
    same_kind = (head, theirs.network.activation) == (ours.head, ours.network.activation)
    if "policy" not in fitting or not same_kind:
        raise UserError(
            f"init_from: the policy in {source} doesn't fit this run's. Use the same algorithm, "
            "'network' settings and env.normalise, and an environment with the same spaces."
        )
    if difference := _difference_in_meaning(theirs, ours):
        raise UserError(
            f"init_from: the policy in {source} was trained on other spaces: {difference}. "
            "Give the environment the spaces that it had, or leave init_from out."
        )
    kept = {name: array for name, array in networks.items() if name.split(".")[0] in fitting}
    load_weights(algorithm.networks, fresh | kept)
    algorithm.reset_targets()
    return named_weights(algorithm.networks)


def _difference_in_meaning(old: PolicySpec, new: PolicySpec) -> str | None:
    """Why weights of the right shapes would still be misread, in words. None if they wouldn't."""
    if old.choice_names or new.choice_names:  # a router's features are scaled to each scenario
        return None
    if old.candidate_features and old.candidate_features == new.candidate_features:
        return None  # the number of rows doesn't matter
    is_shared = old.network.agents == new.network.agents == "shared"
    if not (old.feature_map and new.feature_map):
        spaces = replace(old.spaces, has_masks=new.spaces.has_masks)
        return spaces.difference(new.spaces, any_agents=is_shared)
    # A district's features and actions are scaled to each building, so their bounds may change.
    before, now = old.feature_map.observed, new.feature_map.observed
    if before and before != now:
        was, is_now = next(pair for pair in zip_longest(before, now) if pair[0] != pair[1])
        return f"where it observed {was!r} there is now {is_now!r}"
    if not is_shared and old.spaces.names != new.spaces.names:
        return f"its weights are for {old.spaces.names}, and the agents are now {new.spaces.names}"
    return None


def _without_values(networks: NamedWeights, fresh: NamedWeights, head: str) -> NamedWeights:
    """Drop a dueling network's value output, which is a separate branch or the last row."""
    if head != "dueling-q":
        return networks

    def cut(array: np.ndarray, like: np.ndarray) -> np.ndarray:
        return array[:-1] if array.ndim and array[:-1].shape == like.shape else array

    return {name: cut(array, fresh[name]) for name, array in networks.items() if name in fresh}


def _with_choices_matched(saved: SavedPolicy, ours: PolicySpec, source: str) -> NamedWeights:
    """Reorder a scorer's per-choice weights by name. A new choice starts from their mean."""
    before, now, network = saved.spec.choice_names, ours.choice_names, saved.spec.network
    if before is None or now is None or before == now:
        return saved.networks
    if network.kind != "scorer" or network.custom:
        raise UserError(
            f"init_from: the policy in {source} has other choices, or has them in another order, "
            "and only network.kind=scorer can match them by name."
        )
    rows = [before.index(name) if name in before else len(before) for name in now]
    return {
        name: np.vstack([array, array.mean(0)])[rows] if name.endswith(".offsets") else array
        for name, array in saved.networks.items()
    }
