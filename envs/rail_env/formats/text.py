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
    text = _decode(content)
    try:
        _check_yaml_size(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        problem = " ".join(filter(None, [error.context, error.problem]))
        raise _syntax_error(text, _line(error.problem_mark), problem) from error
    except yaml.reader.ReaderError as error:
        raise ScenarioError("holds control characters. Save it as plain UTF-8 text.") from error
    except ScenarioError:
        raise
    except (ValueError, LookupError, AttributeError) as error:  # what a wrong `!!tag` raises
        raise ScenarioError("a value doesn't fit its '!!' tag. Remove the tag.") from error


def _check_yaml_size(text: str) -> None:
    """Count the values that the file stands for, before a few aliases can become billions."""
    total = 0
    anchored: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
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
    text = _decode(content)
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_int=str)
    except json.JSONDecodeError as error:
        raise _syntax_error(text, error.lineno, error.msg) from error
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


def _decode(content: bytes) -> str:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ScenarioError(f"line {line}: can't be read as text. Save it as UTF-8.") from error
    return text.replace("\N{NO-BREAK SPACE}", " ")  # text pasted from a page or a mail has them


def _syntax_error(text: str, line: int, problem: str) -> ScenarioError:
    """Quotes the line, which shows a tab or another character that an editor hides."""
    quoted = "".join(text.split("\n")[line - 1 : line]).strip(" \r")
    place = f"line {line} ({quoted!r:.80})" if quoted else f"line {line}"
    return ScenarioError(
        f"{place}: {problem:.160}. Correct it, or check whether the file was cut short."
    )
