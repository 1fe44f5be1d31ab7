"""Steps whose returns and priorities their actor has worked out, as in the Ape-X paper."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_platform.experience.counted_replay import Columns
from rl_platform.experience.fragment import Fragment


@dataclass(kw_only=True)
class ScoredFragment(Fragment):
    """A fragment with its training steps ready. Its own slots are a small sample of the rest."""

    collected: int  # steps
    choices: Columns  # the steps that the policy learns from
    counts: np.ndarray  # how often each of those is to be drawn
    states: Columns  # the steps that the critic learns from, once each
    metrics: dict[str, float]

    @property
    def steps(self) -> int:
        return self.collected


class Tape:
    """A first-in, first-out buffer of arrays along a time axis."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.length = capacity, 0
        self._arrays: Columns = {}

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name][: self.length]

    def write(self, **arrays: np.ndarray) -> None:
        """Write into the next slot. It becomes part of the tape once `length` is raised."""
        for name, array in arrays.items():
            if name not in self._arrays:
                self._arrays[name] = np.empty((self.capacity, *array.shape), array.dtype)
            self._arrays[name][self.length] = array

    def drop(self, slots: int) -> None:
        for array in self._arrays.values():
            array[: self.length - slots] = array[slots : self.length]
        self.length -= slots

    def state_dict(self) -> Columns:
        return {name: self[name].copy() for name in self._arrays}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.length = 0
        for slot in zip(*state.values(), strict=True):
            self.write(**dict(zip(state, slot, strict=True)))
            self.length += 1


def less_shared_luck(advantages: np.ndarray, valid: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Subtract from `[time, env]` advantages what other plays of the same seed predict.

    This is a control variate: another play shares the episode's luck, but not this play's choices.
    `groups` numbers each environment's episode, in order from 0.
    """
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    sums, plays = (
        np.add.reduceat(a, firsts, 1, np.float32)[:, groups] for a in (advantages, valid)
    )
    shared = valid * (sums - advantages) / np.maximum(plays - 1, 1)
    slope = (shared * advantages).sum() / (np.square(shared).sum() or 1)
    return advantages - np.clip(slope, 0, 1) * shared
