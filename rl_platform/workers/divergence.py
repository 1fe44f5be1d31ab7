"""Suggests why training diverged, from the sizes of recent actions, rewards and observations."""

from collections.abc import Sequence

import numpy as np

from rl_platform.experience.fragment import Fragment
from rl_platform.policies.policy import Policy

HUGE = 1e4


def likely_cause(policy: Policy, fragments: Sequence[Fragment]) -> str:
    def largest(name: str) -> float:
        return max(float(np.abs(getattr(each, name)).max()) for each in fragments)

    spaces = policy.spaces
    if not np.isfinite(spaces.bounds).all() and largest("action") > HUGE:
        return (
            f"The actions have no bounds, and have grown to {largest('action'):.3g}. "
            "Give the action space the range that makes sense."
        )
    if largest("reward") > HUGE:
        return (
            f"The rewards are huge, up to {largest('reward'):.3g}. Scale them towards 1, "
            "with a wrapper or with algorithm.reward_scale."
        )
    if not policy.spec.normalise and largest("observation") > HUGE:
        return f"Observations reach {largest('observation'):.3g}. Set env.normalise=true."
    return "Lower algorithm.learning_rate."
