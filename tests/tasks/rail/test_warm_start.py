"""`general`, and training that starts from a router."""

import json

import numpy as np
import platformdirs
import pytest

import rl_platform
from rail_env import Railways, load_scenario
from rail_env.generator import generate_scenario
from rail_env.railways import FEATURE_SETS
from rl_platform.config import presets
from rl_platform.policies.weights import load_weights
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.tasks.catalogue import open_task
from rl_platform.tasks.rail.episodes import decisions, monthly_results
from rl_platform.tasks.rail.routers import general, tuned
from rl_platform.tasks.rail.routers.registry import open_router
from rl_platform.tasks.rail.routers.trained import router_from_policy
from rl_platform.training.preparation import make_factory

FEW_MONTHS = {"evaluation": {"episodes": 10, "validation_episodes": 10}, "collect.envs": 16}


@pytest.fixture(autouse=True)
def _brief_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(tuned, "fit_weights", lambda _: np.array([*tuned._FIRST_GUESS.values()]))


def first_policy(preset, changes):
    settings = presets.resolve(preset, {"env.scenario": "harvest", "actors": 0} | changes)
    task = open_task(settings)
    policy = make_factory(settings, task).policy()
    weights, note = task.warm_start_weights(policy)
    if weights:
        load_weights(policy, weights)
    return policy, note


def test_general_was_trained_on_these_features():
    saved = json.loads(general.WEIGHTS_FILE.read_bytes())
    assert tuple(saved["features"]) == FEATURE_SETS[general.FEATURE_SET]


@pytest.mark.parametrize(
    "scenario",
    [load_scenario("harvest"), load_scenario("single-track"), generate_scenario("corridor", 3)],
    ids=lambda scenario: scenario.name,
)
def test_general_beats_the_best_rule_that_needs_no_fit(scenario):
    ours, rival = (
        monthly_results(scenario, open_router(name, scenario), 24, 0)["value_t"].mean()
        for name in ("general", "lp-guided")
    )
    assert ours > rival


@pytest.mark.parametrize("preset", ["es-rail", "apex-rail", "ppo-rail"])
@pytest.mark.parametrize("name", ["tuned", "general"])
def test_a_warm_start_chooses_as_its_router_does(preset, name):
    scenario = load_scenario("harvest")
    policy, note = first_policy(preset, {"env.warm_start": name})
    assert note == f"Starting from the router '{name}'."
    learned, rule = router_from_policy(policy), open_router(name, scenario)
    railways = Railways(scenario, 4, feature_set=2)
    agreed = []
    for _ in decisions(railways, learned, np.arange(4)):
        agreed += list((rule.choose(railways) == learned.choose(railways))[~railways.done])
    assert np.mean(agreed) > 0.99


def test_a_network_that_cannot_hold_a_router_says_so():
    assert "starts from random weights" in first_policy("es-rail", {"network.kind": "mlp"})[1]


def test_es_goes_on_from_an_apex_run_of_the_first_feature_set(tmp_path):
    small = FEW_MONTHS | {"env.scenario": "five-lines"}
    old = {"env.features": 1, "env.warm_start": "tuned", "algorithm.warm_up": 100}
    apex = rl_platform.train("apex-rail", small | old, actors=0, steps=2000, out=tmp_path / "apex")
    changes = small | {"init_from": str(apex.path)}
    es = rl_platform.train("es-rail", changes, actors=0, steps=2000, out=tmp_path / "es")
    before, after = (SavedPolicy.load(run.path) for run in (apex, es))
    assert after.spec.spaces == before.spec.spaces
    assert after.validation.mean >= before.validation.mean
