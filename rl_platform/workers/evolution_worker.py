"""A worker that evaluates some of the members of each generation of evolution strategies."""

import itertools
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rl_platform.algorithms.es import ES
from rl_platform.algorithms.population import Population
from rl_platform.core.progress import Stopwatch
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import EpisodeTracker
from rl_platform.experience.fragment import Episode
from rl_platform.policies.weights import WeightVector

SLICE_S = 2.0  # the longest call, so that long episodes don't delay a stop
# The normaliser is fitted on the first 256 steps of every 8th member.
SAMPLED_MEMBERS, SAMPLED_STEPS = 8, 256


Sample = tuple[np.ndarray, ...]  # an observation, who is active, and the mask if there is one


class Rollouts(NamedTuple):
    """The episodes of one worker's members, in the members' order."""

    episodes: list[Episode]
    samples: list[Sample]  # to fit a normaliser by, if they were asked for
    seconds: dict[str, float]
    info: dict[str, np.ndarray]  # the sum and count of each info value


class EvolutionWorker:
    def __init__(
        self,
        algorithm: ES,
        population: Population,
        envs: Envs,
        max_steps: int | None,
    ) -> None:
        self.algorithm, self.population, self.envs = algorithm, population, envs
        self.max_steps = max_steps
        self._weights = WeightVector(algorithm.policy)
        self._task: tuple[int, range] | None = None

    def ready(self) -> None:
        """Answers once the worker has been built."""

    def play(
        self, members: range, generation: int, weights: np.ndarray, sampling: bool
    ) -> Rollouts | None:
        """Returns None after SLICE_S if unfinished. Call again with the same arguments to go on."""
        if (generation, members) != self._task:
            self._weights.write(weights)
            self._task, self._rollouts = (generation, members), Rollouts([], [], {}, {})
            self._steps = self._play_all(generation, members, sampling)
        self._stopwatch, deadline = Stopwatch(), time.monotonic() + SLICE_S
        with self.envs.isolated(generation):
            is_unfinished = any(time.monotonic() > deadline for _ in self._steps)
        for activity, seconds in self._stopwatch.read("environment").items():
            self._rollouts.seconds[activity] = self._rollouts.seconds.get(activity, 0.0) + seconds
        return None if is_unfinished else self._rollouts

    def set_env_attributes(self, values: Mapping[str, Any]) -> None:
        self.envs.set_attributes(values)

    def abandon_episodes(self) -> None:
        self._task = None

    def close(self) -> None:
        self.envs.close()

    def _play_all(self, generation: int, members: range, sampling: bool) -> Iterator[None]:
        for first in range(0, len(members), self.envs.count):
            yield from self._play_batch(generation, members[first:][: self.envs.count], sampling)

    def _play_batch(self, generation: int, members: range, sampling: bool) -> Iterator[None]:
        envs, tracker = self.envs, EpisodeTracker(self.envs)
        weights, seeds = self.algorithm.members(generation, members)
        used = np.arange(envs.count) < len(members)
        self.population.load(np.resize(weights, (envs.count, weights.shape[1])))
        tracker.start(np.resize(seeds, envs.count), used)
        sampled = [
            env for env, each in enumerate(members) if sampling and each % SAMPLED_MEMBERS == 0
        ]
        samples: dict[int, list[Sample]] = {env: [] for env in sampled}
        for step in itertools.count():
            if not (playing := tracker.unfinished(used, self.max_steps)).any():
                break
            mask = tracker.mask()
            for env in sampled:
                if playing[env] and step < SAMPLED_STEPS:
                    arrays = envs.observation, envs.active, mask
                    samples[env].append(tuple(a[env].copy() for a in arrays if a is not None))
            self._stopwatch.lap("environment")
            action = self.population.act(envs.observation, mask, playing)
            self._stopwatch.lap("policy")
            tracker.step(action, playing)
            for name, values in envs.info.items():
                given = values[playing & ~np.isnan(values)]
                self._rollouts.info.setdefault(name, np.zeros(2))[:] += given.sum(), given.size
            yield
        self._rollouts.episodes.extend(tracker.records(used))
        for steps in samples.values():
            self._rollouts.samples.extend(steps)
