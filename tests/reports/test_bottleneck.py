import pytest

from rl_platform.config import presets
from rl_platform.config.overrides import by_dotted_key
from rl_platform.reports.bottleneck import bottleneck


def rows(*stretches):
    """A row each second. A stretch is its length, and each activity's seconds in one of them."""
    totals, made = {"time_learning_s": 0.0}, []
    for length, rates in stretches:
        for _ in range(length):
            for activity, rate in {"total": 1, **rates}.items():
                totals[f"time_{activity}_s"] = totals.get(f"time_{activity}_s", 0) + rate
            made.append(dict(totals))
    return made


def settings(preset, actors):
    return by_dotted_key(presets.resolve(preset, {"actors": actors}).model_dump())


@pytest.mark.parametrize(
    ("preset", "actors", "rates", "verdict"),
    [
        ("ppo-cartpole", 0, {"environment": 0.2, "learning": 0.1}, "actors (20%): raise actors,"),
        ("ppo-cartpole", 4, {"inference": 1.2, "learning": 0.6}, "(60%): lower algorithm.epochs"),
        ("ppo-cartpole", 4, {"inference": 0.4, "learning": 0.2}, "(70%): raise collect.fragment"),
        ("ppo-cartpole", 0, {"learning": 0.3, "validation_wait": 0.5}, "validation (50%)"),
        ("apex-rail", 4, {"environment": 3.6, "learning": 0.7}, "actors (90%)"),
        ("apex-rail", 4, {"environment": 2, "learning": 0.9}, "algorithm.samples_per_insert"),
        ("apex-rail", 4, {"environment": 1.2, "learning": 0.3}, "transfer (70%): raise schedule.q"),
        ("es-rail", 2, {"environment": 0.6, "policy": 0.8, "learning": 0.1}, "actors (70%)"),
        ("merge-cartpole", 4, {"environment": 2, "learning": 1.6}, "actors (50%)"),
    ],
)
def test_the_part_that_takes_most_time_is_named_with_a_setting(preset, actors, rates, verdict):
    assert verdict in str(bottleneck(rows((10, rates)), settings(preset, actors)))


def test_only_the_last_half_minute_counts():
    history = rows((600, {"environment": 0.9}), (30, {"learning": 0.8}))
    assert bottleneck(history, settings("ppo-cartpole", 0))[:2] == ("learner", pytest.approx(0.8))


def test_the_workers_start_is_not_taken_for_transfer():
    history = rows((1, {"total": 20, "environment": 1.6}), (3, {"environment": 1.6}))
    verdicts = [bottleneck(history[:count], settings("ppo-cartpole", 2)) for count in (1, 4)]
    assert [each.part for each in verdicts] == ["actors", "actors"]


def test_rows_with_no_times_give_no_verdict():
    assert (
        bottleneck([{"time_total_s": 1}, {"time_total_s": 2}], settings("ppo-cartpole", 2)) is None
    )
