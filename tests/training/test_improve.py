"""`improve` imitates a rule and then beats it, on problems whose best actions are known."""

import re
from contextlib import closing

import numpy as np
import pytest

import rl_platform
from rl_platform import UserError
from rl_platform.algorithms.horizon import SPAN_ENDS, Horizon
from rl_platform.config import presets
from rl_platform.core.progress import Progress
from rl_platform.policies.weights import WeightVector
from rl_platform.runs.policy_file import SavedPolicy
from rl_platform.schedules.base import Context
from rl_platform.training.resolution import prepare, resolve
from rl_platform.workers.host import LocalHost

NUMBERS = [{"number": number, "noise": np.float32([0.5])} for number in range(3)]


def changes_for(env, rules=(), changes=None, **args):
    baselines = [f"ruled_envs:{rule}" for rule in rules]
    return {
        "env": {"id": f"ruled_envs:{env}", "args": args, "baselines": baselines},
        "actors": 0,
        "collect": {"envs": 16, "fragment": 8},
        "algorithm": {"batch": 32},
        "network.hidden": [16],
        "evaluation": {"episodes": 20, "validation_episodes": 20},
        **(changes or {}),
    }


def settings_for(*arguments, steps=5000, **args):
    return presets.resolve("improve", changes_for(*arguments, **args), steps=steps)


def first_and_last_policy(settings):
    prepared = prepare(settings)
    factory, settings, progress = prepared.factory, prepared.settings, Progress()
    context = Context(LocalHost(), factory, settings.faults, 1, 0, print)
    with closing(prepared.schedule_class(settings.schedule, context)) as schedule:
        if prepared.start.networks:
            schedule.load_networks(prepared.start.networks)
        first = SavedPolicy(factory.spec, schedule.networks(), 0).build()
        while progress.share_of(settings.stop) < 1:
            progress = progress.plus(sum(each.steps for each in schedule.advance(progress)), 0, 0)
        return first, SavedPolicy(factory.spec, schedule.networks(), 0).build()


def numbers_given(policy):
    """`[number, part]`, counted from 0."""
    observation = np.zeros((3, 1, 4), np.float32)
    for row, seen in zip(observation, NUMBERS, strict=True):
        policy.spaces.encode_observation(0, seen, row[0])
    return policy.joint_action(observation)[:, 0]


@pytest.mark.parametrize(
    ("env", "rule", "steps"),
    [
        ("Guess", "timid", 6000),
        ("GuessTwice", "timid_twice", 9000),
        ("Aim", "timid", 6000),
        ("GuessAndAim", "timid_both", 12_000),
    ],
)
def test_rollouts_mend_the_one_mistake_of_a_rule(env, rule, steps):
    changes = {"algorithm.learning_rate": 0.02}
    first, last = first_and_last_policy(settings_for(env, [rule], changes, steps=steps))
    assert np.abs(numbers_given(first).T - [0, 1, 1]).max() < 0.1
    assert np.abs(numbers_given(last).T - [0, 1, 2]).max() < 0.3


def test_with_no_rule_it_starts_from_nothing_and_keeps_to_the_mask():
    settings = settings_for("Guess", [], {"algorithm.learning_rate": 0.02}, masked=True)
    _, last = first_and_last_policy(settings)
    masks = [np.arange(3) != (number + 1) % 3 for number in range(3)]
    assert list(map(last.act, NUMBERS, masks)) == [0, 1, 2]


def test_evolution_mends_it_where_the_environment_cannot_be_copied():
    changes = {"algorithm.learning_rate": 1.0}
    settings = settings_for("Guess", ["timid"], changes, steps=8000, locked=True)
    first, last = first_and_last_policy(settings)
    assert numbers_given(first).ravel().tolist() == [0, 1, 1]
    assert numbers_given(last).ravel().tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("env", "args", "reason"),
    [
        ("Delayed", {"luck": "own"}, "paired rollouts"),
        ("Delayed", {"luck": "attribute"}, "paired rollouts"),
        ("Delayed", {"luck": "global"}, "paired rollouts"),
        ("Guess", {"locked": True}, "evolution strategies, as copying it.*TypeError"),
        ("Entangled", {}, "evolution strategies, as a copy doesn't behave"),
        ("Forgetful", {}, "evolution strategies, as a copy doesn't behave"),
    ],
)
def test_only_independent_copies_are_used(env, args, reason):
    settings, _, note = resolve(settings_for(env, **args))
    assert re.search(reason, note)
    assert settings.schedule.name == settings.algorithm.method
    if "evolution" in reason:
        with pytest.raises(UserError, match="rollouts need copies"):
            resolve(settings_for(env, [], {"algorithm.method": "rollouts"}, **args))


def test_a_large_environment_is_not_copied():
    assert "as it is slow to copy" in resolve(settings_for("Delayed", delay=60_000))[2]


@pytest.mark.parametrize("luck", ["own", "attribute", "global"])
def test_a_hidden_delayed_reward_is_measured_exactly(luck):
    """The observations always meet, and investing draws one more random number."""
    factory = prepare(settings_for("Delayed", [], {"collect.envs": 4}, luck=luck)).factory
    worker, weights = factory.rollout_worker(0, False, 0, 0), WeightVector(factory.policy()).read()
    worker.collect(weights, 64, 45)
    assert not worker.trusts_meetings
    trials = worker.collect(weights, 64, 80).trials
    assert trials
    for trial in trials:
        investing = np.diff(trial.candidates[:, 0])
        assert trial.gains[1] * investing == pytest.approx([-1, 0, 3, 0, 0, 0, 0], abs=1e-4)


def test_the_horizon_ends_one_span_after_the_last_that_matters():
    rng, horizon = np.random.default_rng(0), Horizon(None)
    assert horizon.steps == SPAN_ENDS[-1]
    effects, gains = rng.normal(size=(2000, 2, 3)), rng.normal(size=(2000, 2, len(SPAN_ENDS)))
    gains[..., 2] += 0.2 * effects[..., 1]
    horizon.observe(effects, gains)
    assert horizon.steps == SPAN_ENDS[3]


def test_a_run_starts_from_the_best_rule_and_resumes(tmp_path, capsys):
    changes = changes_for("Guess", ["timid", "right"])
    figures = rl_platform.train("improve", changes, steps=1000, out=tmp_path).evaluation
    assert "imitation of the rule 'ruled_envs:right', which makes 100.0%" in capsys.readouterr().out
    assert (figures["baselines"]["ruled_envs:right"]["gain"], figures["winner"]) == (0, None)
    assert figures["baselines"]["ruled_envs:timid"]["gain"] > 2
    rl_platform.resume(tmp_path, steps=2000)
    assert "Restored the checkpoint" in capsys.readouterr().out
    assert list(map(rl_platform.load_policy(tmp_path).act, NUMBERS)) == [0, 1, 2]


def test_slow_trials_are_learned_from_before_a_whole_batch_is_in(tmp_path):
    changes = changes_for("Guess", changes={"algorithm": {"batch": 10**6}})
    rl_platform.train("improve", changes, steps=5000, out=tmp_path)
    assert rl_platform.load_results(tmp_path).curves["updates_total"].iloc[-1] > 20
