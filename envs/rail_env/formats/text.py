"""YAML and JSON."""

import json
from collections import Counter
from typing import Any

import yaml

from rail_env import limits
from rail_env.errors import ScenarioError
from rail_env.schema import Tables
from rlp_common.errors import FormatError
from rlp_common.strict_yaml import load_yaml, syntax_error
from rlp_common.text import decode


def plain_data(scenario: Tables) -> dict[str, Any]:
    data = scenario.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return {"format_version": scenario.format_version} | data


def read_yaml(content: bytes) -> Any:
    """Parse YAML, leaving values as text for the tables' own types to convert."""
    try:
        return load_yaml(
            decode_text(content),
            typed=False,
            aliases=True,
            most_values=limits.VALUES,
            most_levels=limits.NESTING,
        )
    except FormatError as error:
        raise ScenarioError(str(error)) from error


def write_yaml(data: dict[str, Any]) -> bytes:
    """YAML with each table row on one line."""
    return yaml.safe_dump(
        data, sort_keys=False, allow_unicode=True, default_flow_style=None, width=200
    ).encode()


def read_json(content: bytes) -> Any:
    text = decode_text(content)
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_int=str)
    except json.JSONDecodeError as error:
        raise ScenarioError(str(syntax_error(text, error.lineno, error.msg))) from error
    except RecursionError as error:
        raise ScenarioError("is nested too deeply to be a scenario.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ScenarioError(f"the key {key!r:.60} is given twice in one object. Keep one.")
    return dict(pairs)


def write_json(data: dict[str, Any]) -> bytes:
    return (json.dumps(data, indent=2, ensure_ascii=False) + "\n").encode()


def decode_text(content: bytes) -> str:
    return decode(content).replace("\N{NO-BREAK SPACE}", " ")  # as in text pasted from a mail
