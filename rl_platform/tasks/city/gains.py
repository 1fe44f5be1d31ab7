"""One controller's gain over another on the same hours, with an interval over the weeks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from citylearn_env import Rollout
from citylearn_env.settings import WEEK_HOURS
from rl_platform.core.intervals import Estimate, estimate
from rl_platform.tasks.baselines import Comparison


def gain_over(baseline: Rollout, own: Rollout, score: Callable[[Rollout], float]) -> Comparison:
    """A higher `score` is better. It need not be a sum over time.

    A week's share of the gain is what is lost if that week alone goes as the baseline's did. The
    interval is Student's, for the sum of those shares.
    """
    own_score, baseline_score = score(own), score(baseline)
    weeks = own.rows // own.districts.dataset.steps_in(WEEK_HOURS)
    mixed = replace(own, flows=own.flows.copy(), rewards=own.rewards.copy())
    shares = []
    for steps in (weeks == week for week in np.unique(weeks)):
        mixed.flows[steps], mixed.rewards[steps] = baseline.flows[steps], baseline.rewards[steps]
        shares.append(own_score - score(mixed))
        mixed.flows[steps], mixed.rewards[steps] = own.flows[steps], own.rewards[steps]
    margin = estimate(len(shares) * np.array(shares)).margin
    return Comparison(Estimate(baseline_score, None), Estimate(own_score - baseline_score, margin))
