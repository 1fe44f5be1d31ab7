"""A program written against the release keeps working. Never edit the record to pass."""

from pathlib import Path

import pytest

import release_surface
from release_outputs import copy_samples, output_facts
from release_surface import broken_promises, key_facts, signature_facts

RECORD = Path(__file__).with_name("0.1.0")


def released(part):
    return set((RECORD / f"{part}.txt").read_text("utf-8").splitlines())


@pytest.mark.parametrize(
    ("part", "facts"),
    [
        ("python", release_surface.python_facts),
        ("commands", release_surface.command_facts),
        ("settings", release_surface.settings_facts),
        ("outputs", output_facts),
    ],
    ids=["python", "commands", "settings", "outputs"],
)
def test_nothing_released_is_gone_or_changed(part, facts, tmp_path, monkeypatch):
    monkeypatch.chdir(copy_samples(tmp_path))
    assert broken_promises(released(part), set(facts())) == []


@pytest.mark.parametrize(
    ("now", "is_kept"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a=0, b=1, d=3, c=2, **more: 0, True),
        (lambda a, b=1: 0, False),
        (lambda a, b=2, *, c=2: 0, False),
        (lambda a, d=3, b=1, *, c=2: 0, False),
        (lambda x, b=1, *, c=2: 0, False),
        (lambda a, b=1, *, c=2, d: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
    ],
)
def test_the_check_lets_a_signature_grow_but_not_change(now, is_kept):
    before = set(signature_facts("f", lambda a, b=1, *, c=2: 0))
    assert (broken_promises(before, set(signature_facts("f", now))) == []) is is_kept


@pytest.mark.parametrize(
    ("now", "is_kept"),
    [
        ({"flows": [{"t": 2.5, "new": 1}]}, True),
        ({"flows": [{"tonnes": 1}]}, False),
        ({"flows": [{"t": "1"}]}, False),
    ],
)
def test_the_check_lets_json_gain_keys_but_not_lose_them(now, is_kept):
    before = set(key_facts("out", {"flows": [{"t": 1}]}))
    assert (broken_promises(before, set(key_facts("out", now))) == []) is is_kept
