"""The batched interface through which every task's environments are stepped."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces


class MismatchError(UserError):
    """An environment's output doesn't fit its spaces. The args are the fault and its index."""

    def __str__(self) -> str:
        return f"Environment {self.args[1]} gave {self.args[0].rstrip(',')}."


class Envs(ABC):
    """A batch of environments, whose arrays are `[env, agent, ...]` and are updated in place.

    There is no autoreset: a finished environment keeps its final observation, with no agent active,
    until it is reset. `where` is a boolean mask of the environments that a call applies to.
    """

    label = "the environment"
    round_steps = 1  # steps until an action's effect can show: on a railway, one for each train

    def __init__(self, spaces: Spaces, count: int) -> None:
        shape = (count, spaces.agents)
        self.spaces = spaces
        self.count = count
        self.observation: np.ndarray = np.zeros(
            shape + spaces.observation_shape, spaces.observation_dtype
        )
        self.mask = None if spaces.full_mask is None else np.tile(spaces.full_mask, (count, 1, 1))
        self.reward = np.zeros(shape, np.float32)  # also of agents that didn't act
        self.cost: np.ndarray | None = None  # like the reward, where there is a constraint
        self.info: dict[str, np.ndarray] = {}  # the last step's figures, [env]; NaN if not given
        self.terminated = np.zeros(shape, bool)  # false after a truncation
        self.active = np.zeros(shape, bool)  # the agents that must act next

    @abstractmethod
    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None: ...

    @abstractmethod
    def step(self, action: np.ndarray, where: np.ndarray) -> None: ...

    def original(self, env: int, agent: int) -> tuple[Any, Any]:
        """An agent's observation and mask as the environment gave them, for a user's rule."""
        raise NotImplementedError

    def copy(self, source: int, targets: np.ndarray, seed: int) -> None:
        """Make `targets` copies of one environment, all on the random numbers of `seed`."""
        raise NotImplementedError

    def isolated(self, seed: int) -> AbstractContextManager[set[str]]:
        """A context that keeps the environments from using the caller's global random generators.

        It yields a set that, on exit, names the generators they were newly seen to use. From then
        on each episode gets its own stream of those. Until then, all share one seeded by `seed`.
        """
        return nullcontext(set())

    def results(self, where: np.ndarray) -> dict[str, np.ndarray]:
        """The task's own figures for episodes just ended. A `return` replaces summed rewards."""
        return {}

    def set_attributes(self, values: Mapping[str, Any]) -> None:
        raise UserError("set_env_attr: only an environment of your own has attributes to set.")

    def state_dict(self) -> dict[str, Any] | None:
        """The state to save, or None if there is none: a resumed run then starts new episodes."""
        return None

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027 - most have nothing to release
        pass


def divide(count: int, parts: int) -> list[range]:
    """`range(count)` in nearly equal pieces."""
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
