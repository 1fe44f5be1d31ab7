"""A run as Ray Tune drives it: stepped to shares of its budget, saved, and taken over."""

from contextlib import closing

import numpy as np
import pytest

from rl_platform.config import presets
from rl_platform.core.callbacks import CallbackList
from rl_platform.runs.directory import RunDirectory
from rl_platform.training.display import Display
from rl_platform.training.resolution import prepare
from rl_platform.training.run import Run
from rl_platform.workers.host import LocalHost
from tiny_runs import tiny


def new_run(folder, algorithm="ppo", changes=None):
    settings = presets.resolve("ppo", tiny("CartPole-v1", algorithm, changes), steps=1280)
    prepared = prepare(presets.changed(settings, {"actors": 0}))
    folder.mkdir()
    (directory := RunDirectory(folder)).begin(prepared.settings, {}, {})
    return closing(Run(prepared, LocalHost(), directory, Display(), CallbackList()))


def test_the_row_at_a_share_of_the_budget_is_the_same_at_any_speed(tmp_path):
    """Rows and checkpoints after every round stand for a slow machine."""
    found = []
    for seconds in (1e-6, 1e6):
        pace = {"output": {"metrics_every_s": seconds, "checkpoint_every_s": seconds}}
        with new_run(tmp_path / str(seconds), changes=pace) as run:
            rows = [run.step(0.25), run.step(0.5, validate_at=0.5)]
        keys = "timesteps_total", "episode_return_mean", "validation_return"
        found.append([[row.get(key) for key in keys] for row in rows])
    assert found[0] == found[1]
    assert [(n // 320, score is None) for n, _, score in found[0]] == [(1, True), (2, False)]


@pytest.mark.parametrize(
    ("changes", "shares_replay"),
    [({"algorithm.learning_rate": 0.5}, True), ({"algorithm.n_step": 3}, False)],
)
def test_a_member_takes_a_leaders_state_but_not_its_seeds_or_score(
    changes, shares_replay, tmp_path
):
    with new_run(tmp_path / "leader", "dqn") as leader:
        leader.step(0.5, validate_at=0.5)
        leader.save(tmp_path / "saved")
        theirs = leader.schedule.state_dict()["learner"]
    with new_run(tmp_path / "member", "dqn", changes | {"seed": 1}) as member:
        member.restore(tmp_path / "saved")
        member.step(0)
        ours = member.schedule.state_dict()
        for part in ("networks", "optimisers"):
            np.testing.assert_equal(ours["learner"]["algorithm"][part], theirs["algorithm"][part])
        assert ours["learner"]["algorithm"]["rng"] != theirs["algorithm"]["rng"]
        assert ours["learner"]["replay"]["written"].any() == shares_replay
        row = member.step(0.6)
    assert 768 <= row["timesteps_total"] < 768 + 64
    assert "best_validation_return" not in row
    assert member.directory.settings() == member.settings != leader.settings
