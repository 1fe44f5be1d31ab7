"""Turn what users write, YAML and `key=value`, into checked settings."""

import copy
import re
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rl_platform.core.errors import UserError, suggest

MOST_BYTES = 200_000
FREE_FORM = {"args", "config", "neighbours"}  # under these, keys are the user's own

Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Plain data only. Refuses aliases, which can explode, and keys given twice."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(
                problem="aliases are not supported: write the value out",
                problem_mark=self.get_mark(),
            )
        return super().compose_node(parent, index)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """YAML 1.1 would read 12:30 in base 60, and 010 in base 8."""
        if kind is yaml.ScalarNode and re.fullmatch(r"[-+]?(0\d+|[\d.]+(:[\d.]+)+)", value):
            return "tag:yaml.org,2002:str"
        return super().resolve(kind, value, implicit)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice: keep one", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# YAML 1.1 would read 3e-4 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark else ""
        # As a repr, it shows the tabs and no-break spaces that an editor hides.
        lines = mark.buffer.splitlines()[mark.line : mark.line + 1] if mark and mark.buffer else []
        quoted = f", in {lines[0].rstrip(chr(0))[:60]!r}" if lines else ""
        raise UserError(f"{source}{line}: {error.problem}{quoted}.") from error
    except yaml.reader.ReaderError as error:
        raise UserError(f"{source}: can't be read as text. Save it as UTF-8.") from error
    except (RecursionError, ValueError) as error:
        raise UserError(f"{source}: can't be read as YAML ({error}).") from error


def read_yaml_mapping(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: can't be read ({error.strerror}). Check the path.") from error
    if len(content) > MOST_BYTES:
        raise UserError(f"{path}: is over the limit of {MOST_BYTES:,} bytes for settings.")
    if not isinstance(data := parse_yaml(content, str(path)), dict):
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
    """The keys of pydantic's path as the user wrote them, and the model that holds the last."""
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
