"""Paired comparisons of a policy with a baseline that played the same episodes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rl_platform.core.intervals import Estimate, estimate


class Comparison(NamedTuple):
    baseline_return: Estimate
    gain: Estimate  # the policy's return less the baseline's, episode by episode

    @classmethod
    def paired(cls, policy_returns: ArrayLike, baseline_returns: ArrayLike) -> "Comparison":
        """Both hold one return for each episode, in the same order."""
        gains = np.subtract(policy_returns, baseline_returns)
        return cls(estimate(baseline_returns), estimate(gains))

    @property
    def policy_is_better(self) -> bool:
        """Whether the gain's 95% interval lies above 0."""
        return self.gain.mean > (self.gain.margin or 0)

    def figures(self) -> dict[str, float | None]:
        mean, margin = self.gain
        return {"return_mean": self.baseline_return.mean, "gain": mean, "gain_margin": margin}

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
