"""Any task's environment in the two forms that RLlib takes."""

from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from ray.rllib.env import MultiAgentEnv
from ray.tune import register_env

from rl_platform.core import seeds
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import EpisodeTracker
from rl_platform.experience.fragment import Episode
from rl_platform.policies.policy import Policy

MakeEnvs = Callable[[int], Envs]
Observed = list[np.ndarray]  # all agents' observations, which agents acted, and any masks
ONLY = np.ones(1, bool)

_ended: deque[Episode] = deque(maxlen=100_000)  # in this process, and not yet taken
_observed: deque[Observed] = deque(maxlen=1000)


def register_flat(name: str, maker_for: Callable[[dict[str, Any]], MakeEnvs]) -> None:
    """Register an environment for RLlib's default modules. `maker_for` gets the `env_config`."""
    register_env(name, lambda config: _wrapped(FlatEnv(maker_for(dict(config))(1))))


def register_for_policy(name: str, make_envs: MakeEnvs, make_policy: Callable[[], Policy]) -> None:
    register_env(name, lambda config: _wrapped(PolicyEnv(make_envs(1), make_policy())))


def take_experience(env_runner: Any) -> tuple[list[Episode], list[Observed]]:
    """The episodes that ended in this process since the last call, and its latest observations."""
    episodes = [_ended.popleft() for _ in range(len(_ended))]
    return episodes, [_observed.popleft() for _ in range(len(_observed))]


def _wrapped(env: "FlatEnv") -> gymnasium.Env:
    return SingleAgentEnv(env) if env.envs.spaces.names is None else SharedSpacesEnv(env)


class FlatEnv:
    """One environment, with a flat observation for each agent and actions from -1 to 1."""

    def __init__(self, envs: Envs) -> None:
        self.envs, self._tracker = envs, EpisodeTracker(envs)
        spaces = envs.spaces
        self.observation_space = Box(-np.inf, np.inf, self._observe().shape[1:])
        self.action_space: gymnasium.Space = Box(-1, 1, (spaces.action_size,))
        if choices := spaces.choices:
            self.action_space = (
                Discrete(choices[0]) if len(choices) == 1 else MultiDiscrete(list(choices))
            )

    def reset(self, rng: np.random.Generator) -> np.ndarray:
        self._tracker.start(rng.integers(seeds.TRAINING.start, seeds.TRAINING.stop, 1), ONLY)
        return self._observe()

    def step(self, proposal: np.ndarray) -> tuple[np.ndarray, ...]:
        """By agent: observation, reward, terminated and truncated."""
        envs, tracker = self.envs, self._tracker
        reward = tracker.step(self._action(proposal[None]), ONLY)
        if not tracker.playing[0]:
            _ended.extend(tracker.records(ONLY))
        terminated = envs.terminated[0].copy()
        return self._observe(), reward[0], terminated, ~(envs.active[0] | terminated)

    def _observe(self) -> np.ndarray:
        seen = self.envs.observation[0]
        return seen.reshape(len(seen), -1) / np.float32(255 if seen.dtype == np.uint8 else 1)

    def _action(self, proposal: np.ndarray) -> np.ndarray:
        """Convert RLlib's action. Its modules ignore masks, so an illegal choice is replaced."""
        spaces, mask = self.envs.spaces, self._tracker.mask()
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


class PolicyEnv(FlatEnv):
    """The environment for our RLModules. An agent observes its raw values, mask and index."""

    def __init__(self, envs: Envs, policy: Policy) -> None:
        super().__init__(envs)
        self._policy = policy  # only its action stages are used, and they have no weights

    def _observe(self) -> np.ndarray:
        seen, mask = self.envs.observation[0], self._tracker.mask()
        parts = [seen.reshape(len(seen), -1), *([] if mask is None else [mask[0]])]
        return np.hstack([*parts, np.arange(len(seen))[:, None]], dtype=np.float32)

    @torch.inference_mode()
    def _action(self, proposal: np.ndarray) -> np.ndarray:
        envs, policy = self.envs, self._policy
        if policy.spec.normalise:
            arrays = envs.observation, envs.active, envs.mask
            _observed.append([each[0].copy() for each in arrays if each is not None])
        proposal = proposal.astype(np.float32 if envs.spaces.continuous else np.int64)
        return policy.finish(*policy.tensors(proposal, envs.observation)).numpy()


class SingleAgentEnv(gymnasium.Env):
    def __init__(self, env: FlatEnv) -> None:
        self._env = env
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        return self._env.reset(self.np_random)[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observations, reward, terminated, truncated = self._env.step(np.reshape(action, (1, -1)))
        return observations[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def close(self) -> None:
        self._env.envs.close()


class SharedSpacesEnv(MultiAgentEnv):
    def __init__(self, env: FlatEnv) -> None:
        super().__init__()
        self._env = env
        self.possible_agents = self.agents = list(env.envs.spaces.names or ())
        self.observation_spaces = dict.fromkeys(self.agents, self._env.observation_space)
        self.action_spaces = dict.fromkeys(self.agents, self._env.action_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        observations = self._of(self._env.reset(self.np_random), self._env.envs.active[0])
        self.agents = list(observations)
        self._has_acted, self._has_terminated = np.zeros((2, len(self.possible_agents)), bool)
        return observations, {}

    def step(self, action_dict: dict) -> Any:
        """Step all agents. One that left early is marked done at the end, as rewards may follow."""
        envs = self._env.envs
        self._has_acted |= envs.active[0]
        idle = np.zeros(envs.spaces.action_size)
        proposal = np.array([np.ravel(action_dict.get(n, idle)) for n in self.possible_agents])
        observations, reward, terminated, _ = self._env.step(proposal)
        self._has_terminated |= terminated
        over = not envs.active.any()
        told = self._has_acted if over else envs.active[0]
        terminated, truncated = over & self._has_terminated, over & ~self._has_terminated
        cut_short = bool(truncated[told].any())
        self.agents = list(self._of(told, self._has_acted | told))
        return (
            self._of(observations, told),
            self._of(reward.tolist(), self._has_acted),
            self._of(terminated.tolist(), told) | {"__all__": over and not cut_short},
            self._of(truncated.tolist(), told) | {"__all__": cut_short},
            {},
        )

    def close(self) -> None:
        self._env.envs.close()

    def _of(self, values: Any, where: np.ndarray) -> dict[Any, Any]:
        return {self.possible_agents[i]: values[i] for i in np.flatnonzero(where)}
