"""Scores candidate policies on episodes that are neither trained nor finally evaluated on."""

import math
import time
from typing import NamedTuple

from rl_platform.core import seeds
from rl_platform.core.intervals import Estimate, estimate
from rl_platform.experience.episodes import play
from rl_platform.experience.fragment import Episode, cost_per_step
from rl_platform.policies.weights import NamedWeights, load_weights
from rl_platform.workers.factory import WorkerFactory

SCREENED_SHARE = 0.2
FEWEST_SCREENED = 10
MOST_SIDE_BY_SIDE = 64
SHARE_OF_BUDGET, LEAST_TIME_S = 0.1, 20  # a slow environment gets fewer episodes, to fit in these


class ValidationResult(NamedTuple):
    score: Estimate
    complete: bool  # false if the first episodes already ruled the candidate out, or its cost did
    seconds: float


class Validator:
    def __init__(self, factory: WorkerFactory, index: int = 0, restarts: int = 0) -> None:
        episodes = factory.settings.evaluation.validation_episodes
        self.seeds = seeds.VALIDATION[:episodes]
        self.screened = min(episodes, max(FEWEST_SCREENED, math.ceil(SCREENED_SHARE * episodes)))
        self.max_steps = factory.settings.evaluation_steps
        minutes = factory.settings.stop.minutes or math.inf
        self.longest_s = max(LEAST_TIME_S, SHARE_OF_BUDGET * 60 * minutes)
        self.cost_limit = factory.settings.cost_limit
        self.policy = factory.policy().eval()
        self.envs = factory.validation_envs(min(self.screened, MOST_SIDE_BY_SIDE))

    def validate(self, networks: NamedWeights, score_to_beat: float) -> ValidationResult:
        started = time.monotonic()
        load_weights(self.policy, networks, prefix="policy.")
        episodes = self._play(self.seeds[: self.screened])
        mean, margin = _score(episodes)
        affordable = self.longest_s / max(time.monotonic() - started, 1e-9) * self.screened
        if affordable < len(self.seeds):
            self.seeds = self.seeds[: max(self.screened, int(affordable))]
        if mean + (margin or 0) >= score_to_beat:
            episodes += self._play(self.seeds[self.screened :])
        within_limit = self.cost_limit is None or cost_per_step(episodes) <= self.cost_limit
        complete = within_limit and len(episodes) == len(self.seeds)
        return ValidationResult(_score(episodes), complete, time.monotonic() - started)

    def close(self) -> None:
        self.envs.close()

    def _play(self, episode_seeds: range) -> list[Episode]:
        return play(self.envs, self.policy.joint_action, episode_seeds, self.max_steps)


def _score(episodes: list[Episode]) -> Estimate:
    return estimate([episode["return"] for episode in episodes])
