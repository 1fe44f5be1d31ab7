"""Notices damage to a run's YAML files, which still load when they are cut at the end of a line."""

# ruff: noqa: C408 - the tables read better with keywords

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import to_json

from rlp_common.errors import FormatError
from rlp_common.strict_yaml import load_yaml
from rlp_common.text import decode

LAST_SETTING = "init_from"  # every release has written it, at the end of settings.yaml

# Older records hold only the hash of the loaded scenario. These are each table's fields in the
# order hashed, with the defaults that the file leaves out. One with ... is hashed only if given.
_TABLES: dict[str, dict[str, Any]] = {
    "scenario": dict(
        format_version=..., name=..., horizon_days=30.0, start=..., warm_up_days=..., terminals=...,
        junctions=[], links=..., flows=..., demand=..., fleet=..., orders=..., maintenance=[],
        disturbances={}, state=None,
    ),
    "terminals": dict(name=..., kind=..., rate_t_per_h=..., slots=1, release_h=0.0, stocks=[]),
    "stocks": dict(
        product=None, initial_t=..., capacity_t=..., refill_t_per_h=0.0, drain_t_per_h=0.0
    ),
    "flows": dict(mine=..., port=..., demand_t=None, product=None, priority=1.0),
    "demand": dict(flow=..., tonnes=..., due_h=..., from_h=0.0, late_share=0.0, name=None),
    "fleet": dict(capacity_t=..., count=1, start=None, available_h=0.0),
    "maintenance": dict(terminal=None),
    "disturbances": dict(
        transit_spread=0.0, service_spread=0.0, demand_spread=0.0, outage_every_h=None,
        outage_h=None,
    ),
}  # fmt: skip
_ALIASES = {"from": "origin", "to": "destination"}


def content_hash(path: Path) -> str:
    """The SHA-256 of a YAML file's values, whatever its comments and line endings."""
    values = load_yaml(decode(path.read_bytes()), typed=False, aliases=False)
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def is_unchanged(path: Path, record: Mapping[str, Any]) -> bool:
    """Whether a run's copy of an input file still has the hash in its record."""
    try:
        found = content_hash(path)  # which also refuses YAML that is too large to load
        if "kept_sha256" in record:
            return found == record["kept_sha256"].get(path.name)
        scenario = _with_defaults("scenario", yaml.safe_load(decode(path.read_bytes())))
    except (FormatError, yaml.YAMLError, ValueError):
        return False
    return hashlib.sha256(to_json(scenario)).hexdigest() == record["inputs"].get("scenario")


def _with_defaults(table: str, given: Any) -> Any:
    if isinstance(given, list):
        return [_with_defaults(table, row) for row in given]
    if not isinstance(given, dict):
        return given
    row: dict[Any, Any] = {_ALIASES.get(key, key): given[key] for key in given}
    row = _TABLES.get(table, {}) | row
    return {key: _with_defaults(key, value) for key, value in row.items() if value is not ...}
