"""Which policy a run keeps, and what choosing it may cost."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import choosing_envs
from rl_platform import UserError, evaluate, load_policy, resume
from rl_platform.config import presets
from rl_platform.core.progress import Progress
from rl_platform.experience import episodes
from rl_platform.policies.heads import Categorical
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.training.pacing import Pacing
from rl_platform.workers import validator
from rl_platform.workers.validator import Candidate, Limit, Validator
from tiny_runs import factory_for, tiny, train

STEPS = 40_000
LONG_EPISODES = {
    "env.max_steps": 100,
    "collect": {"envs": 16, "fragment": 125},
    "algorithm.batch": 2000,
    "algorithm.epochs": 1,
    "evaluation.validation_episodes": 100,
}


def choosing(env, algorithm="ppo", changes=None, **args):
    return tiny(env, algorithm, {"env.id": f"choosing_envs:{env}", **(changes or {})}, **args)


@pytest.fixture
def validations(monkeypatch):
    results, validate = [], Validator.validate

    def watched(*arguments):
        results.append(validate(*arguments))
        return results[-1]

    monkeypatch.setattr(Validator, "validate", watched)
    return results


def test_validation_takes_under_a_fifth_of_the_steps_and_reports_its_time(validations, tmp_path):
    train(tiny("Constant", "ppo", LONG_EPISODES), tmp_path, STEPS)
    assert len(validations) >= 3
    assert sum(result.steps for result in validations) < STEPS / 5
    reported = pd.read_csv(tmp_path / "progress.csv")["time_validation_s"].iloc[-1]
    assert reported == pytest.approx(sum(result.seconds for result in validations))


def test_a_share_of_one_lifts_the_limit(validations, tmp_path):
    changes = LONG_EPISODES | {"evaluation.validation_share": 1}
    train(tiny("Constant", "ppo", changes), tmp_path, 4000)
    assert [len(result.candidate.returns) for result in validations] == [100]


@pytest.mark.parametrize("episode_s", [0.01, 0.3, 3, 15])
def test_validation_keeps_its_share_of_the_clock_on_a_slow_simulator(episode_s, monkeypatch):
    clock, step = [0.0], choosing_envs.Sign.step

    def slow_step(env, action):
        clock[0] += episode_s
        return step(env, action)

    monkeypatch.setattr(choosing_envs.Sign, "step", slow_step)
    monkeypatch.setattr(validator, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    factory = factory_for(choosing("Sign", changes={"evaluation.validation_episodes": 100}))
    pacing = Pacing(presets.with_new_budget(factory.settings, 4, None))
    judge, networks = factory.validator(), factory.learner().networks()
    best = Candidate(networks)
    for count in itertools.count(1):
        clock[0] += episode_s
        progress, is_last = Progress(count, count, clock[0]), clock[0] >= 240
        if is_last or pacing.is_due(progress):
            result = judge.validate(networks, [False, True], best, pacing.begin(progress, is_last))
            pacing.count(result)
            best = result.candidate
        if is_last:
            break
    assert 0 < pacing.spent.seconds <= 0.2 * 240


def test_candidates_are_compared_on_the_same_episodes_after_a_short_validation():
    factory = factory_for(choosing("Sign", changes={"evaluation.validation_episodes": 40}, luck=50))
    judge, networks = factory.validator(), factory.learner().networks()
    short = judge.validate(networks, [False], None, Limit(steps=4)).candidate
    assert len(short.returns) == 4
    result = judge.validate(networks, [False], short, Limit())
    assert len(result.candidate.returns) == 40
    assert result.candidate.returns == result.incumbent.returns
    assert result.is_new_best


@pytest.mark.parametrize(("algorithm", "box"), [("ppo", False), ("ppo", True), ("sac", True)])
def test_a_policy_samples_where_only_chance_gets_out(algorithm, box, tmp_path):
    changes = {"algorithm.learning_rate": 1e-4}
    run = train(choosing("Lock", algorithm, changes, continuous=box), tmp_path, 200)
    assert run.evaluation["return_mean"] > -8
    policy, seen = load_policy(run), np.zeros((50, 1), np.float32)
    policy.seed(0)
    first = policy.act(seen)
    policy.seed(0)
    assert len(np.unique(first)) > 1
    np.testing.assert_equal(policy.act(seen), first)


def test_a_start_that_samples_is_validated_as_it_samples(validations, tmp_path):
    first = train(choosing("Lock", changes={"algorithm.learning_rate": 1e-4}), tmp_path / "a")
    train(choosing("Lock", changes={"init_from": str(first.path)}), tmp_path / "b")
    assert validations[-1].incumbent.sampled
    assert validations[-1].incumbent.score.mean > -8


def test_a_warm_start_stays_the_policy_until_another_is_validated(tmp_path):
    def interrupt(run, metrics):
        if metrics["timesteps_total"] > 128:
            raise KeyboardInterrupt

    first = train(choosing("Sign"), tmp_path / "a")
    changes = {"init_from": str(first.path), "output.checkpoint_every_s": 1e-6}
    with pytest.raises(KeyboardInterrupt):
        train(choosing("Sign", changes=changes), tmp_path / "b", 1000, callbacks=[interrupt])
    assert SavedPolicy.load(tmp_path / "b" / "latest.safetensors").steps > 0
    assert SavedPolicy.load(tmp_path / "b").steps == 0


def without_returns(run):
    """As earlier releases saved a policy."""
    policy = SavedPolicy.load(run.path)
    policy._replace(returns=()).save(run.path / "policy.safetensors")
    return policy


def test_an_earlier_releases_run_that_reached_its_target_trains_no_further(tmp_path):
    without_returns(run := train(choosing("Sign"), tmp_path))
    directory = RunDirectory(tmp_path)
    steps, goal = directory.record()["steps"], {"stop.steps": 1000, "stop.target": -5}
    directory.save_settings(presets.changed(directory.settings(), goal))
    resume(run)
    assert (directory.record()["steps"], directory.record()["ending"]) == (steps, "target")


def test_an_earlier_releases_policy_is_kept_if_no_candidate_is_eligible(monkeypatch, tmp_path):
    before = without_returns(run := train(choosing("Sign"), tmp_path))
    monkeypatch.setattr(Validator, "_is_within_cost_limit", lambda *_: False)
    resume(run, steps=400)
    assert SavedPolicy.load(tmp_path).steps == before.steps


def test_greedy_actions_can_be_demanded(tmp_path):
    run = train(choosing("Lock", changes={"evaluation.greedy": True}), tmp_path, 200)
    assert evaluate(run)["return_mean"] == -30


def test_draws_follow_the_probabilities_and_the_mask():
    head, chances = Categorical((3,)), torch.tensor([0.2, 0.6, 0.2])
    logits = head(chances.log().expand(20_000, 3), torch.tensor([True, True, False]))
    noise = torch.randn(logits.shape, generator=torch.Generator().manual_seed(0))
    counts = head.draw(logits, noise).flatten().bincount(minlength=3)
    assert (counts / 20_000).tolist() == pytest.approx([0.25, 0.75, 0], abs=0.01)
    assert counts[2] == 0


def test_a_custom_network_that_training_spoils_is_kept_as_it_started(tmp_path, capsys):
    changes = {"network.custom": "choosing_envs:knows_the_sign", "env.evaluation_args.pay": 1}
    changes |= {"algorithm.learning_rate": 0.3, "algorithm.final_rate_share": 1}
    run = train(choosing("Sign", changes=changes, pay=-1), tmp_path, 600)
    assert run.evaluation["return_mean"] == 1
    assert SavedPolicy.load(run.path).steps == 0
    assert "the one it started with" in capsys.readouterr().out


def validate_with_no_time_limit(monkeypatch, reward):
    """A greedy policy never opens the lock."""
    step = choosing_envs.Lock.step

    def with_no_limit(env, action):
        observation, _, opened, _, info = step(env, action)
        env.tried = list(set(env.tried))
        return observation, reward, opened, False, info

    monkeypatch.setattr(choosing_envs.Lock, "step", with_no_limit)
    factory = factory_for(choosing("Lock"))
    networks, limit = factory.learner().networks(), Limit(endless_from=50)
    return factory.validator().validate(networks, [False, True], Candidate(networks), limit)


def test_a_policy_that_is_stuck_for_ever_loses_to_one_whose_episodes_end(monkeypatch):
    result = validate_with_no_time_limit(monkeypatch, reward=0.0)
    assert not result.incumbent.is_eligible
    assert result.candidate.sampled
    assert result.is_new_best


def test_a_policy_that_earns_for_ever_needs_a_time_limit(monkeypatch):
    monkeypatch.setattr(episodes, "LONGEST_EPISODE", 200)
    with pytest.raises(UserError, match=r"env\.max_steps"):
        validate_with_no_time_limit(monkeypatch, reward=1.0)


def test_the_first_round_is_sized_by_the_last_validations_cost():
    changes = {"evaluation.validation_episodes": 100, "evaluation.validation_share": 0.125}
    pacing = Pacing(presets.resolve("ppo-cartpole", changes, steps=1_600_000))
    sizes = []
    for full_cost in (None, 50_000, 5_000_000):
        if full_cost:
            pacing.count(SimpleNamespace(steps=full_cost // 10, seconds=1, full_cost=10))
        limit = pacing.begin(Progress(800_000), is_last=False)
        sizes.append(limit.fewest_episodes)
    assert (limit.steps, sizes) == (40_000, [3, 20, 3])
