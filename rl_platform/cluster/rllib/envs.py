"""Any task's environment in the two forms that RLlib takes."""

from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from ray.rllib.env import MultiAgentEnv
from ray.tune import register_env

from rl_platform.core import seeds
from rl_platform.core.spaces import Spaces
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import EpisodeTracker
from rl_platform.experience.fragment import Episode

MakeEnvs = Callable[[int], Envs]
ONLY = np.ones(1, bool)

_ended: deque[Episode] = deque(maxlen=100_000)  # in this process, and not yet taken


def register(name: str, maker_for: Callable[[dict[str, Any]], MakeEnvs]) -> None:
    """`maker_for` gets RLlib's `env_config`."""

    def create(env_config: dict[str, Any]) -> gymnasium.Env:
        envs = maker_for(dict(env_config))(1)
        return SingleAgentEnv(envs) if envs.spaces.names is None else SharedSpacesEnv(envs)

    register_env(name, create)


def take_ended_episodes(env_runner: Any) -> list[Episode]:
    return [_ended.popleft() for _ in range(len(_ended))]


def flat(observation: np.ndarray) -> np.ndarray:
    """`[env, agent, value]`."""
    scale = np.float32(255 if observation.dtype == np.uint8 else 1)
    return observation.reshape(*observation.shape[:2], -1) / scale


def as_task_action(spaces: Spaces, proposal: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """From -1 to 1, or a choice. RLlib has no masks, so the first legal choice may stand in."""
    if spaces.continuous:
        low, high = spaces.bounds
        ends = np.where(np.isfinite(high - low), (low, high), np.reshape((-1, 1), (2, 1, 1)))
        spread = ends[0] + (proposal.clip(-1, 1) + 1) / 2 * (ends[1] - ends[0])
        return spread.clip(low, high).astype(np.float32)
    action = proposal.astype(np.int64)
    parts = [] if mask is None else np.split(mask, np.cumsum(spaces.choices)[:-1], axis=-1)
    for part, allowed in enumerate(parts):
        is_legal = np.take_along_axis(allowed, action[..., [part]], axis=-1)[..., 0]
        action[..., part] = np.where(is_legal, action[..., part], allowed.argmax(-1))
    return action


class _SingleEnv:
    def __init__(self, envs: Envs) -> None:
        self.envs, self._tracker = envs, EpisodeTracker(envs)
        spaces = envs.spaces
        self.observation_space = Box(-np.inf, np.inf, flat(envs.observation).shape[2:])
        self.action_space: gymnasium.Space = Box(-1, 1, (spaces.action_size,))
        if choices := spaces.choices:
            self.action_space = (
                Discrete(choices[0]) if len(choices) == 1 else MultiDiscrete(list(choices))
            )

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        self._tracker.start(rng.integers(seeds.TRAINING.start, seeds.TRAINING.stop, 1), ONLY)
        return flat(self.envs.observation)[0]

    def step(self, proposal: np.ndarray) -> tuple[np.ndarray, ...]:
        """By agent: observation, reward, terminated and truncated."""
        envs, tracker = self.envs, self._tracker
        reward = tracker.step(as_task_action(envs.spaces, proposal[None], tracker.mask()), ONLY)
        if not tracker.playing[0]:
            _ended.extend(tracker.records(ONLY))
        terminated = envs.terminated[0].copy()
        return flat(envs.observation)[0], reward[0], terminated, ~(envs.active[0] | terminated)


class SingleAgentEnv(gymnasium.Env):
    def __init__(self, envs: Envs) -> None:
        self._env = _SingleEnv(envs)
        self.observation_space, self.action_space = (
            self._env.observation_space,
            self._env.action_space,
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        return self._env.reset(self.np_random)[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observations, reward, terminated, truncated = self._env.step(np.reshape(action, (1, -1)))
        return observations[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def close(self) -> None:
        self._env.envs.close()


class SharedSpacesEnv(MultiAgentEnv):
    def __init__(self, envs: Envs) -> None:
        super().__init__()
        self._env = _SingleEnv(envs)
        self.possible_agents = self.agents = list(envs.spaces.names or ())
        self.observation_spaces = dict.fromkeys(self.agents, self._env.observation_space)
        self.action_spaces = dict.fromkeys(self.agents, self._env.action_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        observations = self._of(self._env.reset(self.np_random), self._env.envs.active[0])
        self.agents = list(observations)
        return observations, {}

    def step(self, action_dict: dict) -> Any:
        envs = self._env.envs
        idle, acted = np.zeros(envs.spaces.action_size), envs.active[0].copy()
        proposal = np.array([np.ravel(action_dict.get(n, idle)) for n in self.possible_agents])
        observations, reward, terminated, truncated = self._env.step(proposal)
        told, over = acted | envs.active[0], not envs.active.any()
        cut_short = over and bool(truncated[told].any())
        self.agents = list(self._of(told, told))
        return (
            self._of(observations, told),
            self._of(reward.tolist(), told),
            self._of(terminated.tolist(), told) | {"__all__": over and not cut_short},
            self._of(truncated.tolist(), told) | {"__all__": cut_short},
            {},
        )

    def close(self) -> None:
        self._env.envs.close()

    def _of(self, values: Any, where: np.ndarray) -> dict[Any, Any]:
        return {self.possible_agents[i]: values[i] for i in np.flatnonzero(where)}
