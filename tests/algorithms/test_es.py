"""Evolution strategies: the update, the populations, and whole runs in one process."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

import rl_platform
from rl_platform import UserError
from rl_platform.algorithms.compiled.population import CompiledPopulation
from rl_platform.algorithms.es import ES, shaped_differences
from rl_platform.algorithms.population import TorchPopulation
from rl_platform.config import presets
from rl_platform.config.learning import ESSettings, NetworkSettings
from rl_platform.core.progress import Progress
from rl_platform.core.spaces import Spaces
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.schedules.base import Context
from rl_platform.schedules.evolution import Evolution
from rl_platform.workers import evolution_worker
from rl_platform.workers.host import LocalHost
from tiny_runs import factory_for, tiny, train

ES_RUN = {"algorithm": {"name": "es", "pairs": 8}}


def search(**network):
    torch.manual_seed(0)
    spec = PolicySpec(
        spaces=Spaces((spaces.Box(-9, 9, (5, 3)),), (spaces.Discrete(5),), has_masks=True),
        network=NetworkSettings(hidden=[4], **network),
        head="categorical",
        normalise=True,
    )
    policy = Policy(spec).requires_grad_(False)
    policy.features.normaliser.mean.normal_()
    policy.features.normaliser.deviation.uniform_(0.05, 2)
    return ES(policy, ESSettings(noise=1), np.random.default_rng(0))


def schedule(changes=None):
    factory = factory_for(
        tiny("CartPole-v1", "ppo", ES_RUN | {"env.normalise": True} | (changes or {}))
    )
    settings = factory.settings
    return Evolution(settings.schedule, Context(LocalHost(), factory, settings.faults, 1, 0, print))


def after(evolution, generations):
    while evolution.algorithm.updates < generations:
        evolution.advance(Progress())
    return evolution.networks()


def test_differences_lose_their_unit_and_their_outliers():
    returns = np.array([[1e3, 0]] + [[5.0, 5.0]] * 9)
    assert shaped_differences(returns).tolist() == [3] + [0] * 9
    assert shaped_differences(np.array([[3e6, 0], [0, 1e6]])).tolist() == [1.5, -0.5]
    assert not shaped_differences(np.ones((4, 2))).any()


def test_a_pair_is_opposite_and_shares_an_episode_however_it_is_split():
    algorithm = search()
    weights, episodes = algorithm.members(3, range(6))
    np.testing.assert_allclose(weights[::2] + weights[1::2] - 2 * algorithm.centre, 0, atol=1e-6)
    assert (episodes[::2] == episodes[1::2]).all()
    assert len(set(episodes)) == 3
    np.testing.assert_equal(algorithm.members(3, range(1, 4)), (weights[1:4], episodes[1:4]))


def test_the_search_finds_the_top_of_a_bowl():
    algorithm = search(kind="scorer", scorer="skip")
    top = np.linspace(-1, 1, len(algorithm.centre))
    for generation in range(150):
        weights, _ = algorithm.members(generation, range(64))
        algorithm.anneal(generation / 150)
        algorithm.update(-np.square(weights - top).sum(axis=1).reshape(-1, 2))
    found = torch.nn.utils.parameters_to_vector(algorithm.policy.network.parameters())
    np.testing.assert_allclose(found, top, atol=0.1)


@pytest.mark.parametrize(
    ("population", "network"),
    [
        (CompiledPopulation, {"kind": "scorer", "scorer": "skip"}),
        (TorchPopulation, {"kind": "scorer"}),
        (TorchPopulation, {"kind": "mlp"}),
    ],
)
def test_each_member_acts_as_a_policy_with_its_weights_would(population, network):
    algorithm, draw = search(**network), np.random.default_rng(0)
    weights, _ = algorithm.members(0, range(100))
    observation = draw.standard_normal((100, 1, 5, 3), np.float32)
    mask = draw.permuted(np.tile(np.arange(5) < 3, (100, 1, 1)), axis=-1)
    members = population(algorithm.policy)
    members.load(weights)
    actions = members.act(observation, mask, np.ones(100, bool))
    for own, seen, allowed, action in zip(weights, observation, mask, actions, strict=True):
        algorithm.centre[:] = own
        assert algorithm.policy.joint_action(seen[None], allowed[None]) == action


def test_neither_actors_nor_batches_nor_slices_change_a_run(monkeypatch):
    expected = after(schedule(), 3)
    assert expected["policy.features.normaliser.count"] > 0
    monkeypatch.setattr(evolution_worker, "SLICE_S", 0)
    split = schedule({"actors": 3, "collect.envs": 7})
    np.testing.assert_equal(after(split, 3), expected)


def test_a_restored_search_goes_on_exactly():
    first, second = schedule(), schedule()
    after(first, 2)
    second.load_state_dict(first.state_dict())
    np.testing.assert_equal(after(second, 4), after(first, 4))


def test_it_learns_to_balance_a_pole(tmp_path):
    changes = tiny("CartPole-v1", "ppo", ES_RUN | {"collect.envs": 16, "env.max_steps": 100})
    assert train(changes, tmp_path, steps=20_000).evaluation["return_mean"] > 90


@pytest.mark.parametrize("env", ["Pendulum-v1", "Team"])
def test_it_trains_continuous_actions_and_teams(env, tmp_path):
    changes = tiny(env, "ppo", ES_RUN | {"env.max_steps": 5})
    first = factory_for(changes).evolution_strategy().policy.state_dict()["network.0.weight"]
    last = SavedPolicy.load(train(changes, tmp_path, steps=100).path / "latest.safetensors")
    assert not np.allclose(last.networks["policy.network.0.weight"], first)


def test_it_takes_over_a_dueling_network_with_its_choices(tmp_path):
    dqn = train(tiny("CartPole-v1", "dqn", {"network.hidden": [7, 5]}), tmp_path / "dqn")
    barely = {"algorithm.learning_rate": 1e-12, "init_from": str(dqn.path)}
    es = train(tiny("CartPole-v1", "ppo", ES_RUN | barely), tmp_path / "es")
    observations = np.random.default_rng(0).normal(0, 3, (200, 4))
    before, now = (rl_platform.load_policy(run.path).act(observations) for run in (dqn, es))
    assert (before == now).all()


def test_naming_the_algorithm_picks_the_schedule():
    es = presets.resolve("apex-rail", {"algorithm.name": "es"})
    assert es.schedule.name == "evolution"
    assert presets.changed(es, {"algorithm.name": "ppo"}).schedule.name == "sync"
    with pytest.raises(UserError, match=r"Leave schedule\.name out"):
        presets.resolve("es-rail", {"schedule.name": "apex"})
