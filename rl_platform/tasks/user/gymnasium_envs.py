"""Gymnasium environments behind the batched interface."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from rl_platform.core.spaces import Spaces
from rl_platform.core.spaces.conformance import checker
from rl_platform.core.spaces.masks import find_mask
from rl_platform.experience.envs import Envs, MismatchError
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.members import MemberEnvs, not_a_number, set_attributes


def mask_of(env: gymnasium.Env, observation: Any, info: dict[str, Any]) -> Any:
    mask = find_mask(observation, info)
    if mask is None and env.has_wrapper_attr("action_masks"):
        found = env.get_wrapper_attr("action_masks")
        return found() if callable(found) else found
    return mask


class GymnasiumEnvs(MemberEnvs):
    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        for i in np.flatnonzero(where).tolist():
            self._observe(i, *self.randomness[i].reset(int(seeds[i])))
        self.active[where], self.terminated[where] = True, False

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        decode, steppers = self.spaces.decode_action, self.steppers
        self.clear_info()
        for i in np.flatnonzero(where).tolist():
            outcome = steppers[i].step(decode(0, action[i, 0]))
            observation, reward, terminated, truncated, info = outcome
            self._observe(i, observation, info)
            try:
                self.reward[i] = reward
            except (TypeError, ValueError):
                raise not_a_number("reward", reward, i) from None
            if info:
                self.record_info(i, info)
            if self.cost is not None:
                self.cost[i] = info.get(self.cost_key or "", 0)
            if terminated or truncated:
                self.active[i], self.terminated[i] = False, terminated

    def original(self, env: int, agent: int) -> tuple[Any, Any]:
        observation, info = self.given[env, agent]
        return observation, mask_of(self.members[env], observation, info)

    def _observe(self, i: int, observation: Any, info: dict[str, Any]) -> None:
        self.given[i, 0] = observation, info
        if fault := self.checks[0](observation):
            raise MismatchError(fault, i)
        self.spaces.encode_observation(0, observation, self.observation[i, 0])
        if self.mask is not None or "action_mask" in info:
            self.write_mask(i, 0, mask_of(self.members[i], observation, info))


class NativeVectorEnvs(Envs):
    """An environment's own vector implementation, for training with autoreset.

    It resets a finished environment during the next step, which is just the step in which the
    collector leaves that environment idle. If all finish at once there is no such step, so then it
    is reset explicitly.
    """

    def __init__(self, make: Maker, spaces: Spaces, count: int) -> None:
        super().__init__(spaces, count)
        self.vector, self.label = make.vector(count), make.label
        self._check = checker(self.vector.observation_space)
        self._restarted = np.zeros(count, bool)  # autoreset in the last step

    @staticmethod
    def suits(make: Maker, spaces: Spaces) -> bool:
        if spaces.has_masks or not make.has_vector_form:
            return False
        try:
            vector = make.vector(1)
        except TypeError:  # it doesn't take the single environment's arguments
            return False
        vector.close()
        mode = vector.metadata.get("autoreset_mode")
        restarts_late = mode is not None and AutoresetMode(mode) is AutoresetMode.NEXT_STEP
        theirs = vector.single_observation_space, vector.single_action_space
        return restarts_late and theirs == (spaces.observations[0], spaces.actions[0])

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        if not self._restarted[where].all():
            assert where.all()
            self._observe(self.vector.reset(seed=int(seeds[0]))[0])
        self.active[where], self.terminated[where], self._restarted[where] = True, False, False

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        self._restarted = ~where
        observation, reward, terminated, truncated, info = self.vector.step(self._batched(action))
        self._observe(observation)
        self.info = _numbers_in(info)
        self.reward[:, 0], self.terminated[:, 0] = reward, terminated
        self.active[:, 0] = where & ~(terminated | truncated)

    def set_attributes(self, values: Mapping[str, Any]) -> None:
        set_attributes(self.vector, values, self.label)

    def close(self) -> None:
        self.vector.close()

    def _batched(self, action: np.ndarray) -> Any:
        space = self.spaces.actions[0]
        if isinstance(space, Discrete):
            return action[:, 0, 0] + space.start
        actions = [self.spaces.decode_action(0, row[0]) for row in action]
        return concatenate(space, actions, create_empty_array(space, self.count))

    def _observe(self, observations: Any) -> None:
        if fault := self._check(observations):
            raise MismatchError(fault, 0)
        if isinstance(self.spaces.observations[0], Box):
            self.observation[:] = np.reshape(observations, self.observation.shape)
        else:
            for i, observation in enumerate(iterate(self.vector.observation_space, observations)):
                self.spaces.encode_observation(0, observation, self.observation[i, 0])


def _numbers_in(info: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The numeric entries of a vector env's info, with NaN where its `_NAME` mask is false."""
    return {
        name: np.where(info.get(f"_{name}", True) & np.isfinite(values), values, np.nan)
        for name, values in info.items()
        if isinstance(values, np.ndarray) and not name.startswith("_")
        if values.ndim == 1 and values.dtype.kind in "biuf"
    }
