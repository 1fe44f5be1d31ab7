"""YAML and JSON as people save them."""

import json
import re
import unicodedata

import pytest

from rail_env import ScenarioError, load_scenario

CLEAN = """\
name: line
terminals:
  - {name: Três Rios, kind: mine, rate_t_per_h: 100}
  - {name: No, kind: port, rate_t_per_h: 50}
links:
  - {from: Três Rios, to: No, loaded_h: 5, empty_h: 2}
flows:
  - {mine: Três Rios, port: No, demand_t: 1000}
fleet:
  - capacity_t: 100
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", name="line.yaml"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_scenario(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("kind: mine", "kind: Mine"),
        ("name: line", "name:\N{NO-BREAK SPACE}line"),
        ("name: Três Rios", "name: ' Três\N{NO-BREAK SPACE} Rios '"),
        ("name: Três", unicodedata.normalize("NFD", "name: Três")),
        ("demand_t: 1000", "demand_t: 1e3"),
        ("demand_t: 1000", "demand_t: '1000'"),
        ("demand_t: 1000", "demand_t: 01000"),
        ("fleet:", "maintenance:\nfleet:"),
        ("- capacity_t: 100", "- <<: &wagon {capacity_t: 100}"),
    ],
)
def test_another_spelling_means_the_same(load, clean, typed):
    assert load(CLEAN.replace(clean, typed)) == load(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows_mean_the_same(load, encoding):
    scenario = load(CLEAN)
    as_json = json.dumps(scenario.model_dump(by_alias=True), indent=2, ensure_ascii=False)
    for text, name in [(CLEAN, "LINE.YML"), (as_json, "line.json")]:
        assert load(text.replace("\n", "\r\n"), encoding, name) == scenario


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("loaded_h: 5", "loaded_h: 5,5", "links, row 1: a comma cut a number short"),
        ("demand_t: 1000", "demand_t: 1,000", "flows, row 1: a comma cut a number short"),
        ("capacity_t: 100", "capacity_t: 1:40", "should be a plain number"),
        ("  - capacity_t", "\t- capacity_t", r"line 10 ('\t- capacity_t: 100')"),
        ("fleet:", "flows: []\nfleet:", "line 9: the key 'flows' is given twice"),
        ("name: line", "name: !!python/name:os.getcwd", "could not determine a constructor"),
        ("name: line", "name: !!int line", "doesn't fit its '!!' tag"),
        ("name: line", "name: &loop [*loop]", "line 1: over the limit"),
        ("name: line", "name: " + "[" * 20 + "]" * 20, "line 1: over the limit"),
    ],
)
def test_wrong_yaml_is_named(load, clean, typed, message):
    with pytest.raises(ScenarioError, match=re.escape(message)):
        load(CLEAN.replace(clean, typed))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n// note\n"name": "a"}', "line 2 ('// note')"),
        ('{"name": "a", "name": "b"}', "the key 'name' is given twice"),
        ("[" * 200_000, "nested too deeply"),
    ],
    ids=["comment", "repeat", "nesting"],
)
def test_wrong_json_is_named(load, text, message):
    with pytest.raises(ScenarioError, match=re.escape(message)):
        load(text, name="line.json")
