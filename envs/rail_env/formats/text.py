"""YAML and JSON."""

import json
from collections import Counter
from collections.abc import Hashable
from typing import Any, ClassVar

import yaml

from rail_env import limits
from rail_env.errors import ScenarioError

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_KEPT_TAGS = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


class _Loader(_SafeLoader):
    """Leaves values as text for the tables to read: YAML would make `No` false and `010` eight."""

    yaml_implicit_resolvers: ClassVar = {
        letter: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT_TAGS]
        for letter, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.Node, deep: bool = False) -> dict[Hashable, Any]:
        if isinstance(node, yaml.MappingNode):
            _check_keys_differ([key for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        return super().construct_mapping(node, deep)


def _check_keys_differ(keys: list[yaml.ScalarNode]) -> None:
    first_use: dict[str, yaml.Node] = {}
    for key in keys:
        if first_use.setdefault(key.value, key) is not key:
            line = _line(key.start_mark)
            raise ScenarioError(f"line {line}: the key {key.value!r:.60} is given twice. Keep one.")


def read_yaml(content: bytes) -> Any:
    try:
        _check_yaml_size(content)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(
            _line(error.problem_mark), " ".join(filter(None, [error.context, error.problem]))
        ) from error
    except yaml.reader.ReaderError as error:
        raise _not_text() from error
    except ScenarioError:
        raise
    except (ValueError, LookupError, AttributeError) as error:  # what a wrong `!!tag` raises
        raise ScenarioError("a value doesn't fit its '!!' tag. Remove the tag.") from error


def _check_yaml_size(content: bytes) -> None:
    """Count the values that the file stands for, before a few aliases can become billions."""
    total = 0
    anchored: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, total))
            anchored[event.anchor] = limits.VALUES  # an alias inside its own anchor has no end
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, total_before = unclosed.pop()
            anchored[anchor] = total - total_before
        elif isinstance(event, yaml.AliasEvent):
            total += anchored.get(event.anchor, 1)
        else:
            total += 1
        if total > limits.VALUES or len(unclosed) > limits.NESTING:
            raise ScenarioError(
                f"line {_line(event.start_mark)}: over the limit of {limits.VALUES:,} values "
                f"(aliases written out) or {limits.NESTING} levels. Make the scenario smaller."
            )


def write_yaml(data: dict[str, Any]) -> bytes:
    """A row to a line, as people write them."""
    return yaml.safe_dump(
        data, sort_keys=False, allow_unicode=True, default_flow_style=None, width=200
    ).encode()


def read_json(content: bytes) -> Any:
    try:
        return json.loads(content, object_pairs_hook=_without_repeats, parse_int=str)
    except json.JSONDecodeError as error:
        raise _syntax_error(error.lineno, error.msg) from error
    except UnicodeDecodeError as error:
        raise _not_text() from error
    except RecursionError as error:
        raise ScenarioError("is nested too deeply to be a scenario.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ScenarioError(f"the key {key!r:.60} is given twice in one object. Keep one.")
    return dict(pairs)


def write_json(data: dict[str, Any]) -> bytes:
    return (json.dumps(data, indent=2, ensure_ascii=False) + "\n").encode()


def _line(mark: Any) -> int:
    return mark.line + 1


def _syntax_error(line: int, problem: str) -> ScenarioError:
    return ScenarioError(
        f"line {line}: {problem:.160}. Correct it, or check whether the file was cut short."
    )


def _not_text() -> ScenarioError:
    return ScenarioError("can't be read as text. Save it as UTF-8.")
