"""A trained router on a scenario other than its own.

Features are scaled to each scenario, so demand, fleet, rates and the like may change freely. Only
the flows need matching, since a policy keeps a few weights for each.
"""

from pathlib import Path

import numpy as np

from rail_env import Railways, Scenario
from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.policies.layers import RowEmbedding
from rl_platform.policies.policy import Policy
from rl_platform.policies.weights import load_weights, named_weights
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.rail.routers.base import Learned

_MOST_NAMED = 5


def rail_spaces(railways: Railways) -> Spaces:
    return Spaces((railways.observation_space,), (railways.action_space,), has_masks=True)


def router_from_run(run: Path, scenario: Scenario) -> Learned:
    policy = SavedPolicy.load(run).build()
    try:
        return router_from_policy(moved_to(scenario, policy))
    except UserError as error:
        raise UserError(f"{run}: {error}") from error


def router_from_policy(policy: Policy) -> Learned:
    def act(observation: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return policy.joint_action(observation[:, None], mask[:, None])[:, 0, 0]

    return Learned(act)


def moved_to(scenario: Scenario, policy: Policy) -> Policy:
    """The same policy, with its weights for each flow in this scenario's order."""
    old, spaces, names = policy.spec, rail_spaces(Railways(scenario, 1)), scenario.flow_names
    if old.choice_names is None:  # as when trained through the Gymnasium environment
        if old.spaces.observation_shape == spaces.observation_shape:
            return policy
        raise UserError(
            f"This policy is not a router for '{scenario.name}'. Train one: rlp train apex-rail"
        )
    if old.spaces.observation_shape[1:] != spaces.observation_shape[1:]:
        raise UserError("This router was trained on another release's features. Train it again.")
    if old.choice_names == names:
        return policy
    if unknown := [name for name in names if name not in old.choice_names]:
        raise UserError(
            f"This router was not trained on {_listed(unknown)}. Remove each new flow, give it "
            f"its old names, or train a router on '{scenario.name}'."
        )
    if old.network.kind != "scorer" or old.network.custom:
        raise UserError(
            f"This router's network needs its flows in their order: {_listed(old.choice_names)}. "
            "Train with network.kind=scorer for one that lets flows be reordered or dropped."
        )
    rows = [old.choice_names.index(name) for name in names]
    weights = named_weights(policy)
    for name in _weights_by_flow(policy):
        weights[name] = weights[name][rows]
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
