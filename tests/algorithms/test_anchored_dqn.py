"""Anchored Q-learning: its maths, its actor and replay, and learning in one process."""

import numpy as np
import pytest
import torch

from rl_platform import UserError
from rl_platform.algorithms import history_critic
from rl_platform.algorithms.anchored_acting import _draw
from rl_platform.algorithms.anchored_dqn import Choices, anchored_advantage
from rl_platform.algorithms.soap import Soap
from rl_platform.config import presets
from rl_platform.experience.counted_replay import CountedReplay, draw_counts
from rl_platform.experience.scored_steps import less_shared_luck
from rl_platform.training.resolution import resolve
from rl_platform.workers.anchored_collector import FragmentLimit
from tiny_runs import Loop, factory_for, tiny

RAIL = {
    "actors": 0,
    "env.scenario": "five-lines",
    "schedule.name": "sync",
    "network.hidden": [8],
    "collect": {"envs": 6, "fragment": 40},
    "algorithm": {"warm_up": 0, "batch": 40, "replay.capacity": 20, "anchor.plays": 2},
}


def anchored(env, changes=None, **args):
    anchor = {"horizon": 2, "critic_every": 1}
    own = {"algorithm.anchor": anchor, "algorithm.samples_per_insert": 1}
    return tiny(env, "dqn", own | {"algorithm.replay.capacity": 32} | (changes or {}), **args)


def test_the_advantage_is_the_change_in_log_probability_less_its_mean():
    anchors = torch.tensor([[np.log(3), 0, -1e9]] * 2).float()  # chances of 3/4, 1/4 and 0
    logits, choice = anchors + torch.tensor([5.0, 7.0, 1e9]), torch.tensor([0, 1])
    assert anchored_advantage(logits, anchors, choice, 0.1, 0) == pytest.approx([-0.05, 0.15])
    assert not anchored_advantage(anchors + 1, anchors, choice, 0.1, 0).abs().max() > 1e-7
    bonus = anchored_advantage(anchors, anchors, choice, 0.1, 1)
    assert bonus == pytest.approx(np.log(3) * np.array([0.25, -0.75]))


def test_actions_are_drawn_from_a_softmax_of_the_best_allowed():
    scores = np.tile(np.log([1, 9, 2, 0.5, 5], dtype=np.float32) / 2, (800, 1))
    mask = np.tile([True, False, True, True, True], (800, 1))
    uniform = (np.arange(800, dtype=np.float32) + 0.5) / 800
    candidates, anchors, _, action, surprise = _draw(scores, mask, uniform, 3, 0.5)
    assert (candidates == [4, 2, 0]).all()
    assert (anchors == scores[:, [4, 2, 0]]).all()
    assert np.bincount(action).tolist() == [100, 0, 200, 0, 500]
    assert surprise[0] == pytest.approx(np.linalg.norm([3, 2, 1]) / 8)

    mask[:, 1:] = False
    *_, action, surprise = _draw(scores, mask, uniform, 3, 0.5)
    assert not action.any()
    assert not surprise.any()


def test_weights_undo_priorities_and_dropped_steps():
    rng = np.random.default_rng(0)
    priorities = rng.exponential(size=100_000) ** 2
    counts, expected = draw_counts(priorities, 30_000, rng)
    assert counts.sum() == pytest.approx(30_000, rel=0.05)
    assert np.count_nonzero(counts) < 25_000
    assert (counts / expected) @ priorities == pytest.approx(priorities.sum(), rel=0.01)


def test_the_replay_draws_each_step_as_often_as_its_count():
    rng, replay, drawn = np.random.default_rng(0), CountedReplay(10), []
    counts = rng.integers(1, 4, 300)
    for numbers in np.split(np.arange(300), [5, 100, 110, 110, 290]):
        replay.add({"number": numbers}, counts[numbers])
        drawn += [replay.take(rows)["number"] for rows in replay.batches(8, rng)]
        state, replay = replay.state_dict(), CountedReplay(10)
        replay.load_state_dict(state)
    assert 10 <= replay.counts.sum() < 18
    waiting = np.repeat(replay.columns["number"], replay.counts)
    assert np.bincount(np.concatenate([*drawn, waiting])).tolist() == counts.tolist()


def test_luck_that_plays_share_is_taken_out_and_their_differences_stay():
    groups, valid = np.array([0, 0, 1, 1, 2]), np.ones((1, 5), bool)
    advantages = np.array([[11, 9, -9, -11, 5]], np.float32)
    slope = 4 * 99 / 404
    expected = advantages - slope * np.array([9, 11, -11, -9, 0])
    assert less_shared_luck(advantages, valid, groups) == pytest.approx(expected, rel=1e-5)


def test_soap_solves_a_regression_on_nearly_equal_inputs():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(256, 1, generator=generator) + 0.1 * torch.randn(256, 6, generator=generator)
    wanted, weight = torch.linspace(-1, 1, 18).view(3, 6), torch.nn.Parameter(torch.zeros(3, 6))
    optimiser = Soap([weight])
    for step in range(200):
        optimiser.minimise((x @ (weight - wanted).T).square().mean(), 0.1 * (1 - step / 200))
    assert (weight - wanted).abs().max() < 0.01


@pytest.mark.parametrize("env", ["Constant", "Strict"])
def test_returns_go_on_past_a_truncation_but_not_past_an_end(env):
    changes = {"env.max_steps": 4, "algorithm.gamma": 0.5, "algorithm.anchor.horizon": 1}
    loop = Loop(anchored(env, changes))
    last = loop.algorithm.critic.network[-1]
    last.weight.data[:], last.bias.data[:] = 0, 10
    fragments = [loop.collect() for _ in range(3)]
    returns, steps = (
        np.concatenate([each.states[name] for each in fragments]) for name in ("returns", "totals")
    )
    future = np.where((steps[:, 1] == 3) & (env == "Strict"), 0, 5)
    assert set(steps[:, 1]) == {0, 1, 2, 3}
    assert set(returns - future) == ({1} if env == "Constant" else {0, 1})


def test_steps_that_an_untrained_critic_valued_never_reach_the_policy():
    loop = Loop(anchored("Strict", {"algorithm.warm_up": 100}))
    first_weights = loop.learner.weights()
    assert loop.run(400).algorithm.updates
    stale = [loop.collector.collect(first_weights, loop.progress) for _ in range(2)]
    assert len(stale[1].states["returns"])
    assert not len(stale[1].counts)
    late = loop.progress._replace(steps=loop.factory.settings.stop.steps // 20)
    assert len(loop.collector.collect(first_weights, late).counts)


def test_it_learns_the_best_allowed_action_with_a_plain_network():
    policy = Loop(anchored("Strict")).run(2000).algorithm.policy
    masks = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1], [0, 0, 1, 1]])
    assert policy.act(masks, masks).tolist() == [1, 2, 2, 3, 3]


def test_compiled_acting_and_gradients_are_those_of_torch():
    fast, plain = (Loop(RAIL | {"network.compiled": on}, "apex-rail") for on in (True, False))
    assert type(fast.algorithm) is not type(plain.algorithm)
    plain.learner.load_state_dict(fast.run(1200).learner.state_dict())
    plain.collector.load_state_dict(fast.collector.state_dict())
    ours, theirs = fast.collect(), plain.collect()
    for name, column in (ours.choices | ours.states).items():
        assert column == pytest.approx((theirs.choices | theirs.states)[name], rel=1e-3, abs=1e-3)

    batch = Choices(**{name: torch.tensor(column) for name, column in ours.choices.items()})
    states = [torch.tensor(ours.states[name]) for name in ("inputs", "returns")]
    losses = [
        (float(each.update(batch)["loss"]), float(each.update_critic(*states)["value_loss"]))
        for each in (fast.algorithm, plain.algorithm)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    for one, other in zip(fast.algorithm.optimisers, plain.algorithm.optimisers, strict=True):
        assert (one.gradient - other.gradient).abs().max() < 1e-3 * other.gradient.abs().max()


def test_a_restored_run_goes_on_exactly():
    first, second = Loop(RAIL, "apex-rail").run(1000), Loop(RAIL, "apex-rail")
    second.learner.load_state_dict(first.learner.state_dict())
    second.collector.load_state_dict(first.collector.state_dict())
    before, second.progress = first.algorithm.updates, first.progress
    assert (first.run(600).learner.weights() == second.run(600).learner.weights()).all()
    assert first.algorithm.updates > before


def test_two_learners_that_share_each_batch_have_the_gradient_of_one():
    loop = Loop(RAIL, "apex-rail").run(1000)
    state, fragment, gradients = loop.learner.state_dict(), loop.collect(), []
    for rank, size in ((0, 1), (0, 2), (1, 2)):
        learner = loop.factory.learner()
        learner.load_state_dict(state)
        learner.group.rank, learner.group.size = rank, size
        learner.choices.add(fragment.choices, fragment.counts)
        batch = next(learner._batches(learner.choices, 40, np.random.default_rng(0)))
        learner.group.size = 1  # so that the update exchanges nothing
        learner.algorithm.update(Choices(**batch))
        gradients.append(learner.algorithm.optimiser.gradient * learner.group.samples)
    whole, first, second = gradients
    assert (first + second - whole).abs().max() < 1e-4 * whole.abs().max()


def test_plays_of_an_episode_keep_together_and_the_groups_spread_out():
    changes = {"collect.envs": 8, "env.max_steps": 20, "algorithm.anchor.plays": 2}
    collector = Loop(anchored("Constant", changes)).run(250).collector
    lengths = collector.tracker.lengths
    assert (lengths[::2] == lengths[1::2]).all()
    assert (np.diff(lengths[::2]) % 21).tolist() == [16, 16, 16]


def test_the_batch_doubles_with_the_updates_up_to_its_limit():
    algorithm = Loop(anchored("Constant", {"algorithm.anchor.batch_growth": 6})).algorithm
    batches = []
    for updates in (0, 255, 256, 511, 512, 1024, 10**6):
        algorithm.updates = updates
        batches.append(algorithm.batch)
    assert batches == [32, 32, 64, 64, 128, 192, 192]


def test_fragments_shrink_with_the_budget():
    def limit(**budget):
        return FragmentLimit.of(presets.resolve("apex-rail", {"actors": 2}, **budget))

    assert limit(steps=128_000) == (10, np.inf)
    assert limit(minutes=0.1) == (1024, 0.06)
    assert limit(minutes=4) == (1024, 0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (anchored("Team", continuous=False), "one agent"),
        (anchored("Constant", {"network.memory": "gru"}), "network.memory"),
        (anchored("Constant", {"algorithm.custom": "mine:Mine"}), "anchor=null"),
    ],
)
def test_what_it_cannot_train_is_refused(changes, message):
    with pytest.raises(UserError, match=message):
        factory_for(changes)


def test_a_run_names_the_settings_that_the_anchor_leaves_unused():
    assert resolve(presets.resolve("apex-rail", RAIL))[2] is None
    changes = RAIL | {"algorithm.n_step": 5, "algorithm.epsilon.end": 0.5}
    assert "algorithm.n_step, epsilon." in resolve(presets.resolve("apex-rail", changes))[2]


@pytest.mark.parametrize(("most_values", "horizon", "rate"), [(1024, 30, 0.01), (8, 120, 0.005)])
def test_returns_look_further_where_the_critic_sees_a_summary(
    most_values, horizon, rate, monkeypatch
):
    monkeypatch.setattr(history_critic, "MOST_ROW_VALUES", most_values)
    loop = Loop(RAIL, "apex-rail")  # with 15 trains
    assert (loop.collector.actor.horizon, loop.algorithm.rate) == (horizon, rate)
