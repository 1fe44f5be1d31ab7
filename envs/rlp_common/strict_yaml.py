"""YAML as plain data: no code, no key given twice, no surprising numbers, and of bounded size."""

import re
from collections.abc import Hashable
from typing import Any, ClassVar

import yaml

from rlp_common.errors import FormatError

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"


class _UniqueKeysLoader(_SafeLoader):
    def construct_mapping(self, node: yaml.Node, deep: bool = False) -> dict[Hashable, Any]:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        first_use: dict[str, yaml.Node] = {}
        for key in (key for key, _ in pairs if isinstance(key, yaml.ScalarNode)):
            if first_use.setdefault(key.value, key) is not key:
                raise _error(key.start_mark, f"the key {key.value!r:.60} is given twice. Keep one.")
        return super().construct_mapping(node, deep)


class _TextLoader(_UniqueKeysLoader):
    """Leaves values as text: YAML would make the name `No` false."""

    yaml_implicit_resolvers: ClassVar = {
        letter: [each for each in resolvers if each[0] in (f"{_TAG}null", f"{_TAG}merge")]
        for letter, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class _TypedLoader(_UniqueKeysLoader):
    """Keeps 12:30 and 010 as text, and reads 3e-4 as a number, unlike YAML 1.1."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and implicit[0]:
            if re.fullmatch(r"[-+]?(0\d+|[\d.]+(:[\d.]+)+)", value):
                return f"{_TAG}str"
            if re.fullmatch(r"[-+]?\d+\.?\d*[eE][-+]?\d+", value):
                return f"{_TAG}float"
        return super().resolve(kind, value, implicit)


def load_yaml(
    text: str, *, typed: bool, aliases: bool, most_values: int = 400_000, most_levels: int = 50
) -> Any:
    """The text's one document. Unless `typed`, every value but null is left as text."""
    try:
        _check_size(text, aliases, most_values, most_levels)
        return yaml.load(text, _TypedLoader if typed else _TextLoader)
    except yaml.MarkedYAMLError as error:
        problem = " ".join(filter(None, [error.context, error.problem]))
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise syntax_error(text, line, problem) from error
    except (yaml.reader.ReaderError, UnicodeError) as error:
        raise FormatError("holds control characters. Save it as plain UTF-8 text.") from error
    except FormatError:
        raise
    except (ValueError, LookupError, AttributeError) as error:
        raise FormatError(
            "a date can't be, or a value doesn't fit its '!!' tag. Correct it, or remove the tag."
        ) from error


def syntax_error(text: str, line: int, problem: str) -> FormatError:
    """An error that quotes the line, to show a tab or another character that an editor hides."""
    lines = text.rstrip().split("\n")
    line = min(line, len(lines))  # a text that was cut short fails just after its end
    quoted = lines[line - 1].strip(" \r")
    place = f"line {line} ({quoted!r:.80})" if quoted else f"line {line}"
    return FormatError(
        f"{place}: {problem:.160}. Correct it, or check whether the text was cut short."
    )


def _check_size(text: str, aliases: bool, most_values: int, most_levels: int) -> None:
    """Refuse a document that is too large or too deep once its aliases are expanded."""
    total = 0
    anchored: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, total))
            anchored[event.anchor] = most_values  # an alias inside its own anchor has no end
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, total_before = unclosed.pop()
            anchored[anchor] = total - total_before
        elif isinstance(event, yaml.AliasEvent):
            if not aliases:
                raise _error(event.start_mark, "aliases are not supported. Write the value out.")
            total += anchored.get(event.anchor, 1)
        else:
            total += 1
        if total > most_values or len(unclosed) > most_levels:
            raise _error(
                event.start_mark,
                f"over the limit of {most_values:,} values (aliases written out) or "
                f"{most_levels} levels. Make the file smaller.",
            )


def _error(mark: Any, problem: str) -> FormatError:
    return FormatError(f"line {mark.line + 1}: {problem}")
