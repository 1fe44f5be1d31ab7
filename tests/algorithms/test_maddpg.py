import numpy as np
import pytest
import torch

from tiny_runs import Loop, tiny


def errors_for(compiled, **changes):
    """Of agent 0 in one step of two agents, where agent 1 is absent before and after."""
    algorithm = Loop(tiny("Team", "maddpg", {"network.compiled": compiled})).algorithm
    with torch.no_grad():
        algorithm.target_actor.network[-1].bias.fill_(1)
    alone, zeros = np.array([[True, False]]), np.zeros((1, 2, 1), np.float32)
    arrays = {"observation": zeros, "next_observation": zeros, "action": zeros}
    arrays |= {"reward": zeros[..., 0], "discount": np.float32(alone), "weight": np.float32([1])}
    return algorithm.learn(arrays | {"valid": alone, "next_valid": alone} | changes)[1][0]


@pytest.mark.parametrize("compiled", [True, False])
def test_an_absent_agent_counts_for_nothing_and_one_that_joins_is_seen(compiled):
    usual, junk = errors_for(compiled), np.float32([[[0], [9]]])
    assert errors_for(compiled, observation=junk, next_observation=junk, action=junk) == usual
    assert errors_for(compiled, next_valid=np.array([[True, True]])) != pytest.approx(usual)
