import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiny_envs import Counter
from tiny_runs import Loop, tiny


def filled(fragments, n_step=1, fragment=4, autoreset=True, **replay):
    changes = {
        "algorithm.n_step": n_step,
        "algorithm.gamma": 0.5,
        "algorithm.replay": replay,
        "collect": {"envs": 2, "fragment": fragment, "autoreset": autoreset},
    }
    loop = Loop(tiny("Counter", "dqn", changes))
    loop.collector.envs.members[1].episode = 1000  # so that the two are out of step
    loop.collector.tracker.start(np.zeros(2, int), np.array([False, True]))
    for _ in range(fragments):
        loop.learner.replay.add(loop.collect())
    return loop, loop.learner.replay


def stored_steps(replay, n_step):
    """Checks each row against the rules of Counter, and returns its (episode, t)."""
    columns, steps = replay.columns, []
    for row in np.flatnonzero(replay.tree.weights):
        episode, t = map(int, columns["observation"][row, 0])
        end = min(t + n_step, Counter.length(episode))
        terminates = end == Counter.length(episode) and episode % 2 == 0
        assert end > t
        assert columns["observation"][columns["outcome"][row], 0].tolist() == [episode, end]
        assert columns["reward"][row, 0] == sum(0.5 ** (k - t) * (k + 1) for k in range(t, end))
        assert columns["discount"][row, 0] == (0 if terminates else 0.5 ** (end - t))
        steps.append((episode, t))
    assert replay.size == len(steps)
    return steps


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.parametrize("n_step", [1, 3])
def test_every_step_is_stored_once_and_none_joins_two_episodes(n_step, autoreset):
    _, replay = filled(30, n_step, autoreset=autoreset)
    episodes = [*range(12), *range(1001, 1013)]
    expected = [(episode, t) for episode in episodes for t in range(Counter.length(episode))]
    assert sorted(s for s in stored_steps(replay, n_step) if s[0] in episodes) == expected


@settings(max_examples=25)
@given(st.integers(1, 8), st.integers(1, 9), st.integers(1, 60), st.booleans())
def test_rows_stay_right_as_the_ring_wraps(n_step, fragment, capacity, autoreset):
    _, replay = filled(90 // fragment, n_step, fragment, autoreset, capacity=capacity)
    steps = stored_steps(replay, n_step)
    assert len(set(steps)) == len(steps)


def test_rows_are_drawn_by_priority_and_weighted_against_it():
    _, replay = filled(5, kind="prioritized", priority_exponent=1, importance_exponent=0.5)
    rng = np.random.default_rng(0)
    draw = replay.draw(10_000, rng)
    favourite = draw.rows[0]
    replay.update(draw, np.where(draw.rows == favourite, 9.0, 1.0))
    draw = replay.draw(10_000, rng)
    assert (draw.rows == favourite).mean() == pytest.approx(9 / (8 + replay.size), abs=1e-3)
    assert draw.arrays["weight"] == pytest.approx(np.where(draw.rows == favourite, 1 / 3, 1), 1e-3)


def test_a_late_priority_never_lands_on_a_row_written_since():
    loop, replay = filled(3, kind="prioritized", capacity=16)
    draw = replay.draw(50, np.random.default_rng(0))
    for _ in range(3):
        replay.add(loop.collect())
    before = replay.tree.weights.copy()
    replay.update(draw, np.full(50, 1e6))
    assert (replay.tree.weights == before).all()


def test_first_priorities_are_the_collectors_own_errors():
    loop, replay = filled(4, kind="prioritized", priority_exponent=1)
    rows = np.flatnonzero(replay.tree.weights)
    columns, infer = replay.columns, loop.collector.behaviour.infer
    q = np.take_along_axis(
        infer(columns["observation"][rows], None)[0], columns["action"][rows], -1
    )
    value = infer(columns["observation"][columns["outcome"][rows]], None)[0].max(-1)
    errors = columns["reward"][rows] + columns["discount"][rows] * value - q[..., 0]
    assert replay.tree.weights[rows] == pytest.approx(np.abs(errors[:, 0]), abs=1e-3, rel=1e-4)


def test_without_replay_only_the_newest_steps_are_learned_from():
    loop, replay = filled(9, kind="none", fragment=1)
    newest = loop.collect()
    for fragment in (newest, loop.collect()):  # the second brings the outcome of the first
        replay.add(fragment)
    drawn = replay.draw(64, np.random.default_rng(0)).arrays["observation"][:, 0]
    assert drawn.tolist() == newest.observation[newest.valid].tolist() != []
