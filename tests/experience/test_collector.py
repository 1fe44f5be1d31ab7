import numpy as np
import pytest

from rl_platform import UserError
from rl_platform.experience.episodes import play, random_actions
from tiny_runs import Loop, factory_for, tiny


def test_every_environment_has_its_own_stream_and_a_restart_has_new_ones():
    factory = factory_for({"actors": 3, "collect.envs": 12, "env.native_vector": False})
    lives = [(0, 0), (0, 1), (5000, 0)]
    firsts = [
        factory.collector(group, life).envs.observation
        for life in lives
        for group in factory.env_groups
    ]
    assert len(np.unique(np.concatenate(firsts), axis=0)) == 36


def test_the_same_seed_gives_the_same_weights():
    weights = [Loop({"seed": seed}).run(2000).learner.weights() for seed in (1, 1, 2)]
    assert (weights[0] == weights[1]).all()
    assert (weights[0] != weights[2]).any()


@pytest.mark.parametrize("field", ["observation", "reward"])
def test_a_nan_is_reported_where_it_arises(field):
    with pytest.raises(UserError, match=f"Environment 0 gave NaN .* {field} at step 37"):
        Loop(tiny("Constant", "ppo", nan_at=37, field=field)).run(1000)


def test_without_autoreset_finished_environments_wait_for_the_rest():
    changes = {"collect.autoreset": False, "collect.fragment": 200}
    valid = Loop(changes).collect().valid[..., 0]
    starts = ~valid[:-1] & valid[1:]
    assert starts.any()
    assert (starts.all(axis=1) == starts.any(axis=1)).all()


def test_the_native_vector_form_loses_no_step_and_joins_no_episodes():
    loop = Loop({"collect.fragment": 300, "env.max_steps": 15})
    assert type(loop.collector.envs).__name__ == "NativeVectorEnvs"
    fragment = loop.collect()
    position, speed = np.moveaxis(fragment.observation[:, :, 0, :2], -1, 0)
    follows = np.isclose(position[1:], position[:-1] + 0.02 * speed[:-1], atol=1e-7, rtol=0)
    assert follows[fragment.valid[:-1, :, 0]].all()
    assert max(episode["length"] for episode in fragment.episodes) == 15
    assert all(episode["return"] == episode["length"] for episode in fragment.episodes)


def test_subprocesses_give_the_same_steps_as_one_process():
    fragments = []
    for processes in (0, 2):
        loop = Loop(tiny("Acrobot-v1", "ppo", {"collect.processes": processes, "env.max_steps": 5}))
        fragments.append(loop.collect())
        loop.collector.close()
    assert (fragments[0].observation == fragments[1].observation).all()
    assert fragments[0].episodes == fragments[1].episodes != []


def test_evaluation_plays_each_seed_once_however_many_run_side_by_side():
    factory = factory_for({})

    def push_left(observation, mask, state):
        return np.zeros((len(observation), 1, 1), int), None

    alone, together = (play(factory.validation_envs(n), push_left, range(7), 500) for n in (1, 3))
    assert len(alone) == 7
    assert alone == together


def test_random_actions_keep_to_the_mask():
    envs = factory_for(tiny("Strict", "ppo")).validation_envs(5)
    episodes = play(envs, random_actions(envs.spaces, 0), range(200), 10)
    assert np.mean([episode["return"] for episode in episodes]) == pytest.approx(2, abs=0.2)
