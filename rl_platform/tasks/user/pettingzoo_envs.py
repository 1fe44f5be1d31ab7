"""PettingZoo parallel environments behind the batched interface."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np

from rl_platform.core.spaces import Spaces, find_mask
from rl_platform.experience.envs import MismatchError
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.members import NUMBERS, MemberEnvs, not_a_number


class PettingZooEnvs(MemberEnvs):
    """Agents may leave, and join late. An absent one is inactive, and sees zeros."""

    def __init__(self, make: Maker, spaces: Spaces, count: int, cost_key: str | None) -> None:
        super().__init__(make, spaces, count, cost_key)
        self._numbers = {name: agent for agent, name in enumerate(spaces.names or ())}
        self._steps = np.zeros(count, np.int64)

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self.observation[where], self.terminated[where], self._steps[where] = 0, False, 0
        for i in np.flatnonzero(where).tolist():
            self._show(i, *self.members[i].reset(seed=int(seeds[i])))

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        numbers, decode = self._numbers, self.spaces.decode_action
        self.forget_info()
        for i in np.flatnonzero(where).tolist():
            acting = {name: agent for name, agent in numbers.items() if self.active[i, agent]}
            actions = {name: decode(agent, action[i, agent]) for name, agent in acting.items()}
            observations, rewards, terminated, truncated, infos = self.members[i].step(actions)
            self._show(i, observations, infos)
            self._steps[i] += 1
            if any(infos.values()):
                self.note_info(i, _means([infos.get(name, {}) for name in acting]))
            for name, agent in acting.items():
                try:
                    self.reward[i, agent : agent + 1] = rewards.get(name, 0)
                except (TypeError, ValueError):
                    raise not_a_number(f"reward for {name}", rewards[name], i) from None
                if self.cost is not None:
                    self.cost[i, agent : agent + 1] = infos.get(name, {}).get(self.cost_key, 0)
                self.terminated[i, agent] = terminated.get(name, False)
                if terminated.get(name) or truncated.get(name):
                    self.active[i, agent] = False
            if self._steps[i] == self.make.max_steps:
                self.active[i] = False

    def _show(self, i: int, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        present = set(self.members[i].agents)
        for name, agent in self._numbers.items():
            was_active, self.active[i, agent] = self.active[i, agent], name in present
            if name not in observations:
                self.observation[i, agent] *= was_active  # its last one is kept for a step
            else:
                seen = observations[name]
                if fault := self.checks[agent](seen):
                    raise MismatchError(f"{name} {fault}", i)
                self.spaces.encode_observation(agent, seen, self.observation[i, agent])
                if self.mask is not None:
                    mask = find_mask(seen, infos.get(name, {}))
                    self.spaces.encode_mask(agent, mask, self.mask[i, agent])


def _means(infos: list[Mapping[Any, Any]]) -> dict[Any, float]:
    """Of each number, over the agents that gave it."""
    given = defaultdict(list)
    for info in infos:
        for key, value in info.items():
            if isinstance(value, NUMBERS):
                given[key].append(value)
    return {key: fmean(values) for key, values in given.items()}
