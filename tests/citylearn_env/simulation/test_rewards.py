import numpy as np
import pytest

from city_data import at_random, district
from citylearn_env import DatasetError, DistrictSettings, RewardSettings, play
from citylearn_env.engine import FLOWS
from citylearn_env.simulation.rewards import make_rewarder

SMALL = district()
TERMS = ("comfort", "cost", "total_cost", "peak", "carbon", "cooperation", "own_generation")
# The first building stores 1 kWh of its surplus of 2, while the second imports 5.
STEP = {
    "net": [-1, 5],
    "idle_net": [-2, 5],
    "solar": [3, 0],
    "bill": [0, 2],
    "idle_bill": [0.5, 2],
    "carbon_intensity": [0.2, 0.2],
    "too_hot": [1.5, 0],
    "too_cold": [0, 0.5],
}


def rewards(changes=None, **settings):
    flows, reward = np.zeros((1, 2), FLOWS), np.zeros((1, 2), np.float32)
    for name, values in (STEP | (changes or {})).items():
        flows[name] = values
    make_rewarder(RewardSettings(**settings))(reward, flows, np.ones(1, bool))
    return reward[0]


@pytest.mark.parametrize(
    ("term", "expected", "better"),
    [
        ("comfort", [-1.5, -0.5], {"too_hot": [1, 0]}),
        ("cost", [0, -2], {"bill": [-1, 2]}),
        ("total_cost", [-1, -1], {"bill": [0, 1]}),
        ("peak", [-4, -4], {"net": [-1, 4]}),
        ("carbon", [-0.5, -0.5], {"carbon_intensity": [0.2, 0.1]}),
        ("cooperation", [-1, 0], {"net": [-3, 5]}),
        ("own_generation", [2, 0], {"net": [0, 5]}),
    ],
)
def test_each_term_responds_to_what_it_is_named_for(term, expected, better):
    alone = dict.fromkeys(TERMS, 0) | {term: 1, "local_share": 1, "global_share": 1}
    np.testing.assert_allclose(rewards(**alone), expected)
    assert rewards(better, **alone)[0] > expected[0]


def test_cooperative_mixes_local_and_global():
    local, shared = rewards(type="local"), rewards(type="global")
    np.testing.assert_allclose(local, [-1.5, -2.5])
    np.testing.assert_allclose(shared, -(1 + 0.05 * 4 + 0.1 * 0.5))
    mixed = rewards(local_share=0.3, global_share=0.7, cooperation=0.1)
    np.testing.assert_allclose(mixed, 0.3 * local + 0.7 * shared + [-0.1, 0], rtol=1e-6)


def test_a_relative_reward_is_the_gain_over_no_battery():
    def earned(make_act, relative):
        reward = {"relative": relative, "own_generation": 0.1}
        return play(SMALL, DistrictSettings(reward=reward), make_act).rewards

    idle = earned(lambda districts: lambda _: np.zeros((1, 2, 1)), relative=False)
    np.testing.assert_allclose(earned(at_random, True), earned(at_random, False) - idle, atol=1e-5)


def test_the_users_function_replaces_the_terms():
    np.testing.assert_array_equal(rewards(function="city_data:reward_exports"), [1, -5])


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "can't import"), ("PHASE_1", "not a function"), ("reward_one_number", "shaped")],
)
def test_a_faulty_function_is_named(name, message):
    with pytest.raises(DatasetError, match=message):
        rewards(function=f"city_data:{name}")
