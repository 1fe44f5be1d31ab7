"""Validation takes a bounded share of a run, counted in steps so that it repeats."""

import pandas as pd
import pytest

from rl_platform.workers.validator import Validator
from tiny_runs import tiny, train

STEPS = 40_000
LONG_EPISODES = {
    "env.max_steps": 100,
    "collect": {"envs": 16, "fragment": 125},
    "algorithm.batch": 2000,
    "algorithm.epochs": 1,
    "evaluation.validation_episodes": 100,
}


@pytest.fixture
def validations(monkeypatch):
    results, validate = [], Validator.validate

    def watched(*arguments):
        results.append(validate(*arguments))
        return results[-1]

    monkeypatch.setattr(Validator, "validate", watched)
    return results


def test_it_takes_under_a_fifth_of_the_steps_and_reports_its_time(validations, tmp_path):
    train(tiny("Constant", "ppo", LONG_EPISODES), tmp_path, STEPS)
    assert len(validations) >= 3
    assert sum(result.steps for result in validations) < STEPS / 5
    reported = pd.read_csv(tmp_path / "progress.csv")["time_validation_s"].iloc[-1]
    assert reported == pytest.approx(sum(result.seconds for result in validations))


def test_a_share_of_one_lifts_the_limit(validations, tmp_path):
    changes = LONG_EPISODES | {"evaluation.validation_share": 1}
    train(tiny("Constant", "ppo", changes), tmp_path, 4000)
    assert [result.played for result in validations] == [100]
