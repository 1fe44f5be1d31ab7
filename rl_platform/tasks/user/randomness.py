"""Makes an episode's random numbers follow from its seed, whichever generator they come from."""

import random
from typing import Any

import gymnasium
import numpy as np

from rl_platform.core.global_random import PrivateRandom

GENERATORS = np.random.Generator | np.random.RandomState | random.Random


class EpisodeRandom(PrivateRandom):
    """One instance's private global generators, and the generators that its constructor made."""

    def __init__(self, env: Any, names: set[str]) -> None:
        super().__init__(names)
        self._env = getattr(env, "unwrapped", env)
        self._attributes = [v for v in vars(self._env).values() if isinstance(v, GENERATORS)]
        # `super().reset(seed=seed)` replaces this one. It stays if an environment omits that call.
        self._np_random = self._env.np_random if isinstance(self._env, gymnasium.Env) else None

    def seed(self, seed: int) -> None:
        super().seed(seed)
        for number, generator in enumerate(self._attributes, start=1):
            _reseed(generator, seed + (number << 40))
        if self._np_random is not None and self._env.np_random is self._np_random:
            _reseed(self._np_random, seed)


def _reseed(generator: Any, seed: int) -> None:
    """In place, since other objects may hold the generator too."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed if isinstance(generator, random.Random) else divmod(seed, 2**32))
