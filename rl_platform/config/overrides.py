"""Turn what users write, YAML and `key=value`, into checked settings."""

import copy
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rl_platform.core.errors import UserError, suggest
from rlp_common.errors import FormatError
from rlp_common.strict_yaml import load_yaml
from rlp_common.text import decode

MOST_BYTES = 200_000
FREE_FORM = {"args", "config", "neighbours"}  # under these, keys are the user's own

Model = TypeVar("Model", bound=BaseModel)


def parse_yaml(text: str, source: str) -> Any:
    """Parse YAML. Aliases are refused, since overriding one use would change the others too."""
    try:
        return load_yaml(text, typed=True, aliases=False)
    except FormatError as error:
        raise UserError(f"{source}: {error}") from error


def read_yaml_mapping(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: can't be read ({error.strerror}). Check the path.") from error
    if len(content) > MOST_BYTES:
        raise UserError(f"{path}: is over the limit of {MOST_BYTES:,} bytes for settings.")
    if not isinstance(data := parse_yaml(decode(content), str(path)), dict):
        raise UserError(f"{path}: holds no settings. Write lines such as 'preset: ppo-cartpole'.")
    return data


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    """`["a.b=1"]` as `{"a.b": 1}`."""
    parsed = {}
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals or not key.strip():
            raise UserError(f"'{override}' is not a setting. Write it as key=value.")
        parsed[key.strip()] = parse_yaml(value, source=override)
    return parsed


def with_values(
    data: Mapping[str, Any], values: Mapping[str, Any], dotted: bool = True
) -> dict[str, Any]:
    """A copy of nested data with values set by dotted key. Mappings merge with what is there."""
    result = copy.deepcopy(dict(data))
    for key, value in values.items():
        *parents, leaf = str(key).split(".") if dotted else [key]
        section = result
        for parent in parents:
            if section.get(parent) is None:
                section[parent] = {}
            section = section[parent]
            if not isinstance(section, dict):
                raise UserError(f"{key}: '{parent}' is a single value, with nothing under it.")
        if isinstance(value, Mapping):
            there = section.get(leaf)
            still_ours = dotted and FREE_FORM.isdisjoint([*parents, leaf])
            value = with_values(there if isinstance(there, dict) else {}, value, still_ours)
        section[leaf] = value
    return result


def by_dotted_key(data: Mapping[str, Any], under: str = "") -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in data.items():
        is_section = isinstance(value, dict)
        flat |= by_dotted_key(value, f"{under}{key}.") if is_section else {f"{under}{key}": value}
    return flat


def apply_overrides(data: Mapping[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    return with_values(data, parse_overrides(overrides))


def validated(model: type[Model], data: Any, source: str, under: str = "") -> Model:
    """Check data against a model. `under` is the dotted key at which the user wrote it."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and is the more useful complaint.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise UserError(f"{source}: {_explain(model, first, under)}") from error


def _explain(model: type[BaseModel], error: ErrorDetails, under: str) -> str:
    keys, section = _locate(model, error["loc"])
    place = ".".join([under, *keys] if under else keys)
    if error["type"] == "extra_forbidden":
        return f"unknown setting '{place}'. {suggest(keys[-1], section.model_fields)}"
    if error["type"] == "missing":
        return f"the setting '{place}' is missing. Add it."
    if error["type"] == "value_error":
        reason = str(error["ctx"]["error"])
    elif error["type"] == "union_tag_invalid":
        tag, tags = error["ctx"]["tag"], re.findall(r"'(.*?)'", error["ctx"]["expected_tags"])
        reason = f"unknown name '{tag}'. {suggest(tag, tags)}"
    elif error["type"] == "union_tag_not_found":
        reason = "its 'name' is missing. Add it."
    else:
        reason = f"{error['msg']}, not {error['input']!r:.60}."
    return f"{place}: {reason}" if place else reason


def _locate(model: type[BaseModel], path: tuple[int | str, ...]) -> tuple[list[str], Any]:
    """A pydantic error's path as the user's keys, and the model that holds the last of them."""
    keys: list[str] = []
    section, candidates = model, [model]
    for part in path:
        if isinstance(part, int):
            keys.append(str(part + 1))
        elif len(candidates) > 1:  # the part is a union's tag, not a key
            candidates = [each for each in candidates if each.model_fields["name"].default == part]
        elif candidates:
            keys.append(part)
            section = candidates[0]
            field = section.model_fields.get(part)
            candidates = _models_in(field.annotation) if field else []
    return keys, section


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]
