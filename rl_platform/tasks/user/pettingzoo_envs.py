"""PettingZoo parallel environments behind the batched interface."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np

from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.core.spaces.masks import find_mask
from rl_platform.experience.envs import MismatchError
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.members import NUMBERS, MemberEnvs, not_a_number

ALL = "__all__"  # the key by which RLlib's environments end every agent


class PettingZooEnvs(MemberEnvs):
    """Batched PettingZoo environments. An absent agent sees zeros, and may still be rewarded."""

    def __init__(self, make: Maker, spaces: Spaces, count: int, cost_key: str | None) -> None:
        super().__init__(make, spaces, count, cost_key)
        self._numbers = {name: agent for agent, name in enumerate(spaces.names or ())}
        self._steps = np.zeros(count, np.int64)
        # Agents that have ended, but that the environment has not removed from its `agents`.
        self._ended: list[set[Any]] = [set() for _ in range(count)]

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self.observation[where], self.terminated[where], self._steps[where] = 0, False, 0
        for i in np.flatnonzero(where).tolist():
            self._ended[i] = set()
            self._observe(i, *self.randomness[i].reset(int(seeds[i])))

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        self.clear_info()
        for i in np.flatnonzero(where).tolist():
            self._step_one(i, action[i])

    def _step_one(self, i: int, action: np.ndarray) -> None:
        env, ended, decode = self.members[i], self._ended[i], self.spaces.decode_action
        acting = {name: agent for name, agent in self._numbers.items() if self.active[i, agent]}
        actions = {name: decode(agent, action[agent]) for name, agent in acting.items()}
        try:
            observations, rewards, terminated, truncated, infos = self.steppers[i].step(actions)
        except (KeyError, AssertionError) as error:
            if not ended:
                raise
            raise self._still_listed(ended, f"step raised {error!r}") from error
        self._steps[i] += 1
        self._write_rewards(i, rewards)
        if ended and (paid := {name for name in ended if self.reward[i, self._numbers[name]]}):
            raise self._still_listed(paid, "step goes on rewarding them")
        if any(infos.values()):
            self.record_info(i, _means([infos.get(name, {}) for name in acting]))
        all_terminated, all_truncated = terminated.get(ALL, False), truncated.get(ALL)
        for name, agent in acting.items():
            if self.cost is not None:
                self.cost[i, agent : agent + 1] = infos.get(name, {}).get(self.cost_key, 0)
            self.terminated[i, agent] = is_terminal = terminated.get(name) or all_terminated
            if is_terminal or truncated.get(name) or all_truncated:
                ended.add(name)
        if ended:
            ended.intersection_update(env.agents)
        self._observe(i, observations, infos)
        if self._steps[i] == self.make.max_steps:
            self.active[i] = False

    def original(self, env: int, agent: int) -> tuple[Any, Any]:
        observation, info = self.given[env, agent]
        return observation, find_mask(observation, info)

    def _write_rewards(self, i: int, rewards: Mapping[Any, Any]) -> None:
        for name, agent in self._numbers.items():
            try:
                self.reward[i, agent : agent + 1] = rewards.get(name, 0)
            except (TypeError, ValueError):
                raise not_a_number(f"reward for {name}", rewards[name], i) from None

    def _observe(self, i: int, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        present = set(self.members[i].agents) - self._ended[i]
        if unknown := present.difference(self._numbers):
            raise UserError(f"env: {self.label} has the agents {unknown}, not in possible_agents.")
        for name, agent in self._numbers.items():
            was_active, self.active[i, agent] = self.active[i, agent], name in present
            if name in observations:
                self.given[i, agent] = seen, info = observations[name], infos.get(name, {})
                if fault := self.checks[agent](seen):
                    raise MismatchError(f"{name} {fault}", i)
                self.spaces.encode_observation(agent, seen, self.observation[i, agent])
                if self.mask is not None or "action_mask" in info:
                    self.write_mask(i, agent, find_mask(seen, info))
            else:
                self.observation[i, agent] *= was_active  # its last one is kept for a step

    def _still_listed(self, names: set[Any], consequence: str) -> UserError:
        return UserError(
            f"env: {self.label} keeps {sorted(names, key=str)} in `agents` after they have ended, "
            f"and {consequence}. Remove an agent from `agents` in the step that ends it."
        )


def _means(infos: list[Mapping[Any, Any]]) -> dict[Any, float]:
    """The mean of each numeric info entry, over the agents that have it."""
    given = defaultdict(list)
    for info in infos:
        for key, value in info.items():
            if isinstance(value, NUMBERS):
                given[key].append(value)
    return {key: fmean(values) for key, values in given.items()}
