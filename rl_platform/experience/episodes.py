"""Stepping environments while keeping score, for training and evaluation alike."""

from collections.abc import Callable, Sequence

import numpy as np

from rl_platform.errors import UserError
from rl_platform.experience.envs import Envs
from rl_platform.experience.fragment import Episode
from rl_platform.spaces import Spaces, best_of_each_part

Act = Callable[[np.ndarray, np.ndarray | None], np.ndarray]  # observation, mask -> joint action


class Games:
    """Episodes under way. Stops at once on a value that would poison learning later."""

    def __init__(self, envs: Envs, first_number: int = 0) -> None:
        self.envs, self.first_number = envs, first_number
        self.returns = np.zeros(envs.active.shape)
        self.lengths = np.zeros(envs.count, np.int64)
        self._first_options = np.cumsum((0, *envs.spaces.choices[:-1]))

    @property
    def playing(self) -> np.ndarray:
        return self.envs.active.any(axis=1)

    def start(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self.envs.reset(seeds, where)
        self.returns[where], self.lengths[where] = 0, 0
        self._require_finite("observation", self.envs.observation)

    def step(self, action: np.ndarray, where: np.ndarray) -> np.ndarray:
        """Returns the rewards of the agents that acted, and 0 for the rest."""
        acting = self.envs.active & where[:, None]
        self.envs.step(action, where)
        reward = np.where(acting, self.envs.reward, np.float32(0))
        self.returns += reward
        self.lengths += where
        self._require_finite("observation", self.envs.observation)
        self._require_finite("reward", reward)
        return reward

    def mask(self) -> np.ndarray | None:
        """The action mask, never empty: an agent that needn't act may choose anything."""
        if self.envs.mask is None:
            return None
        mask = self.envs.mask | ~self.envs.active[..., None] & ~self._has_choice(self.envs.mask)
        if not (has_choice := self._has_choice(mask)).all():
            self._refuse("an action mask that allows nothing", has_choice)
        return mask

    def records(self, where: np.ndarray) -> list[Episode]:
        """With several agents, the return is their mean."""
        columns = {"return": self.returns[where].mean(axis=1), "length": self.lengths[where]}
        columns |= self.envs.results(where)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def _has_choice(self, mask: np.ndarray) -> np.ndarray:
        return np.logical_or.reduceat(mask, self._first_options, axis=2).all(2, keepdims=True)

    def _require_finite(self, field: str, array: np.ndarray) -> None:
        if not (finite := np.isfinite(array)).all():
            self._refuse(f"NaN or infinity in its {field}", finite)

    def _refuse(self, fault: str, sound: np.ndarray) -> None:
        env = np.argwhere(~sound)[0, 0]
        raise UserError(
            f"Environment {self.first_number + env} gave {fault} at step {self.lengths[env]} "
            "of an episode. Correct the environment."
        )


def play(
    envs: Envs,
    act: Act,
    seeds: Sequence[int],
    max_steps: int,
    watch: Callable[[], None] = lambda: None,
) -> list[Episode]:
    """An episode for each seed. Finished ones wait, so that short episodes don't count more."""
    games, episodes = Games(envs), []
    for first in range(0, len(seeds), envs.count):
        batch = np.array(seeds[first : first + envs.count])
        used = np.arange(envs.count) < len(batch)
        games.start(np.resize(batch, envs.count), used)
        for _ in range(max_steps):
            watch()
            if not (playing := games.playing & used).any():
                break
            games.step(act(envs.observation, games.mask()), playing)
        episodes += games.records(used)
    return episodes


def random_actions(spaces: Spaces, seed: int) -> Act:
    """Uniform over what is allowed. An unbounded action stays within -1 to 1."""
    rng = np.random.default_rng(seed)

    def act(observation: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        shape = observation.shape[:2]
        if spaces.continuous:
            low, high = spaces.bounds
            ends = np.where(np.isfinite(high - low), (low, high), np.reshape((-1, 1), (2, 1, 1)))
            return rng.uniform(*ends, (*shape, spaces.action_size)).clip(low, high)
        whims = rng.random((*shape, sum(spaces.choices))) + (0 if mask is None else mask)
        return best_of_each_part(whims, spaces.choices)

    return act
