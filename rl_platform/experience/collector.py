"""Runs an exploring policy in a batch of environments, and records rollout fragments."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from rl_platform.config.operation import CollectSettings
from rl_platform.core import seeds
from rl_platform.core.progress import Progress, Stopwatch
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import EpisodeTracker, State, masked_state
from rl_platform.experience.fragment import INFO, Episode, Extras, Fragment
from rl_platform.experience.late_rewards import LateRewards
from rl_platform.experience.n_step import ReturnWindow


class Decision(NamedTuple):
    proposal: np.ndarray  # the network's action before scaling, which the learner trains on
    action: np.ndarray  # what the environments get
    extras: Extras
    state: State


class Behaviour(Protocol):
    """A policy with its way of exploring."""

    settings: Any  # the algorithm's

    def prepare(self, weights: np.ndarray, progress: Progress) -> None: ...
    def initial_state(self, count: int) -> State: ...
    def act(self, observation: np.ndarray, mask: np.ndarray | None, state: State) -> Decision: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Collector:
    def __init__(
        self,
        envs: Envs,
        numbers: range,
        behaviour: Behaviour,
        settings: CollectSettings,
        rng: np.random.Generator,
        window: ReturnWindow | None = None,
    ) -> None:
        self.envs, self.numbers, self.behaviour = envs, numbers, behaviour
        self.settings, self.rng, self.window = settings, rng, window
        self.tracker = EpisodeTracker(envs, numbers.start)
        self.late_rewards = LateRewards(behaviour.settings.gamma)
        self.stopwatch = Stopwatch()
        # A random start, so that replay can tell a restarted collector from a continuing one.
        self.position = int(rng.spawn(1)[0].integers(2**52))
        self._needs_reset = False
        self._reset_all()

    def collect(self, weights: np.ndarray, progress: Progress) -> Fragment:
        if self._needs_reset:
            self._reset_all()
        self._needs_reset = True
        self.stopwatch.start()
        self.behaviour.prepare(weights, progress)
        while (fragment := self.late_rewards.pop(self.envs.active)) is None:
            with self.envs.isolated(self.position):
                self.late_rewards.add(self._record(self.settings.fragment))
            self.position += self.settings.fragment
        if self.window:
            fragment.returns = self.window.release(fragment)
        fragment.seconds, fragment.finished_at = self.stopwatch.read("environment"), time.time()
        self._needs_reset = False
        return fragment

    def set_env_attributes(self, values: Mapping[str, Any]) -> None:
        self.envs.set_attributes(values)

    def abandon_episodes(self) -> None:
        self._needs_reset = True

    def state_dict(self) -> dict[str, Any] | None:
        if (envs := self.envs.state_dict()) is None:
            return None
        return {
            "envs": envs,
            "games": self.tracker.state_dict(),
            "behaviour": self.behaviour.state_dict(),
            "rng": self.rng.bit_generator.state,
            "window": self.window.held if self.window else None,
            "state": self.state,
            "position": self.position,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.envs.load_state_dict(state["envs"])
        self.tracker.load_state_dict(state["games"])
        self.behaviour.load_state_dict(state["behaviour"])
        self.rng.bit_generator.state = state["rng"]
        self.state, self.position = state.get("state"), state.get("position", 0)
        if self.window:
            self.window.held = state["window"]

    def close(self) -> None:
        self.envs.close()

    def _reset_all(self) -> None:
        """Reset every environment, as at the start or after a failure left them mid-step."""
        self.state = self.behaviour.initial_state(self.envs.count)
        if self.window:
            self.window.held = {}
        self.late_rewards.clear()
        with self.envs.isolated(self.position + 1):
            self._restart(np.ones(self.envs.count, bool))

    def _record(self, length: int) -> Fragment:
        slots, extras, episodes = _RolloutBuffer(length), _RolloutBuffer(length), []
        if self.envs.spaces.frame_stack:
            slots.arrays["earlier_frames"] = np.moveaxis(self.envs.observation, 2, 0)[:-1].copy()
        for slot in range(length):
            episodes += self._take_step(slot, slots, extras)
        arrays = slots.arrays
        fragment = Fragment(
            self.numbers, self.position, **arrays, extras=extras.arrays, episodes=episodes
        )
        if fragment.action.shape[2] < self.envs.spaces.agents:
            _merge_agents(fragment)
        if not self.window:
            fragment.next_observation = self.envs.observation[None].copy()
            fragment.next_mask = None if (mask := self.tracker.mask()) is None else mask[None]
        return fragment

    def _take_step(
        self, slot: int, slots: "_RolloutBuffer", extras: "_RolloutBuffer"
    ) -> list[Episode]:
        envs, tracker = self.envs, self.tracker
        playing, mask, observation = tracker.playing, tracker.mask(), envs.observation
        decision = self.behaviour.act(observation, mask, self.state)
        self.stopwatch.lap("inference")
        if envs.spaces.frame_stack:
            observation = observation[:, :, -1]
            slots.add(slot, age=tracker.lengths)
        slots.add(slot, observation=observation, mask=mask, valid=envs.active)
        extras.add(slot, **decision.extras, state=self.state)
        self.state = masked_state(decision.state, envs.active)

        reward = tracker.step(decision.action, playing)
        slots.add(
            slot,
            action=decision.proposal,
            reward=reward,
            cost=envs.cost,
            terminated=envs.terminated,
        )
        for name, values in envs.info.items():
            extras.add_sparse(slot, INFO + name, np.where(playing, values, np.nan))

        ended = playing & ~tracker.playing
        episodes = tracker.records(ended) if np.count_nonzero(ended) else []
        # An environment that was idle in this step has now had its final observation recorded.
        if np.count_nonzero(playing) < (envs.count if self.settings.autoreset else 1):
            self._restart(~playing)
        self.stopwatch.lap("environment")
        return episodes

    def _restart(self, where: np.ndarray) -> None:
        new_seeds = self.rng.integers(seeds.TRAINING.start, seeds.TRAINING.stop, len(where))
        self.tracker.start(new_seeds, where)


class _RolloutBuffer:
    """Preallocated `[time, ...]` arrays, filled one step at a time."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.arrays: dict[str, Any] = {}

    def add(self, slot: int, **arrays: np.ndarray | None) -> None:
        for name, array in arrays.items():
            if array is not None:
                if not slot:
                    self.arrays[name] = np.empty((self.length, *array.shape), array.dtype)
                self.arrays[name][slot] = array

    def add_sparse(self, slot: int, name: str, array: np.ndarray) -> None:
        """Record a value that only some steps have. The other slots hold NaN."""
        if name not in self.arrays:
            self.arrays[name] = np.full((self.length, *array.shape), np.nan)
        self.arrays[name][slot] = array


def _merge_agents(fragment: Fragment) -> None:
    """Merge all agents into one for a central controller: mean reward, until the last leaves."""
    fragment.reward = fragment.reward.mean(axis=2, keepdims=True)
    if fragment.cost is not None:
        fragment.cost = (fragment.cost * fragment.valid).mean(axis=2, keepdims=True)
    fragment.terminated = np.all(fragment.terminated | ~fragment.valid, axis=2, keepdims=True)
    fragment.valid = np.asarray(fragment.valid.any(axis=2, keepdims=True))
