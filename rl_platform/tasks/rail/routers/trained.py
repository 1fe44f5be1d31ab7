"""A trained router on a scenario other than its own.

Features are scaled to each scenario, so demand, fleet, rates and the like may change freely. Only
the flows need matching, since a policy keeps a few weights for each. A new flow gets their mean.
"""

from pathlib import Path

import numpy as np

from rail_env import Railways, Scenario
from rail_env.railways import FEATURE_SETS
from rl_platform.core.errors import UserError
from rl_platform.policies.layers import RowEmbedding
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.weights import load_weights, named_weights
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.rail.envs import rail_spaces
from rl_platform.tasks.rail.routers.base import Learned, note

_MOST_NAMED = 5


def feature_set_of(spec: PolicySpec) -> int | None:
    """The feature set that a policy observes, judged by the width of its observation."""
    width = spec.spaces.observation_shape[1:]
    return next((key for key, names in FEATURE_SETS.items() if width == (len(names),)), None)


def router_from_run(run: Path, scenario: Scenario) -> Learned:
    if run.is_dir() and RunDirectory.find(run):
        RunDirectory.open(run).require_whole()
    policy = SavedPolicy.load(run).build()
    try:
        return router_from_policy(moved_to(scenario, policy))
    except UserError as error:
        raise UserError(f"{run}: {error}") from error


def router_from_policy(policy: Policy) -> Learned:
    def act(observation: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return policy.joint_action(observation[:, None], mask[:, None])[:, 0, 0]

    return Learned(act, feature_set_of(policy.spec) or 1)


def moved_to(scenario: Scenario, policy: Policy) -> Policy:
    """The same policy, with its weights for each flow in this scenario's order."""
    old, names, features = policy.spec, scenario.flow_names, feature_set_of(policy.spec)
    spaces = rail_spaces(Railways(scenario, 1, observe=False, feature_set=features or 1))
    if old.choice_names is None:  # as when trained through the Gymnasium environment
        if old.spaces.observation_shape == spaces.observation_shape:
            return policy
        raise UserError(
            f"This policy is not a router for '{scenario.name}'. Train one: rlp train es-rail"
        )
    if features is None:
        raise UserError("This router was trained on another release's features. Train it again.")
    if old.choice_names == names:
        return policy
    if old.network.kind != "scorer" or old.network.custom:
        raise UserError(
            f"This router's network needs its flows in their order: {_listed(old.choice_names)}. "
            "Train with network.kind=scorer for one that lets flows be added, reordered or dropped."
        )
    if unknown := [name for name in names if name not in old.choice_names]:
        note(
            f"this router was not trained on {_listed(unknown)}. It rates a new flow by its "
            f"features alone. Compare it with 'general', or train one on '{scenario.name}'."
        )
    rows = [old.choice_names.index(name) if name not in unknown else -1 for name in names]
    weights = named_weights(policy)
    for name in _weights_by_flow(policy):
        weights[name] = np.vstack([weights[name], weights[name].mean(axis=0)])[rows]
    moved = Policy(old.model_copy(update={"spaces": spaces, "choice_names": names}))
    load_weights(moved, weights)
    return moved.eval().requires_grad_(False)


def _weights_by_flow(policy: Policy) -> list[str]:
    return [
        f"{name}.offsets" for name, part in policy.named_modules() if isinstance(part, RowEmbedding)
    ]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"'{name}'" for name in names[:_MOST_NAMED]) + more
