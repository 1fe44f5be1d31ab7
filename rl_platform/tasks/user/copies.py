"""Copies of a user's environment in mid-episode, which share common random numbers."""

import copy
import random
from contextlib import closing
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Space

from rl_platform.core import seeds
from rl_platform.core.spaces import Spaces
from rl_platform.core.user_code import describe_error
from rl_platform.experience.episodes import random_actions
from rl_platform.tasks.user.global_random import PrivateRandom
from rl_platform.tasks.user.gymnasium_envs import GymnasiumEnvs
from rl_platform.tasks.user.maker import Maker
from rl_platform.tasks.user.randomness import GENERATORS, reseed

CHECKED_STEPS = (1, 2, 4, 8, 16, 32, 64, 256)  # the lengths of the check's rollouts
# A larger copy takes over ten milliseconds or megabytes, and a worker holds hundreds.
MOST_VALUES, BYTES_A_VALUE = 50_000, 200
INCREMENT = np.random.PCG64(0).state["state"]["inc"]


class Future:
    """Steps one instance, and seeds its generators anew before each step.

    So copies stay on the same random numbers even where an action changes how many are drawn.
    """

    def __init__(self, env: Any, generators: list[Any], others: PrivateRandom, seed: int) -> None:
        self.env, self.generators, self.global_generators = env, generators, others
        self.seeds = random.Random(seed)

    def step(self, action: Any) -> Any:
        for generator in self.generators:
            bits: Any = getattr(generator, "bit_generator", None)
            if type(bits) is np.random.PCG64:  # ten times as quick as seeding it
                state: Any = {"state": self.seeds.getrandbits(128), "inc": INCREMENT}
                bits.state = {
                    "bit_generator": "PCG64",
                    "state": state,
                    "has_uint32": 0,
                    "uinteger": 0,
                }
            else:
                reseed(generator, self.seeds.getrandbits(63))
        if not self.global_generators.names:
            return self.env.step(action)
        self.global_generators.seed(self.seeds.getrandbits(31))
        with self.global_generators:
            return self.env.step(action)


class CopyableEnvs(GymnasiumEnvs):
    """Environments that can be copied in mid-episode. One that is a copy must not be reset."""

    def __init__(self, make: Maker, spaces: Spaces, count: int) -> None:
        super().__init__(make, spaces, count, None)
        self._made, self._globals = list(self.members), PrivateRandom(self._isolation.used)
        self._futures: list[Any] = [None] * count
        self._shared: dict[int, dict[int, Any]] = {}  # what copies needn't copy, by its id

    @property
    def steppers(self) -> list[Any]:
        return self._futures

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        super().reset(seeds, where)
        for i in np.flatnonzero(where).tolist():
            parts = _parts_of(self.members[i])
            self._shared[i] = {
                id(x): x for x in parts if isinstance(x, Space | EnvSpec | GENERATORS)
            }
            generators = [part for part in parts if isinstance(part, GENERATORS)]
            self._futures[i] = Future(self.members[i], generators, self._globals, int(seeds[i]))

    def copy(self, source: int, targets: np.ndarray, seed: int) -> None:
        generators = self._futures[source].generators
        for i in targets:
            self.members[i] = copy.deepcopy(self.members[source], dict(self._shared[source]))
            self._futures[i] = Future(self.members[i], generators, self._globals, seed)
        for array in (self.observation, self.mask, self.active, self.terminated):
            if array is not None:
                array[targets] = array[source]

    def close(self) -> None:
        self.members = self._made
        super().close()


def _parts_of(env: Any) -> list[Any]:
    """Every object that a deep copy visits, which it lists in its memo."""
    memo: dict[int, Any] = {}
    copy.deepcopy(env, memo)
    return memo.get(id(memo), [])


def _values_in(part: Any) -> int:
    if isinstance(part, np.ndarray):
        return 1 + part.nbytes // BYTES_A_VALUE
    return len(part) if isinstance(part, list | tuple | dict | set) else 1


def obstacle_to_copying(make: Maker, spaces: Spaces, any_size: bool) -> str | None:
    """Why copies can't stand in for the environment. None if they can."""
    with closing(CopyableEnvs(make, spaces, 3)) as envs, envs.isolated(0):
        try:
            envs.reset(np.full(3, seeds.TRAINING.start), np.arange(3) == 0)
            if not any_size and sum(map(_values_in, _parts_of(envs.members[0]))) > MOST_VALUES:
                return "it is slow to copy (keep data that never changes outside the instance)"
            is_sound = all(_copy_is_sound(envs, steps) for steps in CHECKED_STEPS)
        except Exception as error:
            return f"copying it, or stepping a copy, raised {describe_error(error)}"
    return None if is_sound else "a copy doesn't behave as its original does, or disturbs it"


def _copy_is_sound(envs: CopyableEnvs, steps: int) -> bool:
    """Check that a copy gives the same steps as its original, and leaves it undisturbed."""
    if not envs.active[0, 0]:
        envs.reset(np.full(3, seeds.TRAINING[steps]), np.arange(3) == 0)
    envs.copy(0, np.array([1, 2]), steps)
    envs.steppers[0].seeds.seed(steps)

    def trace(env: int, seed: int) -> list[tuple[bytes, ...]]:
        act = random_actions(envs.spaces, seed, alike=True)
        seen: list[tuple[bytes, ...]] = []
        arrays = envs.observation, envs.reward, envs.active, envs.mask
        while len(seen) < steps and envs.active[env, 0]:
            envs.step(act(envs.observation, envs.mask, None)[0], np.arange(3) == env)
            seen.append(tuple(array[env].tobytes() for array in arrays if array is not None))
        return seen

    trace(1, steps + 1)
    return trace(2, steps) == trace(0, steps)
