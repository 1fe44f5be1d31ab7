"""Compares candidate policies on episodes that are neither trained nor finally evaluated on."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from rl_platform.algorithms.backends import fastest_inference
from rl_platform.config import Settings
from rl_platform.core import seeds
from rl_platform.core.intervals import Estimate, estimate
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import State, play
from rl_platform.experience.fragment import Episode
from rl_platform.policies.policy import Policy
from rl_platform.policies.weights import NamedWeights, load_weights
from rl_platform.workers.baselines import Baseline, Baselines

SCREENED_SHARE = 0.2  # of the episodes, after which a candidate that is clearly worse is dropped
FEWEST_SCREENED = 10
MOST_SIDE_BY_SIDE = 64


class Limit(NamedTuple):
    """What one validation may spend. It plays fewer episodes to keep within that."""

    steps: float = math.inf
    seconds: float = math.inf
    fewest_episodes: int = 1
    endless_from: int | None = None  # the length at which an episode is taken to have no end


@dataclass
class Candidate:
    """Weights and a way of acting, with their returns on the first validation episodes."""

    networks: NamedWeights
    sampled: bool = False
    returns: list[float] = field(default_factory=list)
    is_eligible: bool = True  # its episodes end, and keep within any cost limit

    @property
    def score(self) -> Estimate:
        return estimate(self.returns)

    def lead_over(self, other: "Candidate") -> Estimate:
        """The paired difference in return, on the episodes that both have played."""
        return estimate([a - b for a, b in zip(self.returns, other.returns, strict=False)])

    def clearly_beats(self, other: "Candidate") -> bool:
        if self.is_eligible != other.is_eligible:
            return self.is_eligible
        mean, margin = self.lead_over(other)
        return margin is not None and mean > margin


class ValidationResult(NamedTuple):
    candidate: Candidate
    incumbent: Candidate | None  # with any returns that it lacked for the comparison
    seconds: float
    steps: int
    full_cost: float  # of playing every episode, as a multiple of what this validation cost
    baseline: tuple[str, float] | None = None  # the best, on the episodes of the better policy
    baseline_seconds: float = 0.0  # which `seconds` leaves out

    @property
    def is_new_best(self) -> bool:
        candidate, incumbent = self.candidate, self.incumbent
        if not (incumbent and incumbent.is_eligible and candidate.is_eligible):
            return candidate.is_eligible
        return candidate.lead_over(incumbent).mean >= 0


class Validator:
    def __init__(
        self,
        policy: Policy,
        make_envs: Callable[[int], Envs],
        settings: Settings,
        side_by_side: bool = True,
    ) -> None:
        self.policy, self.infer = policy.eval(), fastest_inference(policy)
        self.max_steps, self.cost_limit = settings.evaluation_steps, settings.cost_limit
        self.episodes = settings.evaluation.validation_episodes
        share = math.ceil(SCREENED_SHARE * self.episodes)
        self.screened = min(self.episodes, max(FEWEST_SCREENED, share))
        self.envs = make_envs(min(self.screened, MOST_SIDE_BY_SIDE) if side_by_side else 1)
        self.set_baselines({})

    def set_baselines(self, players: Mapping[str, Baseline]) -> None:
        self._baselines = Baselines(players, self.envs)

    def validate(
        self, networks: NamedWeights, modes: list[bool], incumbent: Candidate | None, limit: Limit
    ) -> ValidationResult:
        """Score new weights beside the best so far, all on the same episodes.

        `modes` says for each way of acting to be tried whether it samples, with the preferred one
        first. The episodes are played in rounds, each sized by what those before it cost.
        """
        contenders = [Candidate(networks, sampled) for sampled in modes]
        rivals = [incumbent] if incumbent else []
        played: dict[int, list[Episode]] = {id(each): [] for each in contenders + rivals}
        started, count = time.monotonic(), 0
        goal = min(limit.fewest_episodes, self.screened)
        while goal > count:
            for each in contenders + rivals:
                self._play_up_to(goal, each, played[id(each)], limit)
            count, seconds = goal, max(time.monotonic() - started, 1e-9)
            episodes = [episode for own in played.values() for episode in own]
            steps = max(1, int(sum(episode["length"] for episode in episodes)))
            if count >= self.screened:
                contenders = [_preferred(contenders)]
                if self._is_ruled_out(contenders[0], incumbent):
                    break
            affordable = len(episodes) * (min(limit.steps / steps, limit.seconds / seconds) - 1)
            players = len(contenders) + sum(len(each.returns) <= count for each in rivals)
            end = self.screened if count < self.screened else self.episodes
            goal = int(min(end, count + affordable / players))
        in_full = self.episodes + self.screened * (len(modes) - 1)
        result = ValidationResult(
            _preferred(contenders), incumbent, seconds, steps, in_full / len(episodes)
        )
        return self._with_baseline(result, limit)

    def close(self) -> None:
        self.envs.close()

    def _with_baseline(self, result: ValidationResult, limit: Limit) -> ValidationResult:
        better = result.candidate if result.is_new_best else result.incumbent or result.candidate
        started = time.monotonic()
        baseline = self._baselines.best(len(better.returns), self.max_steps or limit.endless_from)
        return result._replace(baseline=baseline, baseline_seconds=time.monotonic() - started)

    def _is_ruled_out(self, candidate: Candidate, incumbent: Candidate | None) -> bool:
        """Whether a candidate's return is clearly worse. Its cost is still too noisy to use."""
        if incumbent is None or not incumbent.is_eligible:
            return False
        mean, margin = candidate.lead_over(incumbent)
        return mean + (margin or 0) < 0

    def _play_up_to(
        self, count: int, candidate: Candidate, played: list[Episode], limit: Limit
    ) -> None:
        if not (wanted := seeds.VALIDATION[len(candidate.returns) : count]):
            return
        load_weights(self.policy, candidate.networks, prefix="policy.")
        self.policy.sampled = candidate.sampled
        self.policy.seed(wanted.start)
        episodes = play(self.envs, self._act, wanted, self.max_steps or limit.endless_from)
        cut_off = [each for each in episodes if each["length"] == limit.endless_from]
        if not self.max_steps and any(each["return"] > 0 for each in cut_off):
            # It is earning, not stuck, so it may be the best. If it has no end, `play` says so.
            episodes = play(self.envs, self._act, wanted, None)
        played += episodes
        candidate.returns = [*candidate.returns, *(episode["return"] for episode in episodes)]
        if len(played) == count:  # otherwise it was judged earlier
            lengths = {episode["length"] for episode in played}
            ends = bool(self.max_steps) or limit.endless_from not in lengths
            candidate.is_eligible = ends and self._is_within_cost_limit(played)

    def _is_within_cost_limit(self, episodes: list[Episode]) -> bool:
        """Whether the cost is under the limit by enough that a new evaluation's should be too."""
        if (limit := self.cost_limit) is None:
            return True
        excess = estimate([each["constraint_cost"] - limit * each["length"] for each in episodes])
        return excess.mean + math.sqrt(2) * (excess.margin or 0) <= 0

    @torch.inference_mode()
    def _act(self, observation: np.ndarray, mask: Any, state: State) -> tuple[np.ndarray, State]:
        outputs, state = self.infer(observation, mask, state)
        scores, seen = self.policy.tensors(outputs, observation)
        return self.policy.finish(self.policy.propose(scores), seen).cpu().numpy(), state


def _preferred(contenders: list[Candidate]) -> Candidate:
    first = contenders[0]
    return next((each for each in contenders[1:] if each.clearly_beats(first)), first)
