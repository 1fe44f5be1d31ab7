"""PettingZoo parallel environments behind the batched interface."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_platform.errors import UserError
from rl_platform.experience.envs import Envs
from rl_platform.spaces import Spaces, find_mask


def pettingzoo_spaces(env: Any) -> Spaces:
    observations, infos = env.reset(seed=0)
    names = tuple(getattr(env, "possible_agents", ()))
    if not names or not all(isinstance(name, str | int) for name in names):
        raise UserError("env: list every agent in possible_agents, each by a text or a number.")
    spaces = Spaces(
        tuple(map(env.observation_space, names)),
        tuple(map(env.action_space, names)),
        any(find_mask(observations[n], infos.get(n, {})) is not None for n in env.agents),
        names,
    )
    for name in env.agents:
        spaces.require_fit(names.index(name), observations[name])
    return spaces


class PettingZooEnvs(Envs):
    """Agents may leave, and join late. An absent one is inactive, and shows what it last saw."""

    def __init__(
        self,
        make: Any,
        spaces: Spaces,
        max_steps: int | None,
        count: int,
        cost_key: str | None = None,
    ) -> None:
        super().__init__(spaces, count)
        self.cost_key, self.cost = cost_key, np.zeros_like(self.reward) if cost_key else None
        self.members = [make() for _ in range(count)]
        self.max_steps = max_steps
        self._numbers = {name: agent for agent, name in enumerate(spaces.names or ())}
        self._steps = np.zeros(count, np.int64)

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self.observation[where], self.terminated[where], self._steps[where] = 0, False, 0
        for i in np.flatnonzero(where).tolist():
            self._show(i, *self.members[i].reset(seed=int(seeds[i])))

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        numbers, decode = self._numbers, self.spaces.decode_action
        for i in np.flatnonzero(where).tolist():
            acting = {name: agent for name, agent in numbers.items() if self.active[i, agent]}
            actions = {name: decode(agent, action[i, agent]) for name, agent in acting.items()}
            observations, rewards, terminated, truncated, infos = self.members[i].step(actions)
            self._show(i, observations, infos)
            self._steps[i] += 1
            for name, agent in acting.items():
                self.reward[i, agent] = rewards.get(name, 0)
                if self.cost is not None:
                    self.cost[i, agent] = infos.get(name, {}).get(self.cost_key, 0)
                self.terminated[i, agent] = terminated.get(name, False)
                if terminated.get(name) or truncated.get(name):
                    self.active[i, agent] = False
            if self._steps[i] == self.max_steps:
                self.active[i] = False

    def close(self) -> None:
        for env in self.members:
            env.close()

    def _show(self, i: int, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        present = set(self.members[i].agents)
        for name, agent in self._numbers.items():
            self.active[i, agent] = name in present
            if name in observations:
                seen = observations[name]
                self.spaces.encode_observation(agent, seen, self.observation[i, agent])
                if self.mask is not None:
                    mask = find_mask(seen, infos.get(name, {}))
                    self.spaces.encode_mask(agent, mask, self.mask[i, agent])
