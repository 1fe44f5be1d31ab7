"""Scores candidate policies on episodes that are neither trained nor finally evaluated on."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from rl_platform.core import seeds
from rl_platform.core.intervals import Estimate, estimate
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import Act, play
from rl_platform.experience.fragment import Episode, cost_per_step
from rl_platform.policies.weights import NamedWeights

SCREENED_SHARE = 0.2
FEWEST_EPISODES = 10
MOST_SIDE_BY_SIDE = 64


class Allowance(NamedTuple):
    """The most that one validation may take. It plays fewer episodes to keep within it."""

    episodes: int
    steps: float = math.inf
    seconds: float = math.inf


class ValidationResult(NamedTuple):
    score: Estimate
    complete: bool  # false if the first episodes already ruled the candidate out, or its cost did
    seconds: float
    steps: int
    played: int
    episodes: int  # that a complete validation has from now on


class Validator:
    def __init__(
        self,
        load: Callable[[NamedWeights], None],
        act: Act,
        make_envs: Callable[[int], Envs],
        episodes: int,
        max_steps: int,
        cost_limit: float | None,
        side_by_side: bool = True,
    ) -> None:
        self.load, self.act, self.max_steps, self.cost_limit = load, act, max_steps, cost_limit
        self.envs = make_envs(min(_screened(episodes), MOST_SIDE_BY_SIDE) if side_by_side else 1)

    def validate(
        self, networks: NamedWeights, score_to_beat: float, allowance: Allowance
    ) -> ValidationResult:
        started = time.monotonic()
        self.load(networks)
        episodes = self._play(0, screened := _screened(allowance.episodes))
        elapsed = max(time.monotonic() - started, 1e-9)
        affordable = screened * min(allowance.seconds / elapsed, allowance.steps / _steps(episodes))
        count = int(max(screened, min(allowance.episodes, affordable)))
        mean, margin = _score(episodes)
        if mean + (margin or 0) >= score_to_beat:
            episodes += self._play(screened, count)
        within_limit = self.cost_limit is None or cost_per_step(episodes) <= self.cost_limit
        complete, seconds = within_limit and len(episodes) == count, time.monotonic() - started
        return ValidationResult(
            _score(episodes), complete, seconds, _steps(episodes), len(episodes), count
        )

    def close(self) -> None:
        self.envs.close()

    def _play(self, start: int, stop: int) -> list[Episode]:
        return play(self.envs, self.act, seeds.VALIDATION[start:stop], self.max_steps)


def _screened(episodes: int) -> int:
    return min(episodes, max(FEWEST_EPISODES, math.ceil(SCREENED_SHARE * episodes)))


def _steps(episodes: list[Episode]) -> int:
    return max(1, int(sum(episode["length"] for episode in episodes)))


def _score(episodes: list[Episode]) -> Estimate:
    return estimate([episode["return"] for episode in episodes])
