"""A simulator that calls `choose` is trained as it stands, and takes the policy back."""

import json

import numpy as np
import pytest

import rl_platform
import simulators
from rl_platform import UserError
from rl_platform.config import presets
from rl_platform.serving.openapi import describe
from rl_platform.serving.source import Source
from rl_platform.tasks.catalogue import open_task
from rl_platform.tasks.simulator import task as simulator_task
from rl_platform.training.resolution import prepare

CHEAPEST = "simulators:cheapest"
OFFERS = [{"worth": 0.1, "price": 0.5}, {"worth": 0.9, "price": 0.2, "name": "b"}]
CONTEXT = {"day": 1, "price": 1}


def settings_for(name="market", preset="improve", changes=None, **args):
    env = {"simulator": f"simulators:{name}", "args": args}
    return presets.resolve(preset, {"env": env, "actors": 0, **(changes or {})}, steps=1000)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    changes = {"env.simulator": "simulators:market", "env.baselines": [CHEAPEST]}
    changes |= {"evaluation": {"episodes": 30, "validation_episodes": 30}}
    changes |= {"algorithm.learning_rate": 1.0}
    out = tmp_path_factory.mktemp("market")
    return rl_platform.train("improve", changes, actors=0, steps=4000, out=out)


def test_it_beats_the_rule_and_scores_the_same_in_the_bare_simulator(run):
    def mean(choose):
        return np.mean([simulators.market(choose, seed) for seed in range(30)])

    rule = mean(lambda offers, context, **_: simulators.cheapest(offers, context))
    assert run.evaluation["baselines"][CHEAPEST]["return_mean"] == pytest.approx(rule)
    assert run.evaluation["return_mean"] == pytest.approx(mean(rl_platform.load_policy(run).choose))
    assert run.evaluation["winner"] == "learned"


def test_more_candidates_than_rows_give_the_same_choices(run, monkeypatch):
    monkeypatch.setattr(simulator_task, "MOST_ROWS", 3)
    figures = rl_platform.evaluate(run, {"env.args.most": 12}, episodes=5)
    for choose, score in [
        (rl_platform.load_policy(run).choose, figures),
        (lambda *given, **_: simulators.cheapest(*given), figures["baselines"][CHEAPEST]),
    ]:
        totals = [simulators.market(choose, seed, most=12) for seed in range(5)]
        assert score["return_mean"] == pytest.approx(np.mean(totals))


def test_choose_is_served(run):
    service = Source(str(run.path)).load()

    def post(**body):
        answer = service.plan("choose", json.dumps(body).encode())
        return answer.status, json.loads(answer.body)

    assert post(candidates=OFFERS, context=CONTEXT) == (
        200,
        {"index": 1, "version": service.version},
    )
    status, refusal = post(candidates=OFFERS, context={"price": 1})
    assert (status, "'day' is missing" in refusal["error"]) == (422, True)
    assert post(candidates=[], context=CONTEXT)[0] == 422
    assert "/choose" in describe(service)["paths"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("exception", r"after decision 2 \(now=2\): it raised ZeroDivisionError.*simulators.py"),
        ("hang", r"after decision 2 \(now=2\): it hangs"),
        ("missing", r"at decision 3 \(now=3\): candidates\[0\]: 'price' is missing"),
        ("nan", r"at decision 3 \(now=3\): candidates\[0\]: 'worth' is nan"),
        ("text", r"at decision 3 \(now=3\): candidates\[0\]: 'worth' is '3'"),
        ("empty", r"at decision 3 \(now=3\): candidates: give a list of one or more"),
        ("no total", "after decision 8: it returned None"),
    ],
)
def test_a_fault_is_named_with_its_seed_and_decision(fault, message):
    changes = {"faults.timeout_s": 1} if fault == "hang" else {}
    with pytest.raises(UserError, match=f"simulators:market, seed 0, {message}"):
        open_task(settings_for(changes=changes, fault=fault))


def test_a_faulty_rule_is_named_with_its_seed_and_decision():
    with pytest.raises(UserError, match=r"seed 0, at decision 1 .*past_the_end' returned"):
        open_task(settings_for(changes={"env.baselines": ["simulators:past_the_end"]}))


@pytest.mark.parametrize(
    ("name", "envs"), [("with_global_total", 1), ("with_global_random", 16), ("with_greenlets", 16)]
)
def test_episodes_that_share_state_are_played_one_at_a_time(name, envs):
    prepared = prepare(settings_for(name, "ppo"))
    policy = prepared.factory.policy()
    assert prepared.settings.collect.envs == envs
    expected = [getattr(simulators, name)(policy.choose, seed) for seed in range(4)]
    assert prepared.task.returns_of(policy, 4, 0) == pytest.approx(expected)
