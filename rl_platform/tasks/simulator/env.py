"""A simulator as a Gymnasium environment, with a row for each candidate."""

from typing import Any

import gymnasium
import numpy as np

from rl_platform.core.errors import UserError
from rl_platform.experience.envs import Envs
from rl_platform.experience.rules import Rule
from rl_platform.policies.candidates import POSITION, candidate_rows, candidate_spaces
from rl_platform.tasks.simulator.episode import Episode, Simulator


class SimulatorEnv(gymnasium.Env):
    """A simulator's decisions as steps, with a row of the observation for each candidate.

    Candidates that don't fit are offered in further steps, beside the winner so far. A policy
    scores each row alone, so it picks the same candidate as it would in one step.
    """

    def __init__(self, simulator: Simulator, features: list[str], rows: int) -> None:
        self.simulator, self.features, self.rows = simulator, features, rows
        spaces = candidate_spaces(features, rows)
        (self.observation_space,), (self.action_space,) = spaces.observations, spaces.actions
        self.feature_names = [*features, POSITION]
        self.episode: Any = None
        self.offered: list[int] = []  # the candidates in its rows
        self.rules_choice: int | None = None  # so that a rule is asked once for each decision
        self._paid = 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        self.close()
        self.episode, self._paid = Episode(self.simulator, seed or 0), 0.0
        self._read_decision()
        return self._observe()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        winner, rest = self.offered[action], range(self.offered[-1] + 1, len(self._table))
        if rest:
            self.offered = [winner, *rest[: self.rows - 1]]
        elif self.episode.decision:
            self.episode.answer(winner)
            self._read_decision()
        reward, self._paid = self.episode.total - self._paid, self.episode.total
        observation, info = self._observe()
        return observation, reward, self.episode.decision is None, False, info

    def close(self) -> None:
        if self.episode:
            self.episode.close()

    def _read_decision(self) -> None:
        """Read the pending decision's candidates. A finished episode offers one empty row."""
        self._table = np.zeros((1, len(self.features) + 1), np.float32)
        if decision := self.episode.decision:
            try:
                self._table = candidate_rows(self.features, decision.candidates, decision.context)
            except UserError as error:
                raise self.episode.fault(error) from None
        self.offered = list(range(min(self.rows, len(self._table))))
        self.rules_choice = None

    def _observe(self) -> tuple[np.ndarray, dict]:
        observation = np.zeros((self.rows, self._table.shape[1]), np.float32)
        observation[: len(self.offered)] = self._table[self.offered]
        return observation, {"action_mask": np.arange(self.rows) < len(self.offered)}


class CandidateRule(Rule):
    """`rule(candidates, context)`, which returns an index."""

    def decide(self, envs: Envs, env: int, agent: int) -> np.ndarray:
        own: SimulatorEnv = envs.members[env]  # type: ignore[attr-defined]
        if own.rules_choice is None and (decision := own.episode.decision):
            try:
                own.rules_choice = self._index(decision.candidates, decision.context or {})
            except UserError as error:
                raise own.episode.fault(str(error).removeprefix("env.baselines: ")) from error
        rows = [row for row, index in enumerate(own.offered) if index == own.rules_choice]
        return np.array(rows or [0])

    def _index(self, candidates: Any, context: Any) -> int:
        index = self.call(candidates, context)
        if not (isinstance(index, int | np.integer) and 0 <= index < len(candidates)):
            raise self.fault(f"returned {index!r:.60}. Return an index below {len(candidates)}")
        return int(index)
