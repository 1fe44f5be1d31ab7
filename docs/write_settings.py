"""Writes settings.md from the settings' types and docstrings: `make docs`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from rl_platform.config import Settings
from rl_platform.config.learning import UNUSED_WITH_ANCHOR

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

<!-- Written by write_settings.py. Change the docstrings in rl_platform/config, and `make docs`. -->

A run starts from a preset or a YAML file. Any `key=value` in the command changes that, and options
such as `--seed` come last. A file may start from a preset, and a key may be dotted:

```yaml
preset: ppo-lunarlander
env.id: Acrobot-v1
algorithm: {learning_rate: 3e-4, epochs: 10}
```

- `--minutes` and `--steps` replace the whole budget, and `--steps` also drops `stop.target`.
  Written as `stop.steps=N`, a limit joins the others, and the first one reached ends the run.
- Giving a section another `name` starts it afresh, and another `env.id` drops `env.args`.
- A file that a YAML file names is looked for beside it, then in the working directory.
- The defaults below apply where a preset is silent. Each run's `settings.yaml` has all its values.
"""
GRADIENT_METHODS = ("dqn", "ppo", "sac", "crossq", "maddpg", "off-policy", "on-policy")
# Settings that only these kinds have join a larger table, and name the kinds in their rows.
JOINS = {
    ("dqn", "ppo", "sac", "crossq", "maddpg"): GRADIENT_METHODS,
    ("off-policy", "on-policy"): GRADIENT_METHODS,
    ("off-policy",): GRADIENT_METHODS,
    ("on-policy",): GRADIENT_METHODS,
    ("sac", "crossq"): ("sac", "crossq", "maddpg"),
    ("sac", "maddpg"): ("sac", "crossq", "maddpg"),
    ("crossq",): ("sac", "crossq", "maddpg"),
    ("maddpg",): ("sac", "crossq", "maddpg"),
}
ANCHOR_NOTE = """\
Giving `anchor`, even as `{}`, turns on [anchored Q-learning](rail-training.md#method), which
ignores these settings:"""


def sections_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    if get_origin(annotation) is list:
        return []
    return [section for each in get_args(annotation) for section in sections_in(each)]


class Row(NamedTuple):
    key: str
    default: str
    meaning: str


def row(key: str, field: FieldInfo) -> Row:
    default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
    meaning = " ".join((field.description or "").split())
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    if any(f"`{choice}`" not in meaning for choice in choices):
        meaning += f" One of {listed(choices)}."
    return Row(f"`{key}`", default, meaning)


def listed(names: Iterable[Any]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def rows(model: type[BaseModel], prefix: str) -> list[Row]:
    lines = []
    for name, field in model.model_fields.items():
        if inner := sections_in(field.annotation):
            lines += rows(inner[0], f"{prefix}{name}.") if prefix else []
        elif name != "name":
            lines.append(row(prefix + name, field))
    return lines


def table(heading: str, lines: list[Row]) -> str:
    head = [heading, "", "| Key | Default | Meaning |", "|---|---|---|"]
    return "\n".join([*head, *(f"| {' | '.join(line)} |" for line in lines), ""])


def tables_by_kind(kinds: dict[str, list[Row]]) -> Iterator[str]:
    """A table for each set of kinds that share settings, the largest set first."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for line in dict.fromkeys(line for lines in kinds.values() for line in lines):
        users = tuple(name for name in kinds if line in kinds[name])
        only = f"For {listed(users)}. " if users in JOINS else ""
        group = groups.setdefault(JOINS.get(users, users), [])
        group.append(line._replace(meaning=only + line.meaning))
    for users in sorted(groups, key=len, reverse=True):
        note = f"\n\n{ANCHOR_NOTE} {listed(UNUSED_WITH_ANCHOR)}." if users == ("dqn",) else ""
        yield table(f"### For {', '.join(users)}{note}", groups[users])


def page() -> str:
    parts = [INTRODUCTION, table("## The run", rows(Settings, ""))]
    for key, field in Settings.model_fields.items():
        sections = sections_in(field.annotation)
        if len(sections) == 1:
            parts.append(table(f"## {key}", rows(sections[0], f"{key}.")))
        elif sections:
            kinds = {each.model_fields["name"].default: rows(each, f"{key}.") for each in sections}
            parts.append(f"## {key}\n\n`{key}.name` is one of {listed(kinds)}.\n")
            parts += tables_by_kind(kinds)
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
