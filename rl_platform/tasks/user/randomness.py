"""Makes an episode's random numbers follow from its seed, whichever generator they come from."""

import random
from typing import Any

import gymnasium
import numpy as np

from rl_platform.tasks.user.global_random import PrivateRandom

GENERATORS = np.random.Generator | np.random.RandomState | random.Random


class EpisodeRandom:
    """Resets and steps one instance with its own states of the named global generators."""

    def __init__(self, env: Any, global_generators: set[str]) -> None:
        self._env, self._unwrapped = env, getattr(env, "unwrapped", env)
        self.private = PrivateRandom(global_generators)
        self._attributes = [v for v in vars(self._unwrapped).values() if isinstance(v, GENERATORS)]
        # `super().reset(seed=seed)` replaces this one. It stays if an environment omits that call.
        is_gymnasium = isinstance(self._unwrapped, gymnasium.Env)
        self._np_random = self._unwrapped.np_random if is_gymnasium else None

    def reset(self, seed: int) -> Any:
        """Also seeds the generators that the instance's constructor made."""
        for number, generator in enumerate(self._attributes, start=1):
            reseed(generator, seed + (number << 40))
        if self._np_random is not None and self._unwrapped.np_random is self._np_random:
            reseed(self._np_random, seed)
        self.private.seed(seed)
        with self.private:
            return self._env.reset(seed=seed)

    def step(self, action: Any) -> Any:
        with self.private:
            return self._env.step(action)


def reseed(generator: Any, seed: int) -> None:
    """Reseed a generator in place, since other objects may hold it too."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed if isinstance(generator, random.Random) else divmod(seed, 2**32))
