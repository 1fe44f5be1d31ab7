"""The base class of batches of a user's environment."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import gymnasium
import numpy as np

from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.core.spaces.conformance import checker
from rl_platform.experience.envs import Envs, MismatchError
from rl_platform.tasks.user.global_random import Isolation
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.randomness import EpisodeRandom

MOST_INFO_NAMES = 64  # each is a column of the results
NUMBERS = (float, int, np.floating, np.integer, np.bool_)


class MemberEnvs(Envs):
    """Instances of a user's environment, stepped one after another."""

    def __init__(self, make: Maker, spaces: Spaces, count: int, cost_key: str | None) -> None:
        super().__init__(spaces, count)
        self.make, self.label = make, make.label
        self.cost_key, self.cost = cost_key, np.zeros_like(self.reward) if cost_key else None
        self.members = [make() for _ in range(count)]
        self.checks = [checker(space) for space in spaces.observations]
        self.given: dict[tuple[int, int], tuple[Any, Any]] = {}  # each agent's observation and info
        self._isolation = Isolation(set(make.global_generators))
        self.randomness = [EpisodeRandom(env, self._isolation.used) for env in self.members]

    @property
    def steppers(self) -> list[Any]:
        """What to call `step` on: the instances themselves, unless they use global generators."""
        return self.randomness if self._isolation.used else self.members

    def isolated(self, seed: int) -> AbstractContextManager[set[str]]:
        return self._isolation(seed)

    def write_mask(self, i: int, agent: int, mask: Any) -> None:
        if mask is not None and not self.spaces.has_masks and self.spaces.choices:
            raise MismatchError("an action mask, though its first reset had none,", i)
        if self.mask is not None:
            self.spaces.encode_mask(agent, mask, self.mask[i, agent])

    def set_attributes(self, values: Mapping[str, Any]) -> None:
        for env in self.members:
            set_attributes(env, values, self.label)

    def close(self) -> None:
        for env in self.members:
            self.make.release(env)

    def clear_info(self) -> None:
        for values in self.info.values():
            values.fill(np.nan)

    def record_info(self, i: int, info: Mapping[Any, Any], under: str = "") -> None:
        for key, value in info.items():
            if isinstance(value, NUMBERS) and math.isfinite(value):
                name = f"{under}{key}"
                if name not in self.info and len(self.info) < MOST_INFO_NAMES:
                    self.info[name] = np.full(self.count, np.nan)
                if name in self.info:
                    self.info[name][i] = value
            elif isinstance(value, dict):
                self.record_info(i, value, f"{under}{key}/")


def not_a_number(field: str, value: Any, env: int) -> MismatchError:
    return MismatchError(f"{value!r:.40} as its {field}, which must be one number,", env)


def set_attributes(env: Any, values: Mapping[str, Any], label: str) -> None:
    """Set each on the outermost wrapper that has it. An unknown name is an error."""
    is_wrapper = gymnasium.Wrapper | gymnasium.vector.VectorWrapper
    layers = [env]
    while isinstance(layers[-1], is_wrapper):
        layers.append(layers[-1].env)
    if not isinstance(env, gymnasium.Env | gymnasium.vector.VectorEnv):
        layers = [env.unwrapped]  # PettingZoo's wrappers pass reads on, but not writes
    for name, value in values.items():
        if (owner := next((each for each in layers if hasattr(each, name)), None)) is None:
            raise UserError(f"set_env_attr: {label} has no attribute '{name}'.")
        setattr(owner, name, value)
