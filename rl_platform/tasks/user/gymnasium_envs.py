"""Gymnasium environments behind the batched interface."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from rl_platform.core.conformance import checker
from rl_platform.core.masks import find_mask
from rl_platform.core.spaces import Spaces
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
            self.randomness[i].seed(int(seeds[i]))
            with self.randomness[i]:
                self._show(i, *self.members[i].reset(seed=int(seeds[i])))
        self.active[where], self.terminated[where] = True, False

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        decode = self.spaces.decode_action
        self.forget_info()
        for i in np.flatnonzero(where).tolist():
            with self.randomness[i]:
                outcome = self.members[i].step(decode(0, action[i, 0]))
                observation, reward, terminated, truncated, info = outcome
                self._show(i, observation, info)
            try:
                self.reward[i] = reward
            except (TypeError, ValueError):
                raise not_a_number("reward", reward, i) from None
            if info:
                self.note_info(i, info)
            if self.cost is not None:
                self.cost[i] = info.get(self.cost_key or "", 0)
            if terminated or truncated:
                self.active[i], self.terminated[i] = False, terminated

    def _show(self, i: int, observation: Any, info: dict[str, Any]) -> None:
        if self.mask is None:
            self.write(i, 0, observation, find_mask(observation, info))
        else:
            self.write(i, 0, observation, mask_of(self.members[i], observation, info))


class NativeVectorEnvs(Envs):
    """An environment's own vector form, for training with autoreset.

    It restarts by itself during the step after an episode's end, which is the very step that the
    collector has a finished environment sit out. When all have finished there is no such step,
    so then it is reset.
    """

    def __init__(self, make: Maker, spaces: Spaces, count: int) -> None:
        super().__init__(spaces, count)
        self.vector, self.label = make.vector(count), make.label
        self._check = checker(self.vector.observation_space)
        self._restarted = np.zeros(count, bool)  # by itself, in the last step

    @staticmethod
    def suits(make: Maker, spaces: Spaces) -> bool:
        if spaces.has_masks or not make.has_vector_form:
            return False
        try:
            vector = make.vector(1)
        except TypeError:  # it doesn't take the single form's arguments
            return False
        vector.close()
        mode = vector.metadata.get("autoreset_mode")
        restarts_late = mode is not None and AutoresetMode(mode) is AutoresetMode.NEXT_STEP
        theirs = vector.single_observation_space, vector.single_action_space
        return restarts_late and theirs == (spaces.observations[0], spaces.actions[0])

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        if not self._restarted[where].all():
            assert where.all()
            self._show(self.vector.reset(seed=int(seeds[0]))[0])
        self.active[where], self.terminated[where], self._restarted[where] = True, False, False

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        self._restarted = ~where
        observation, reward, terminated, truncated, info = self.vector.step(self._batched(action))
        self._show(observation)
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

    def _show(self, observations: Any) -> None:
        if fault := self._check(observations):
            raise MismatchError(fault, 0)
        if isinstance(self.spaces.observations[0], Box):
            self.observation[:] = np.reshape(observations, self.observation.shape)
        else:
            for i, observation in enumerate(iterate(self.vector.observation_space, observations)):
                self.spaces.encode_observation(0, observation, self.observation[i, 0])


def _numbers_in(info: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """A vector form says under `_NAME` which of its environments gave `NAME`."""
    return {
        name: np.where(info.get(f"_{name}", True) & np.isfinite(values), values, np.nan)
        for name, values in info.items()
        if isinstance(values, np.ndarray) and not name.startswith("_")
        if values.ndim == 1 and values.dtype.kind in "biuf"
    }
