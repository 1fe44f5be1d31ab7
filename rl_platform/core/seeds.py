"""Separate ranges of episode seeds, so that no score comes from an episode trained or chosen on.

All lie below 2**31, which any environment's generator accepts.
"""

MAX_EPISODES = 1_000_000
EVALUATION = range(2**30 - MAX_EPISODES)  # of an evaluation's first episode
VALIDATION = range(2**30, 2**30 + MAX_EPISODES)
TRAINING = range(VALIDATION.stop, 2**31)
