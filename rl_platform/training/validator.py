"""Scores candidate policies on episodes that are neither trained nor finally evaluated on."""

import math
import time
from typing import NamedTuple

from rl_platform import seeds
from rl_platform.experience.episodes import play
from rl_platform.intervals import Estimate, estimate
from rl_platform.models.weights import NamedWeights, load_weights
from rl_platform.schedules.recipe import Recipe

SCREENED_SHARE = 0.2
FEWEST_SCREENED = 10
MOST_SIDE_BY_SIDE = 64


class Verdict(NamedTuple):
    score: Estimate
    complete: bool  # false if the first episodes already ruled the candidate out
    seconds: float


class Validator:
    def __init__(self, recipe: Recipe, index: int = 0, restarts: int = 0) -> None:
        episodes = recipe.settings.evaluation.validation_episodes
        self.seeds = seeds.VALIDATION[:episodes]
        self.screened = min(episodes, max(FEWEST_SCREENED, math.ceil(SCREENED_SHARE * episodes)))
        self.max_steps = recipe.settings.evaluation_steps
        self.policy = recipe.policy().eval()
        self.envs = recipe.validation_envs(min(self.screened, MOST_SIDE_BY_SIDE))

    def judge(self, networks: NamedWeights, score_to_beat: float) -> Verdict:
        started = time.monotonic()
        load_weights(self.policy, networks, prefix="policy.")
        returns = self._returns(self.seeds[: self.screened])
        mean, margin = estimate(returns)
        if mean + (margin or 0) >= score_to_beat:
            returns += self._returns(self.seeds[self.screened :])
        complete = len(returns) == len(self.seeds)
        return Verdict(estimate(returns), complete, time.monotonic() - started)

    def close(self) -> None:
        self.envs.close()

    def _returns(self, episode_seeds: range) -> list[float]:
        episodes = play(self.envs, self.policy.joint_action, episode_seeds, self.max_steps)
        return [episode["return"] for episode in episodes]
