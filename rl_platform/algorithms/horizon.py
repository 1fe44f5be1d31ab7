"""Measures how long an action's effect on the reward lasts, so that nobody has to choose it.

Delays are grouped in spans that double. A span matters if the gains in it correlate with what the
action did to the observation, or with leaving the policy's choice at all. Later spans only add
noise. Rollouts cover one span more than matters, so the horizon grows as evidence comes in.
"""

from typing import Any

import numpy as np

SPAN_ENDS = 2 ** np.arange(4, 11)  # steps after the action, from 16 to 1,024
SIGNIFICANT = 4.5  # standard errors; high, as every value of the observation is tested
MEMORY = 0.998  # the share of the evidence that each update keeps


def span_ends(fixed_horizon: int | None) -> np.ndarray:
    return SPAN_ENDS if fixed_horizon is None else np.array([fixed_horizon])


class Horizon:
    def __init__(self, fixed: int | None) -> None:
        self.ends = span_ends(fixed)
        self.sums = self.squares = np.zeros((1, len(self.ends)))  # [effect, span]

    def observe(self, effects: np.ndarray, gains: np.ndarray) -> None:
        """Add evidence: `effects` is `[trial, candidate, value]`, `gains` `[..., span]`."""
        with_constant = np.pad(effects, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        products = with_constant.transpose(0, 2, 1) @ gains
        self.sums = MEMORY * self.sums + products.sum(0)
        self.squares = MEMORY**2 * self.squares + np.square(products).sum(0)

    @property
    def spans(self) -> int:
        """How many of the delay ranges in `ends` a return sums. With no evidence yet, all."""
        matters = np.flatnonzero((self.sums**2 > SIGNIFICANT**2 * self.squares).any(0))
        return min(len(self.ends), matters[-1] + 2) if matters.size else len(self.ends)

    @property
    def steps(self) -> int:
        return int(self.ends[self.spans - 1])

    def state_dict(self) -> dict[str, Any]:
        return {"sums": self.sums, "squares": self.squares}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["sums"].shape[1] == len(self.ends):  # a sweep may have changed the setting
            self.sums, self.squares = state["sums"], state["squares"]
