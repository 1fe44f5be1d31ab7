from functools import partial

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from city_data import BATTERY, PHASE_1, district
from citylearn_env import CityLearnParallelEnv, CityLearnVecEnv, DatasetError, DistrictSettings

SMALL = district(batteries=(BATTERY, None, BATTERY))
WINDOWS = DistrictSettings(window_hours=24)


@pytest.mark.filterwarnings("ignore:We recommend you to use a symmetric")
def test_phase_1_as_a_gymnasium_environment():
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    env = CityLearnVecEnv(dataset_name=PHASE_1, reward_type="cooperative")
    checker.check_env(env)
    assert env.num_buildings == 5
    assert env.reset()[0].shape == (140,)
    assert env.action_space.high.tolist() == (-env.action_space.low).tolist() == [0.78125] * 5
    _, reward, _, _, info = env.step(env.action_space.high)
    assert len(info["rewards"]) == 5
    assert reward == pytest.approx(sum(info["rewards"]))


@pytest.mark.parametrize(
    ("algorithm", "options", "vectoriser"),
    [
        ("PPO", {"n_steps": 32, "n_epochs": 1}, "SubprocVecEnv"),
        ("SAC", {"learning_starts": 56, "buffer_size": 100, "batch_size": 8}, "DummyVecEnv"),
    ],
)
def test_stable_baselines_trains_on_it(algorithm, options, vectoriser):
    sb3 = pytest.importorskip("stable_baselines3")
    make = partial(CityLearnVecEnv, SMALL, settings=WINDOWS)
    envs = getattr(sb3.common.vec_env, vectoriser)([make, make])
    try:
        model = getattr(sb3, algorithm)("MlpPolicy", envs, seed=0, device="cpu", **options)
        before = model.policy.parameters_to_vector()
        after = model.learn(64).policy.parameters_to_vector()
    finally:
        envs.close()
    assert np.isfinite(after).all()
    assert (after != before).any()


def test_the_parallel_environment_passes_pettingzoos_tests():
    make = partial(CityLearnParallelEnv, SMALL, settings=WINDOWS)
    parallel_api_test(make(), num_cycles=60)
    parallel_seed_test(make)


def test_both_environments_play_the_same_episode_to_a_time_limit():
    central, agents = (
        kind(SMALL, "local", WINDOWS) for kind in (CityLearnVecEnv, CityLearnParallelEnv)
    )
    central.reset(seed=4)
    agents.reset(seed=4)
    for step in range(1, 25):
        observation, _, ended, cut, info = central.step(np.array([0.1, -0.2]))
        _, rewards, endings, cuts, _ = agents.step({"B1": [0.1], "B2": [0], "B3": [-0.2]})
        np.testing.assert_array_equal(agents.state(), observation)
        assert list(rewards.values()) == list(info["rewards"])
        assert (ended, cut) == (endings["B1"], cuts["B1"]) == (False, step == 24)
    assert not agents.agents
    assert central.evaluate() == agents.evaluate()
    assert central.evaluate()["return"] == pytest.approx(-central.evaluate()["total_cost"] / 3)


def test_render_shows_buildings_flows_and_metrics(capsys):
    env = CityLearnVecEnv(SMALL, render_mode="human")
    env.reset()
    env.step(env.action_space.high)
    text = capsys.readouterr().out
    assert f"{env.districts.flows['soc'][0, 0]:.0%}" in text
    assert f"{env.districts.flows['net'].sum():.2f}" in text
    assert f"total_cost: {env.evaluate()['total_cost']:.3f}" in text
    assert "comfort_score: not applicable" in text


def test_a_misspelt_reward_type_is_named():
    with pytest.raises(DatasetError, match="Did you mean 'cooperative'"):
        CityLearnVecEnv(SMALL, reward_type="coperative")
