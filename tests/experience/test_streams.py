"""No step joins two episodes, however environments restart and whatever is lost on the way."""

from contextlib import closing

import numpy as np
import pytest

from tiny_envs import Counter
from tiny_runs import Loop, tiny

FORMS = [None, "NextStep", "SameStep", "Disabled"]
STACKED = "gymnasium.wrappers:FrameStackObservation"


def require_true_steps(fragment):
    seen = np.concatenate([fragment.observation, fragment.next_observation])[:, :, 0]
    valid = fragment.valid[..., 0]
    (episode, t), following = seen[:-1][valid].T, seen[1:][valid]
    assert following.tolist() == np.column_stack([episode, t + 1]).tolist()
    assert fragment.reward[valid, 0].tolist() == (t + 1).tolist()
    ends = t + 1 == [Counter.length(int(each)) for each in episode]
    assert fragment.terminated[valid, 0].tolist() == (ends & (episode % 2 == 0)).tolist()
    assert len(fragment.episodes) == ends.sum() > 8
    assert all(e["return"] == e["length"] * (e["length"] + 1) / 2 for e in fragment.episodes)


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.parametrize("mode", FORMS)
@pytest.mark.parametrize("processes", [0, 2])
def test_every_step_is_a_true_one(processes, mode, autoreset):
    changes = tiny("Counter", "ppo")
    changes["collect"] = {"envs": 3, "fragment": 40, "autoreset": autoreset, "processes": processes}
    if mode:
        changes["env"] = {"id": "tiny_envs:VectorCounter-v0", "args": {"mode": mode}}
    loop = Loop(changes)
    is_native = type(loop.factory.training_envs(1)).__name__ == "NativeVectorEnvs"
    assert is_native == (mode == "NextStep" and autoreset)
    with closing(loop.collector):
        require_true_steps(loop.collect())


def replaying(n_step=3, stack=None, **replay):
    changes = {"algorithm.n_step": n_step, "algorithm.gamma": 1, "algorithm.replay": replay}
    if stack:
        changes["env.wrappers"] = [
            {"id": STACKED, "args": {"stack_size": 3, "padding_type": stack}}
        ]
    return Loop(tiny("Counter", "dqn", changes | {"collect": {"envs": 2, "fragment": 2}}))


def true_stack(episode, t, padding):
    return [
        [episode, max(k, 0)] if k >= 0 or padding == "reset" else [0, 0]
        for k in range(t - 2, t + 1)
    ]


def require_true_rows(replay, padding=None):
    arrays = replay.draw(2000, np.random.default_rng(0)).arrays
    rows = zip(
        *(arrays[key][:, 0] for key in ("observation", "next_observation", "reward")), strict=True
    )
    for before, after, reward in rows:
        episode, t = map(int, before[-1] if padding else before)
        end = min(t + 3, Counter.length(episode))
        assert reward == sum(range(t + 1, end + 1))
        if padding:
            assert before.tolist() == true_stack(episode, t, padding)
        assert after.tolist() == (true_stack(episode, end, padding) if padding else [episode, end])


@pytest.mark.parametrize("padding", [None, "reset", "zero"])
@pytest.mark.parametrize("mishap", ["none", "failure", "loss", "replacement"])
@pytest.mark.parametrize("when", [2, 3, 5])
def test_replay_holds_only_true_steps_after_a_mishap(when, mishap, padding, monkeypatch):
    loop = replaying(stack=padding)
    for number in range(12):
        if number == when and mishap == "failure":
            with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
                patch.setattr(loop.collector.envs.members[1], "step", lambda action: 1 / 0)
                loop.collect()
        if number == when and mishap == "loss":
            loop.collect()
        if number == when and mishap == "replacement":
            loop.collector = loop.factory.collector(range(2), (0, 1))
        loop.learner.replay.add(loop.collect())
    assert loop.learner.replay.size > 20
    require_true_rows(loop.learner.replay, padding)


@pytest.mark.parametrize("padding", ["reset", "zero"])
@pytest.mark.parametrize("capacity", [2, 9, 30])
def test_stacked_frames_are_stored_once_and_stay_right_as_the_ring_wraps(capacity, padding):
    loop = replaying(stack=padding, capacity=capacity)
    for _ in range(25):
        loop.learner.replay.add(loop.collect())
    assert loop.learner.replay.columns["observation"].shape[1:] == (1, 2)
    require_true_rows(loop.learner.replay, padding)


@pytest.mark.parametrize("padding", ["reset", "zero"])
def test_a_rollout_sends_each_frame_once_and_learns_from_whole_stacks(padding):
    wrappers = [{"id": STACKED, "args": {"stack_size": 3, "padding_type": padding}}]
    loop = Loop(tiny("Counter", "ppo", {"env.wrappers": wrappers}))
    fragment = [loop.collect(), loop.collect()][1]
    assert fragment.observation.shape == (16, 4, 1, 2)
    for stack in loop.algorithm.prepare([fragment]).features[:, 0].tolist():
        assert stack == true_stack(*map(int, stack[-1]), padding)
