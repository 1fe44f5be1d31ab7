"""A user's rule, played like a policy."""

import inspect
from collections.abc import Callable
from contextlib import closing, suppress
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.core.spaces.data import leaves
from rl_platform.core.user_code import describe_error, import_callable
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import Act, State, play

TRIAL_STEPS = 100


class Rule:
    """A user's `rule(observation)` or `rule(observation, mask)`, in the environment's spaces."""

    def __init__(self, name: str, spaces: Spaces) -> None:
        self.name, self.spaces = name, spaces
        self.function = import_callable(name, "env.baselines")
        self.takes_mask = _takes_mask(self.function)

    def acting_in(self, envs: Envs) -> Act:
        def act(observation: np.ndarray, mask: Any, state: State) -> tuple[np.ndarray, State]:
            action = np.zeros((*envs.active.shape, self.spaces.action_size))
            for env, agent in np.argwhere(envs.active).tolist():
                action[env, agent] = self.decide(envs, env, agent)
            return action if self.spaces.box_size else action.astype(np.int64), None

        return act

    def try_out(self, make_envs: Callable[[int], Envs]) -> None:
        """Play a few steps, so that a mistake shows before training and not after it."""
        with closing(make_envs(1)) as envs:
            play(envs, self.acting_in(envs), [0], TRIAL_STEPS)

    def decide(self, envs: Envs, env: int, agent: int) -> np.ndarray:
        """One agent's action, as a flat row."""
        row = self.ask(*envs.original(env, agent), agent)
        if envs.mask is not None:
            option = self.spaces.first_options + row[: len(self.spaces.choices)].astype(int)
            if not envs.mask[env, agent, option].all():
                action = self.spaces.decode_action(agent, row)
                raise self.fault(f"chose {action}, which the action mask forbids. Pass it the mask")
        return row

    def ask(self, observation: Any, mask: Any, agent: int = 0) -> np.ndarray:
        action = self.call(observation, mask) if self.takes_mask else self.call(observation)
        with suppress(LookupError, TypeError, ValueError):
            return flat_action(self.spaces, agent, action)
        raise self.fault(f"returned {action!r:.60}. Return one of {self.spaces.actions[agent]}")

    def call(self, *arguments: Any) -> Any:
        try:
            return self.function(*arguments)
        except Exception as error:
            raise self.fault(f"raised {describe_error(error)}") from error

    def fault(self, what: str) -> UserError:
        return UserError(f"env.baselines: the rule '{self.name}' {what}.")


def flat_action(spaces: Spaces, agent: int, action: Any) -> np.ndarray:
    """The inverse of `decode_action`. A Box's values are clipped to it, as a policy's are."""
    layout, row = spaces.layouts[agent], np.zeros(spaces.action_size)
    if type(layout.space) is Discrete and np.ndim(action) == 0:  # the usual, and quick
        first = int(layout.starts[0])
        row[0] = range(first, first + layout.counts[0]).index(np.asarray(action).item())
        return row
    parts: tuple[list[float], list[float]] = [], []
    for path, part in leaves(layout.space):
        numbers = np.asarray(reduce(getitem, path, action), float).ravel().tolist()
        parts[isinstance(part, Box)].extend(numbers)
    choices = np.reshape(parts[0], layout.counts.shape) - layout.starts
    values = np.reshape(parts[1], layout.low.shape).clip(layout.low, layout.high)
    is_an_option = (choices == choices.round()) & (choices >= 0) & (choices < layout.counts)
    if not (is_an_option.all() and np.isfinite(values).all()):
        raise ValueError("not in the action space")
    row[: choices.size], row[len(spaces.choices) :][: values.size] = choices, values
    return row


def _takes_mask(function: Callable[..., Any]) -> bool:
    """Whether a rule takes a mask: its second parameter is required, or is named like one."""
    with suppress(ValueError, IndexError):  # a built-in may have no signature
        second = list(inspect.signature(function).parameters.values())[1]
        is_positional = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
        return is_positional and (second.default is second.empty or "mask" in second.name)
    return False
