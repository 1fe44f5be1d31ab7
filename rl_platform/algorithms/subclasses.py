"""Checks on a user's own algorithm, so that none of its hooks is silently left uncalled."""

import inspect
from typing import Any

from rl_platform.algorithms.backends import COMPILED, GRAPHED
from rl_platform.algorithms.base import Algorithm
from rl_platform.algorithms.dqn import DQN
from rl_platform.algorithms.ppo import PPO
from rl_platform.algorithms.recurrent_dqn import RecurrentDQN
from rl_platform.config.learning import NetworkSettings
from rl_platform.core.errors import UserError

RENAMED_HOOKS = ((DQN, "goal", "td_target"), (PPO, "descend", "update_minibatch"))
LOSS_HOOKS = ("td_target", "update_minibatch")  # an algorithm's `update` calls one at most


def checked_subclass(
    found: Any, reference: str, ours: type[Algorithm], network: NetworkSettings
) -> type[Algorithm]:
    """Check and return a user's algorithm class. `ours` is the built-in one that it replaces."""
    base = DQN if ours is RecurrentDQN else ours
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(
            f"algorithm.custom: {reference} must subclass {_path(base)}. "
            "For one written from nothing, set algorithm.name to on-policy or off-policy."
        )
    if inspect.isabstract(found) or not hasattr(found, "explorer"):
        raise UserError(f"algorithm.custom: {reference} needs an explorer, a head and an update.")
    if problem := _uncalled_hook(found, network):
        raise UserError(f"algorithm.custom: {reference} {problem}")
    return found if issubclass(found, ours) else type(found.__name__, (found, ours), {})


def _uncalled_hook(custom: type[Algorithm], network: NetworkSettings) -> str | None:
    """Describe a hook of this class that would never be called, with the remedy, or return None."""
    for plain, fast in [*COMPILED.items(), *GRAPHED.items()]:
        if issubclass(custom, fast):
            return f"subclasses {fast.__name__}, which skips hooks. Subclass {_path(plain)}."
    for plain, old, new in RENAMED_HOOKS:
        if issubclass(custom, plain) and callable(getattr(custom, old, None)):
            return f"defines '{old}', which is no longer called. Rename it to '{new}'."
    for plain in COMPILED:
        if issubclass(custom, plain) and not _overrides(custom, plain, "update"):
            own = next((hook for hook in LOSS_HOOKS if hasattr(plain, hook)), "update")
            other = next((hook for hook in LOSS_HOOKS if hook != own and hasattr(custom, hook)), "")
            if other and not _overrides(custom, plain, own):
                return f"defines '{other}', which {plain.__name__} never calls. Override '{own}'."
    if issubclass(custom, PPO) and (network.has_cnn or network.memory != "none"):
        hooks = [name for name in ("outputs", "values") if _overrides(custom, PPO, name)]
        if hooks and not _overrides(custom, PPO, "update_minibatch"):
            return (
                f"overrides '{hooks[0]}', which PPO's loss doesn't call with images or memory. "
                "Override 'update_minibatch'."
            )
    return None


def _overrides(custom: type, base: type, name: str) -> bool:
    return getattr(custom, name) is not getattr(base, name)


def _path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"
