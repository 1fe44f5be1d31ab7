"""A cached result is the one that playing gives, whatever has changed or been damaged since."""

import numpy as np
import platformdirs
import pytest

import rl_platform
from rail_env import load_scenario
from rail_scenarios import flow, shuttle
from rl_platform.tasks.rail import cache, comparison, task
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.routers import registry, tuned


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    return tmp_path / "cache" / "rail"


def number(value, key="key"):
    return cache.cached(lambda: {"value": np.array(value)}, key)["value"]


def test_each_input_has_its_own_results():
    lines, rule = load_scenario("five-lines"), "random"
    cases = [(lines, 3, 0, False), (lines, 4, 0, False), (lines, 3, 1, False), (lines, 3, 0, True)]
    cases += [(lines.model_copy(update={"horizon_days": 9}), 3, 0, False)]
    for scenario, *months in cases * 2:
        played = monthly_results(scenario, registry.RULES[rule](scenario), *months)
        kept = registry.rule_results(rule, scenario, *months)
        np.testing.assert_equal(list(kept.items()), list(played.items()))


def test_a_what_if_that_borrows_its_warm_up_is_another_scenario():
    original, changed = (shuttle(warm_up_days=1, flows=[flow(priority=each)]) for each in (1, 2))
    assert changed.as_variant_of(original).content() != changed.content()


def test_changed_code_computes_again(tmp_path, monkeypatch):
    (source := tmp_path / "kernel" / "events.py").parent.mkdir()
    results = []
    for value, text in enumerate(["speed = 1", "speed = 1", "speed = 2"]):
        source.write_text(text)
        monkeypatch.setattr(cache, "_CODE", cache.code_digest(tmp_path))
        results.append(number(value))
    assert results == [0, 0, 2]


def test_an_entry_that_is_cut_short_or_altered_anywhere_is_computed_again(folder):
    number(1)
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for at in range(0, len(whole), 7):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            entry.write_bytes(damaged)
            assert number(2) == 2


def test_it_works_without_a_folder(folder):
    folder.parent.write_text("a file in the way")
    assert [number(1), number(2)] == [1, 2]


def test_it_stops_growing(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_ENTRIES", 4)
    for key in range(10):
        number(key, key)
    assert 0 < len(list(folder.iterdir())) <= 4


def test_a_run_plays_each_policy_and_rule_on_the_final_months_once(tmp_path, monkeypatch):
    played = []

    def spy(scenario, router, episodes, seed, calm):
        played.extend([router] * (seed == 0))
        return monthly_results(scenario, router, episodes, seed, calm)

    for module in (comparison, registry, task):
        monkeypatch.setattr(module, "monthly_results", spy)
    monkeypatch.setattr(tuned, "fit_weights", lambda _: np.ones(11))
    changes = {
        "env.scenario": "five-lines",
        "evaluation": {"episodes": 2, "validation_episodes": 2},
    }
    for out, rules in (("first", len(registry.RULES)), ("second", 0)):
        played.clear()
        rl_platform.train("ppo-rail", changes, actors=0, steps=1, out=tmp_path / out)
        assert len(played) == rules + 2  # the first policy and the last
