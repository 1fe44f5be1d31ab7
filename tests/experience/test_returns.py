import numpy as np
import pytest

from rl_platform.experience.advantages import generalised_advantages
from rl_platform.experience.n_step import n_step_returns


def column(*values, dtype=np.float32):
    return np.array(values, dtype)[:, None, None]


def returns(rewards, terminated, valid, n, ahead=None, trace=1.0):
    ahead = column(*(ahead or [0] * len(rewards)))
    flags = column(*terminated, dtype=bool), column(*valid, dtype=bool)
    return [
        each.ravel().tolist()
        for each in n_step_returns(column(*rewards), *flags, ahead, 0.5, trace, n)
    ]


def test_a_return_sums_n_discounted_rewards():
    assert returns([1, 2, 4, 8], [0] * 4, [1] * 4, n=2) == [[2, 4], [0.25, 0.25], [2, 2]]


@pytest.mark.parametrize(("terminated", "discounts"), [(1, [0, 0, 0]), (0, [0.25, 0.5, 0])])
def test_a_termination_stops_bootstrapping_and_a_truncation_does_not(terminated, discounts):
    result = returns([1, 2, 0, 8, 8, 8], [0, terminated, 0, 0, 0, 0], [1, 1, 0, 1, 1, 1], n=3)
    assert result == [[2, 2, 0], discounts, [2, 1, 0]]


def test_a_trace_blends_in_the_value_ahead_less_the_action_taken():
    # G = r0 + γ (V1 - λ Q1 + λ (r1 + γ V2)), with V1 = 10, Q1 = 8 and λ = 0.5.
    result = returns([1, 2, 0], [0] * 3, [1] * 3, n=2, ahead=[0, 10 - 0.5 * 8, 0], trace=0.5)
    assert result == [[1 + 0.5 * (6 + 0.5 * 2)], [0.5 * 0.5 * 0.5], [2]]


def test_advantages_worked_by_hand_stay_within_their_episode():
    r_t, valid_t = np.array([1.0, 2, 0, 100]), np.array([1, 1, 0, 1], bool)
    v_t = np.array([1.0, 2, 4, 0, 0])  # the third slot is a cut-off episode's last observation
    advantages = generalised_advantages(r_t, np.full(4, 0.5), valid_t, v_t, lambda_=0.5)
    assert advantages.tolist() == [1 + 0.25 * 2, 2, 0, 100]
