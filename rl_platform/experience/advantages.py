"""Generalised advantage estimation (Schulman et al., 2016)."""

import numpy as np


def generalised_advantages(
    r_t: np.ndarray, discount_t: np.ndarray, valid_t: np.ndarray, v_t: np.ndarray, lambda_: float
) -> np.ndarray:
    """Time is the first axis, and `v_t` is one longer than the rest.

    A slot that isn't valid has no advantage, which keeps each episode's apart from the next.
    """
    error_t = valid_t * (r_t + discount_t * v_t[1:] - v_t[:-1])
    carry_t = valid_t * discount_t * lambda_
    advantage_t = np.zeros_like(v_t)
    for t in reversed(range(len(r_t))):
        advantage_t[t] = error_t[t] + carry_t[t] * advantage_t[t + 1]
    return advantage_t[:-1]
