"""Disjoint ranges of episode seeds for evaluation, validation and training.

So no reported score comes from an episode that the policy was trained or selected on. All lie below
2**31, which any environment's generator accepts.
"""

MAX_EPISODES = 1_000_000
EVALUATION = range(2**30 - MAX_EPISODES)  # the seeds that an evaluation may start from
VALIDATION = range(2**30, 2**30 + MAX_EPISODES)
TRAINING = range(VALIDATION.stop, 2**31)
