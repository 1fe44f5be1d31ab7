"""CrossQ's own parts, against values worked by hand."""

import numpy as np
import pytest
import torch

from rl_platform import UserError
from rl_platform.algorithms.crossq import BatchRenorm
from tiny_runs import Loop, factory_for, tiny


@pytest.mark.parametrize(
    ("renormalises", "values", "expected"),
    [
        (False, [1, 5], [-1, 1]),
        (True, [1, 5], [1, 5]),  # as the running mean of 0 and deviation of 1 would give
        (True, [10, 30], [2, 8]),  # r is held to 3, and d to 5
    ],
)
def test_a_batch_is_corrected_towards_the_running_statistics(renormalises, values, expected):
    norm, x = BatchRenorm(1), torch.tensor(values, dtype=torch.float32).view(2, 1, 1)
    norm.renormalises = renormalises
    assert norm(x).flatten().tolist() == pytest.approx(expected, abs=0.01)
    assert norm.mean.item() == pytest.approx(0.01 * np.mean(values))


@pytest.mark.parametrize("compiled", [True, False])
def test_steps_and_their_next_steps_share_one_batchs_statistics(compiled):
    loop = Loop(tiny("Team", "crossq", {"network.compiled": compiled})).run(1)
    arrays = loop.learner.replay.draw(8, np.random.default_rng(0)).arrays
    arrays["observation"][:], arrays["next_observation"][:] = 2, 6
    norm = loop.algorithm.critics[0][0]
    norm.mean.zero_()
    loop.algorithm.updates = 0  # so that the actor moves too, which must leave the statistics alone
    loop.algorithm.learn(arrays)
    assert norm.mean[0].item() == pytest.approx(0.01 * 4)


@pytest.mark.parametrize("compiled", [True, False])
def test_the_actor_moves_in_every_third_update_and_is_still_reported(compiled):
    loop = Loop(tiny("Team", "crossq", {"network.compiled": compiled})).run(100)
    critics, actor = loop.algorithm.critic_optimiser, loop.algorithm.actor_optimiser
    assert (critics.steps, actor.steps) == (14, 5)
    assert {"loss", "actor_loss", "entropy_weight"} <= loop.result.metrics.keys()


def test_a_users_network_is_the_actor():
    changes = {"network.custom": "tiny_networks:small_network"}
    assert np.isfinite(Loop(tiny("Team", "crossq", changes)).run(100).result.metrics["actor_loss"])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (tiny("CartPole-v1", "crossq"), "crossq needs actions in a bounded Box"),
        (tiny("Team", "crossq", {"algorithm.critic_hidden": [16384] * 4}), "critic_hidden: that"),
    ],
)
def test_what_it_cannot_train_is_refused(changes, words):
    with pytest.raises(UserError, match=words):
        factory_for(changes)
