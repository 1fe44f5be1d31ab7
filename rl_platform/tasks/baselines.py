"""Paired comparisons of a policy with a baseline that played the same episodes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rl_platform.core.intervals import Estimate, estimate
from rl_platform.reports.tables import score_format


class Comparison(NamedTuple):
    baseline_return: Estimate
    gain: Estimate  # the policy's return less the baseline's, episode by episode

    @classmethod
    def paired(cls, policy_returns: ArrayLike, baseline_returns: ArrayLike) -> "Comparison":
        """Both hold one return for each episode, in the same order."""
        gains = np.subtract(policy_returns, baseline_returns)
        return cls(estimate(baseline_returns), estimate(gains))

    @classmethod
    def from_figures(cls, figures: Mapping[str, Any]) -> "Comparison":
        gain = Estimate(figures["gain"], figures["gain_margin"])
        return cls(Estimate(figures["return_mean"], None), gain)

    @property
    def baseline_is_better(self) -> bool:
        return self.gain.mean < -(self.gain.margin or 0)

    @property
    def policy_is_better(self) -> bool:
        """Whether the gain's 95% interval lies above 0."""
        return self.gain.mean > (self.gain.margin or 0)

    def figures(self) -> dict[str, float | None]:
        mean, margin = self.gain
        return {"return_mean": self.baseline_return.mean, "gain": mean, "gain_margin": margin}

    def outcome(self, rule: str) -> str:
        """The gain over a user's rule, and who won."""
        winner = "No clear winner."
        if self.policy_is_better or self.baseline_is_better:
            winner = "Winner: the policy." if self.policy_is_better else "Winner: the rule."
        return f"Gain over the rule '{rule}': {self.gain:+{score_format(self.gain.mean)}}. {winner}"

    def verdict(self, baseline: str) -> str | None:
        """A sentence if the policy is not clearly better than `baseline`, and otherwise None."""
        if self.policy_is_better:
            return None
        spec = "+,.0f" if abs(self.gain.mean) >= 1000 else "+,.2f"
        chance = ", which may be chance" if self.gain.mean > 0 else ""
        return (
            f"The policy is no better than {baseline}: on the same episodes, its return differs "
            f"by {self.gain:{spec}}{chance}."
        )
