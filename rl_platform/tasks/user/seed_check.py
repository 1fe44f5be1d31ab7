"""Finds out what an environment does with its seed, by playing the same actions from several."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import EpisodeTracker, State, play, random_actions

FEWEST_SEEDS, MOST_SEEDS = 4, 20
MOST_STEPS = 200

Trace = tuple[tuple[int, float], ...]  # each observation's checksum, and the return up to it


class SeedCheck(NamedTuple):
    seeds: int  # how many were tried
    distinct: int  # episodes among them
    ended: bool  # whether all ended within MOST_STEPS, so that they were compared in full
    repeatable: bool  # whether a seed gives the same episode again

    @property
    def has_duplicates(self) -> bool:
        return 2 * self.distinct <= self.seeds


def check_seeds(envs: Envs, seeds: range) -> SeedCheck:
    seeds = range(seeds.start, seeds.start + min(max(len(seeds), FEWEST_SEEDS), MOST_SEEDS))
    traces, again = _traces(envs, seeds), _traces(envs, [seeds.start] * 2)
    ended = max(map(len, traces)) <= MOST_STEPS
    return SeedCheck(len(seeds), len(set(traces)), ended, set(again) == {traces[0]})


def _traces(envs: Envs, seeds: Sequence[int]) -> list[Trace]:
    traces: list[Trace] = []
    steps: list[list[tuple[int, float]]] = [[] for _ in range(envs.count)]

    def record(tracker: EpisodeTracker) -> None:
        for env, length in enumerate(tracker.lengths):
            steps[env][length:] = [(zlib.crc32(envs.observation[env]), tracker.returns[env].sum())]

    def act(observation: np.ndarray, mask: np.ndarray | None, state: State) -> tuple[Any, State]:
        step = max(map(len, steps[: len(batch)]))
        return random_actions(envs.spaces, step, alike=True)(observation, mask, state)

    for first in range(0, len(seeds), envs.count):
        batch = seeds[first : first + envs.count]
        play(envs, act, batch, MOST_STEPS, record)
        traces += map(tuple, steps[: len(batch)])
    return traces
