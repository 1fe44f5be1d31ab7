"""Turns a behaviour and some environments into fragments."""

import time
from collections import defaultdict
from typing import Any, NamedTuple, Protocol

import numpy as np

from rl_platform.config.operation import CollectSettings
from rl_platform.core import seeds
from rl_platform.core.progress import Progress, Stopwatch
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import EpisodeTracker
from rl_platform.experience.fragment import Episode, Fragment
from rl_platform.experience.n_step import ReturnWindow


class Decision(NamedTuple):
    proposal: np.ndarray  # what the learner trains on
    action: np.ndarray  # what the environments get
    extras: dict[str, np.ndarray]


class Behaviour(Protocol):
    """A policy with its way of exploring."""

    def prepare(self, weights: np.ndarray, progress: Progress) -> None: ...
    def decide(self, observation: np.ndarray, mask: np.ndarray | None) -> Decision: ...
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
        self.stopwatch = Stopwatch()
        self._restart(np.ones(envs.count, bool))

    def collect(self, weights: np.ndarray, progress: Progress) -> Fragment:
        self.stopwatch.start()
        self.behaviour.prepare(weights, progress)
        slots, extras, episodes = _Tape(self.settings.fragment), _Tape(self.settings.fragment), []
        for _ in range(self.settings.fragment):
            episodes += self._take_step(slots, extras)
        slots.arrays.setdefault("mask", None)
        fragment = Fragment(self.numbers, **slots.arrays, episodes=episodes)
        if fragment.action.shape[2] < self.envs.spaces.agents:
            _credit_one_controller(fragment)
        if self.window:
            fragment.returns = self.window.release(fragment, extras.arrays)
        else:
            fragment.next_observation = self.envs.observation.copy()
        fragment.seconds, fragment.finished_at = self.stopwatch.read("environment"), time.time()
        return fragment

    def state_dict(self) -> dict[str, Any] | None:
        if (envs := self.envs.state_dict()) is None:
            return None
        return {
            "envs": envs,
            "games": self.tracker.state_dict(),
            "behaviour": self.behaviour.state_dict(),
            "rng": self.rng.bit_generator.state,
            "window": self.window.held if self.window else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.envs.load_state_dict(state["envs"])
        self.tracker.load_state_dict(state["games"])
        self.behaviour.load_state_dict(state["behaviour"])
        self.rng.bit_generator.state = state["rng"]
        if self.window:
            self.window.held = state["window"]

    def close(self) -> None:
        self.envs.close()

    def _take_step(self, slots: "_Tape", extras: "_Tape") -> list[Episode]:
        envs, playing, mask = self.envs, self.tracker.playing, self.tracker.mask()
        decision = self.behaviour.decide(envs.observation, mask)
        self.stopwatch.lap("inference")
        slots.add(observation=envs.observation, mask=mask, valid=envs.active)
        extras.add(**decision.extras)
        reward = self.tracker.step(decision.action, playing)
        slots.add(
            action=decision.proposal, reward=reward, cost=envs.cost, terminated=envs.terminated
        )

        ended = playing & ~self.tracker.playing
        episodes = self.tracker.records(ended) if np.count_nonzero(ended) else []
        # Those that sat this step out have had their last observation recorded.
        if np.count_nonzero(playing) < (envs.count if self.settings.autoreset else 1):
            self._restart(~playing)
        self.stopwatch.lap("environment")
        return episodes

    def _restart(self, where: np.ndarray) -> None:
        new_seeds = self.rng.integers(seeds.TRAINING.start, seeds.TRAINING.stop, len(where))
        self.tracker.start(new_seeds, where)


class _Tape:
    """Copies arrays into place along a new time axis."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.arrays: dict[str, Any] = {}
        self._filled: dict[str, int] = defaultdict(int)

    def add(self, **arrays: np.ndarray | None) -> None:
        for name, array in arrays.items():
            if array is not None:
                if name not in self.arrays:
                    self.arrays[name] = np.empty((self.length, *array.shape), array.dtype)
                self.arrays[name][self._filled[name]] = array
                self._filled[name] += 1


def _credit_one_controller(fragment: Fragment) -> None:
    """A central controller earns the agents' mean reward, and plays until the last one leaves."""
    fragment.reward = fragment.reward.mean(axis=2, keepdims=True)
    if fragment.cost is not None:
        fragment.cost = (fragment.cost * fragment.valid).mean(axis=2, keepdims=True)
    fragment.terminated = np.all(fragment.terminated | ~fragment.valid, axis=2, keepdims=True)
    fragment.valid = np.asarray(fragment.valid.any(axis=2, keepdims=True))
