"""The actor of anchored Q-learning, which sends the learner only the steps that it will draw."""

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from rl_platform.algorithms.anchored_acting import AnchoredActor
from rl_platform.algorithms.anchored_dqn import Choices
from rl_platform.config import Settings
from rl_platform.config.learning import DQNSettings
from rl_platform.core import seeds
from rl_platform.core.progress import Progress, Stopwatch
from rl_platform.experience.advantages import generalised_advantages
from rl_platform.experience.counted_replay import Columns, draw_counts
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import EpisodeTracker
from rl_platform.experience.fragment import INFO, Episode
from rl_platform.experience.scored_steps import ScoredFragment, Tape, less_shared_luck

HORIZONS_HELD = 2  # a step waits at least this long for its return
MOST_SLOTS_HELD = 2048
SAMPLE_EVERY = 128  # slots, of which one is sent whole
FEWEST_FRAGMENTS = 100  # of each actor in a run
LONGEST_FRAGMENT_S = 0.5
LONGEST_WARM_UP = 0.05  # of the budget
LEAST_ERROR = 0.3  # in deviations of the advantage; it bounds the importance weights


class FragmentLimit(NamedTuple):
    slots: int
    cpu_seconds: float = math.inf

    @classmethod
    def of(cls, settings: Settings) -> "FragmentLimit":
        """The longest fragment: `collect.fragment`, or less if weights would get too stale."""
        slots, budget = settings.collect.fragment, settings.stop
        if settings.schedule.name != "apex":
            return cls(slots)
        if budget.steps:
            slots = min(slots, math.ceil(budget.steps / settings.collect.envs / FEWEST_FRAGMENTS))
        if budget.minutes is None:  # the run must not depend on the clock
            return cls(slots)
        return cls(slots, min(LONGEST_FRAGMENT_S, 60 * budget.minutes / FEWEST_FRAGMENTS))


class AnchoredCollector:
    """Collects for anchored Q-learning. Each `anchor.plays` environments share a seed."""

    def __init__(
        self, envs: Envs, numbers: range, actor: AnchoredActor, settings: Settings
    ) -> None:
        self.envs, self.numbers, self.actor, self.rng = envs, numbers, actor, actor.rng
        self.settings, self.anchor = cast(DQNSettings, settings.algorithm), actor.anchor
        self.budget, self.limit = settings.stop, FragmentLimit.of(settings)
        self.held = min(math.ceil(HORIZONS_HELD * actor.horizon), MOST_SLOTS_HELD)
        self.tracker = EpisodeTracker(envs, numbers.start)
        self.tape = Tape(self.held + self.limit.slots)
        self.groups = np.arange(envs.count) // self.anchor.plays
        self.waits = np.full(self.groups[-1] + 1, -1)  # slots, by group; -1 in its first episode
        self.position = int(self.rng.integers(2**52))
        self._valued = np.arange(0, envs.count, self.anchor.critic_every)
        self._broke_off = True

    def collect(self, weights: np.ndarray, progress: Progress) -> ScoredFragment:
        self.stopwatch, deadline = Stopwatch(), time.process_time() + self.limit.cpu_seconds
        self.actor.prepare(weights)
        # Judged by the critic that values the steps, however stale, and not by the learner's.
        learned_from = float(self.actor.history.critic.returns.count) * self.anchor.critic_every
        is_overdue = progress.share_of(self.budget) >= LONGEST_WARM_UP
        self._is_warm = learned_from >= self.settings.warm_up or is_overdue
        sample = Tape(math.ceil(self.limit.slots / SAMPLE_EVERY))
        episodes: list[Episode] = []
        info: dict[str, list[np.ndarray]] = {}
        with self.envs.isolated(self.position):
            if self._broke_off:  # after a failure, nobody knows how far each environment got
                self.tape.length = 0
                self._restart(np.ones(self.envs.count, bool))
            self._broke_off, first = True, self.tape.length
            for slot in range(self.limit.slots):
                episodes += self._take_step(None if slot % SAMPLE_EVERY else sample, info)
                if slot % 16 == 15 and time.process_time() > deadline:
                    break
        fragment = ScoredFragment(
            self.numbers,
            self.position,
            **sample.state_dict(),  # type: ignore[arg-type]
            extras={INFO + name: np.stack(values) for name, values in info.items()},
            episodes=episodes,
            collected=int(np.count_nonzero(self.tape["valid"][first:])),
            **self._release(),
        )
        fragment.seconds, fragment.finished_at = self.stopwatch.read("inference"), time.time()
        self._broke_off = False
        return fragment

    def set_env_attributes(self, values: Mapping[str, Any]) -> None:
        self.envs.set_attributes(values)

    def abandon_episodes(self) -> None:
        self._broke_off = True

    def state_dict(self) -> dict[str, Any] | None:
        if (envs := self.envs.state_dict()) is None:
            return None
        history = self.actor.history
        return {
            "envs": envs,
            "games": self.tracker.state_dict(),
            "rng": self.rng.bit_generator.state,
            "tape": self.tape.state_dict(),
            "history": [history.traces, history.totals],
            "waits": self.waits,
            "position": self.position,
            "broke_off": self._broke_off,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.envs.load_state_dict(state["envs"])
        self.tracker.load_state_dict(state["games"])
        self.rng.bit_generator.state = state["rng"]
        self.tape.load_state_dict(state["tape"])
        self.actor.history.traces[:], self.actor.history.totals[:] = state["history"]
        self.waits[:] = state["waits"]
        self.position, self._broke_off = state["position"], state["broke_off"]

    def close(self) -> None:
        self.envs.close()

    def _take_step(self, sample: Tape | None, info: dict[str, list[np.ndarray]]) -> list[Episode]:
        envs, tracker, tape, history = self.envs, self.tracker, self.tape, self.actor.history
        playing, mask = tracker.playing, tracker.mask()
        choice, critic_inputs = self.actor.act(envs.observation, mask)
        valued = (self._valued + self.position) % envs.count  # each environment in its turn
        tape.write(**choice._asdict(), valid=playing, usable=playing & self._is_warm, valued=valued)
        tape.write(critic_inputs=critic_inputs[valued], totals=history.totals[valued])
        action = choice.action[:, None, None]
        if sample:
            sample.write(observation=envs.observation, valid=envs.active, action=action)
            sample.write(**({} if mask is None else {"mask": mask}))
        self.stopwatch.lap("inference")

        reward = tracker.step(action, playing)
        history.add(choice.action, reward[:, 0])
        tape.write(reward=reward[:, 0], terminated=envs.terminated[:, 0])
        tape.length, self.position = tape.length + 1, self.position + 1
        if sample:
            sample.write(reward=reward, terminated=envs.terminated)
            sample.length += 1
        for name, values in envs.info.items():
            info.setdefault(name, []).append(np.where(playing, values, np.nan))
        episodes = []
        if np.count_nonzero(tracker.playing) < envs.count:
            if (ended := playing & ~tracker.playing).any():
                episodes = tracker.records(ended)
            # A group that sat this step out has had its last observations valued.
            if (finished := np.bincount(self.groups, playing) == 0).any():
                self._restart_in_turn(finished)
        self.stopwatch.lap("environment")
        return episodes

    def _restart_in_turn(self, finished: np.ndarray) -> None:
        """After its first episode each group waits for a share of that episode's length.

        Otherwise episodes of one length would stay in step, and a batch would show one phase.
        """
        if (is_first := finished & (self.waits < 0)).any():
            lengths = self.tracker.lengths[:: self.anchor.plays]
            self.waits[is_first] = (lengths * np.arange(len(lengths)) // len(lengths))[is_first]
        if (is_due := finished & (self.waits == 0)).any():
            self._restart(is_due[self.groups])
        self.waits -= finished & ~is_due

    def _restart(self, where: np.ndarray) -> None:
        new_seeds = self.rng.integers(seeds.TRAINING.start, seeds.TRAINING.stop, len(where))
        self.tracker.start(new_seeds[self.groups], where)
        self.actor.history.restart(where)

    def _release(self) -> dict[str, Any]:
        """Score the steps that have waited long enough, and drop them from the tape."""
        tape, count = self.tape, max(0, self.tape.length - self.held)
        valid = tape["valid"][:count]
        if not valid.any():
            tape.drop(count)
            return {"choices": {}, "counts": np.zeros(0, np.int64), "states": {}, "metrics": {}}
        advantages = self._advantages()[:count]
        states = self._states(advantages + tape["value"][:count])
        advantages = less_shared_luck(advantages, valid, self.groups)
        deviation = float(advantages[valid].std())
        standardised = (advantages - advantages[valid].mean()) / (deviation or 1)
        choices, counts = self._prioritize(standardised, tape["usable"][:count])
        metrics = {
            "advantage_deviation": deviation,
            "exploration": float(np.mean(tape["choice"][:count][valid] > 0)),
            "kept_share": len(counts) / np.count_nonzero(valid),
        }
        tape.drop(count)
        return {"choices": choices, "counts": counts, "states": states, "metrics": metrics}

    def _advantages(self) -> np.ndarray:
        tape, settings = self.tape, self.settings
        reward = tape["reward"][:-1] * np.float32(settings.reward_scale)
        discount = ~tape["terminated"][:-1] * np.float32(settings.gamma)
        lambda_ = 1 - 1 / self.actor.horizon
        return generalised_advantages(reward, discount, tape["valid"][:-1], tape["value"], lambda_)

    def _prioritize(self, advantages: np.ndarray, usable: np.ndarray) -> tuple[Columns, np.ndarray]:
        """A step's priority is the size of its gradient: its error times its choice's surprise."""
        replay, surprise = self.settings.replay, self.tape["surprise"][: len(usable)]
        sizes = ((np.abs(advantages) + LEAST_ERROR) * surprise * usable).ravel()
        exponent = replay.priority_exponent if replay.kind == "prioritized" else 0
        total = self.settings.samples_per_insert * np.count_nonzero(usable)
        counts, expected = draw_counts((sizes > 0) * sizes**exponent, total, self.rng)
        kept = np.flatnonzero(counts)
        weight = (self.settings.samples_per_insert / expected[kept]) ** replay.importance_exponent
        choices = {name: _by_step(self.tape[name]).take(kept, 0) for name in Choices._fields[:-2]}
        choices |= {"advantage": advantages.ravel()[kept], "weight": weight.astype(np.float32)}
        return choices, counts[kept]

    def _states(self, returns: np.ndarray) -> Columns:
        tape, count = self.tape, len(returns)
        valued = tape["valued"][:count]
        kept = np.flatnonzero(np.take_along_axis(tape["valid"][:count], valued, 1))
        return {
            "inputs": _by_step(tape["critic_inputs"]).take(kept, 0),
            "totals": _by_step(tape["totals"]).take(kept, 0),
            "returns": np.take_along_axis(returns, valued, 1).take(kept),
        }


def _by_step(slots: np.ndarray) -> np.ndarray:
    return slots.reshape(-1, *slots.shape[2:])
