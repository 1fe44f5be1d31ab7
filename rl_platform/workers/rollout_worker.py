"""Plays the policy, and now and then tries other actions in copies of the environment."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from rl_platform.algorithms.backends import fastest_inference
from rl_platform.algorithms.paired_rollouts import Trial, draw_candidates
from rl_platform.core import seeds
from rl_platform.core.progress import Stopwatch
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import EpisodeTracker
from rl_platform.experience.fragment import Episode
from rl_platform.policies.policy import Policy
from rl_platform.policies.weights import WeightVector

SCOUT_EVERY = 32  # lanes
WALK_SHARE = 0.3  # the mean walk between two trials, as a share of a trial's mean length
DETOUR_CHANCE = 0.2  # that the original takes any candidate, so that nearby states are seen too


class Batch(NamedTuple):
    trials: list[Trial]
    steps: int
    episodes: list[Episode]
    seconds: dict[str, float]


class RolloutWorker:
    """Runs paired rollouts. A *lane* is one original environment, and a copy for each candidate.

    The original follows the policy for a few steps, then waits while a trial runs in its copies.
    A copy stops once its observation equals the first copy's, as their futures are then the same.
    *Scout* lanes stop neither there nor at the horizon, to check that both shortcuts are sound.
    """

    def __init__(
        self, policy: Policy, envs: Envs, width: int, ends: np.ndarray, rng: np.random.Generator
    ) -> None:
        """`width` is the most candidates in a trial, and `ends` is `Horizon.ends`."""
        self.policy, self.envs, self.ends, self.rng = policy.eval(), envs, ends, rng
        self._weights, self._infer = WeightVector(policy), fastest_inference(policy)
        self.tracker = EpisodeTracker(envs)
        self.slots = np.arange(envs.count).reshape(-1, 1 + width)
        self.originals, self.copies, lanes = self.slots[:, 0], self.slots[:, 1:], len(self.slots)
        self.is_scout = np.arange(lanes) % SCOUT_EVERY == 0
        self.trials: dict[int, Trial] = {}  # under way, by lane
        self.running = np.zeros((lanes, width), bool)
        self.met = np.zeros((lanes, width), bool)  # an unused place counts as met
        self.gains = np.zeros((lanes, width, len(ends)))
        self.age = np.zeros(lanes, int)  # of each lane's trial, in steps
        self.walk = np.zeros(lanes, int)  # steps left until its next one
        self.mean_age = 0.0
        self.trusts_meetings = True  # until an observation proves to hide some of the state

    def ready(self) -> None:
        """Answers once the worker has been built."""

    @torch.inference_mode()
    def collect(self, weights: np.ndarray, horizon: int, rounds: int) -> Batch:
        """Take `rounds` steps. Unfinished trials go on in the next call."""
        self._weights.write(weights)
        stopwatch, steps = Stopwatch(), 0
        trials: list[Trial] = []
        episodes: list[Episode] = []
        with self.envs.isolated(self._seed()):
            for _ in range(rounds):
                self._restart_episodes()
                stopwatch.lap("environment")
                action, stepped = self._act()
                stopwatch.lap("policy")
                reward = self.tracker.step(action, stepped)[self.copies, 0]
                steps += int(stepped.sum())
                stepped[self.copies] = False
                if (ended := stepped & ~self.tracker.playing).any():
                    episodes += self.tracker.records(ended)
                trials += self._score(reward, horizon)
        return Batch(trials, steps, episodes, stopwatch.read("environment"))

    def set_env_attributes(self, values: Mapping[str, Any]) -> None:
        self.envs.set_attributes(values)

    def close(self) -> None:
        self.envs.close()

    def _seed(self) -> int:
        return int(self.rng.integers(seeds.TRAINING.start, seeds.TRAINING.stop))

    def _restart_episodes(self) -> None:
        where = ~self.tracker.playing
        where[self.copies] = False
        if where.any():
            self.tracker.start(np.array([self._seed() if each else 0 for each in where]), where)

    def _act(self) -> tuple[np.ndarray, np.ndarray]:
        """Every environment's action, and which of them to step. Starts the trials that are due."""
        observation, mask = self.envs.observation, self.tracker.mask()
        is_walking = ~self.running.any(axis=1)
        stepped = np.column_stack([is_walking, self.running]).ravel()
        rows = np.flatnonzero(stepped)
        outputs, _ = self._infer(observation[rows], None if mask is None else mask[rows], None)
        proposal = np.zeros((self.envs.count, 1, self.policy.spaces.action_size), np.float32)
        proposal[rows] = self.policy.head.best(torch.from_numpy(outputs)).numpy()
        self.walk -= is_walking
        for lane in np.flatnonzero(is_walking & (self.walk < 0)).tolist():
            original = self.originals[lane]
            own = outputs[rows.searchsorted(original), 0], proposal[original, 0]
            candidates = draw_candidates(self.policy, *own, self.copies.shape[1], self.rng)
            if len(candidates) > 1:
                copies = self._start_trial(lane, candidates, mask)
                proposal[copies, 0], stepped[copies] = candidates, True
                if self.rng.random() < DETOUR_CHANCE:
                    proposal[original, 0] = candidates[self.rng.integers(len(candidates))]
        return self.policy.finish(*self.policy.tensors(proposal, observation)).numpy(), stepped

    def _start_trial(self, lane: int, candidates: np.ndarray, mask: Any) -> np.ndarray:
        original, copies = self.originals[lane], self.copies[lane, : len(candidates)]
        self.envs.copy(original, copies, self._seed())
        self.tracker.lengths[copies] = self.tracker.lengths[original]
        places, observation = np.arange(self.copies.shape[1]), self.envs.observation[original]
        self.running[lane] = tried = places < len(candidates)
        self.age[lane], self.met[lane], self.gains[lane] = 0, ~tried, 0
        self.trials[lane] = Trial(
            observation.copy(),
            None if mask is None else mask[original].copy(),
            candidates[places * tried],
            tried,
            self.gains[lane],
            np.zeros((len(places), observation.size), np.float32),
        )
        return copies

    def _score(self, reward: np.ndarray, horizon: int) -> list[Trial]:
        """Count a step's `[lane, copy]` rewards. Returns the ended trials that showed a gain."""
        lanes, is_scout = np.flatnonzero(self.running.any(axis=1)), self.is_scout[:, None]
        gain = reward - reward[:, :1]
        self.trusts_meetings &= not gain[self.met & self.running].any()
        gain[self.met & ~self.running] = 0  # it would have earned what the first copy does
        self.gains[lanes, :, self.ends.searchsorted(self.age[lanes], "right")] += gain[lanes]
        self.age[lanes] += 1

        seen = self.envs.observation[self.copies].reshape(*self.copies.shape, -1)
        for lane in lanes[self.age[lanes] == 1]:
            self.trials[lane].effects[:] = np.subtract(seen[lane], seen[lane, 0], dtype=np.float32)
        self.running &= self.tracker.playing[self.copies]
        if self.trusts_meetings:
            alike = (seen[:, 1:] == seen[:, :1]).all(axis=-1)
            self.met[:, 1:] |= alike & self.running[:, 1:] & self.running[:, :1]
            self.running &= ~self.met | is_scout
            self.running[:, 0] &= self.is_scout | ~self.met[:, 1:].all(axis=1)
        else:
            self.met &= ~self.running
        self.running[self.age >= np.where(self.is_scout, self.ends[-1], horizon)] = False
        ended = [self._end_trial(lane) for lane in lanes[~self.running[lanes].any(axis=1)]]
        return [trial for trial in ended if trial.gains.any()]

    def _end_trial(self, lane: int) -> Trial:
        if not self.is_scout[lane]:
            self.mean_age += 0.02 * (self.age[lane] - self.mean_age)
        self.walk[lane] = self.rng.geometric(1 / (1 + WALK_SHARE * self.mean_age)) - 1
        trial = self.trials.pop(lane)
        return trial._replace(gains=trial.gains.astype(np.float32))
