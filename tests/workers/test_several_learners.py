"""Learners in threads, joined by real gloo, make the update that one learner makes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from rl_platform.core.errors import WorkerFault
from rl_platform.core.progress import Progress
from rl_platform.experience import shards
from tiny_runs import Loop, factory_for, tiny

ENVS = 5  # which neither two learners nor three divide evenly
SHARED = {"collect.envs": ENVS, "env.normalise": True}
WHOLE_ROUNDS = SHARED | {"algorithm.batch": 10_000, "algorithm.epochs": 2}
PRIORITIZED = SHARED | {"algorithm.replay.kind": "prioritized", "algorithm.n_step": 2}
ON_POLICY = {
    "ppo": tiny("Strict", "ppo", WHOLE_ROUNDS),
    "mappo": tiny("Team", "ppo", WHOLE_ROUNDS | {"algorithm.central_critic": True}, leaving=True),
}
OFF_POLICY = {
    "dqn": tiny("Strict", "dqn", PRIORITIZED),
    "sac": tiny("Team", "sac", PRIORITIZED, leaving=True),
}
paths_and_sizes = pytest.mark.parametrize(("compiled", "size"), [(True, 2), (True, 3), (False, 2)])


def together(learners, act):
    with ThreadPoolExecutor(len(learners)) as threads:
        return list(threads.map(act, learners))


def group_like(alone, changes, size, meeting=None):
    factory = factory_for(changes | {"learners": size})
    learners, state = [factory.learner(rank=rank) for rank in range(size)], alone.state_dict()
    meeting = ("127.0.0.1", learners[0].listen("127.0.0.1")) if meeting is None else meeting
    together(learners, lambda learner: learner.connect("127.0.0.1", meeting, 60))
    for rank, learner in enumerate(learners):
        replay = state["replay"] and shards.shard_of(state["replay"], rank, size)
        learner.load_state_dict(state | {"replay": replay})
    return learners


def assert_same_update(learners, alone):
    for learner in learners:
        for ours, its in zip(learner.algorithm.optimisers, alone.algorithm.optimisers, strict=True):
            assert ours.gradient.numpy() == pytest.approx(its.gradient.numpy(), abs=2e-5)
        for name, weights in learner.networks().items():
            assert weights == pytest.approx(alone.networks()[name], rel=1e-4, abs=1e-4), name
            assert np.array_equal(weights, learners[0].networks()[name]), name


@paths_and_sizes
@pytest.mark.parametrize("case", ON_POLICY)
def test_shards_of_a_rollout_give_the_same_update_and_normalisers(case, compiled, size):
    changes = ON_POLICY[case] | {"network.compiled": compiled}
    loop = Loop(changes).run(200)
    learners, fragment = group_like(loop.learner, changes, size), loop.collect()
    together([*learners, loop.learner], lambda learner: learner.learn(Progress(), fragment))
    assert_same_update(learners, loop.learner)


@paths_and_sizes
@pytest.mark.parametrize("case", OFF_POLICY)
def test_shards_of_a_prioritized_batch_give_the_same_update(case, compiled, size):
    changes = OFF_POLICY[case] | {"network.compiled": compiled}
    alone = Loop(changes).run(400).learner
    learners, drawn = group_like(alone, changes, size), {}
    for learner in (alone, *learners):
        learner.algorithm.normal = lambda *shape: torch.full(shape, 0.3)
        learner.replay.update = lambda draw, _, rank=learner.group.rank: drawn.update({rank: draw})
    together(learners, lambda learner: learner.update())

    rows, chances = [], []
    for rank, learner in enumerate(learners):
        slot, env = np.divmod(drawn[rank].rows, len(learner.replay.envs))
        rows.append(slot * ENVS + rank + size * env)
        shard = learner.replay.tree
        chances.append(learner.share / 32 * shard.weights[drawn[rank].rows] / shard.total)
    rows, whole = np.concatenate(rows), alone.replay.tree
    alone.replay._choose = lambda *_: rows
    batch = alone.replay.draw(32, None).arrays
    assert np.ptp(batch["weight"]) > 0.1
    # A shard whose priorities are high gives no more rows than the others, so its rows count more.
    batch["weight"] *= whole.weights[rows] / whole.total / np.concatenate(chances)
    alone.algorithm.learn(batch)
    assert_same_update(learners, alone)


@pytest.mark.parametrize("compiled", [True, False])
def test_crossqs_learners_keep_the_same_running_statistics(compiled):
    changes = tiny("Pendulum-v1", "crossq", SHARED | {"network.compiled": compiled})
    alone = Loop(changes).run(200).learner
    first, second = group_like(alone, changes, 2)
    together([first, second], lambda learner: learner.update())
    np.testing.assert_equal(first.networks(), second.networks())
    assert (first.networks()["critics.0.0.mean"] != alone.networks()["critics.0.0.mean"]).all()


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("capacity", [100, 10_000])
def test_a_replay_is_divided_and_joined_without_loss(size, capacity):
    changes = OFF_POLICY["dqn"] | {"algorithm.replay.capacity": capacity}
    state = Loop(changes).run(300).learner.replay.state_dict()
    joined = shards.joined([shards.shard_of(state, rank, size) for rank in range(size)])
    for each in (state, joined):  # the other rows' outcomes are never read
        each["columns"]["outcome"] = each["columns"]["outcome"][each["priorities"] > 0]
    np.testing.assert_equal(joined, state)


def test_learners_that_meet_in_a_shared_table_give_the_same_update():
    loop, table = Loop(ON_POLICY["ppo"]), {}
    learners, fragment = group_like(loop.learner, ON_POLICY["ppo"], 3, table), loop.collect()
    together([*learners, loop.learner], lambda learner: learner.learn(Progress(), fragment))
    assert len(table) >= 3
    assert_same_update(learners, loop.learner)


def test_learners_that_got_different_fragments_stop():
    loop = Loop(ON_POLICY["ppo"])
    learners = group_like(loop.learner, ON_POLICY["ppo"], 2)
    fragments = loop.collect(), loop.collect()
    with pytest.raises(WorkerFault, match="only some of the learners"):
        together(learners, lambda each: each.learn(Progress(), fragments[each.group.rank]))
