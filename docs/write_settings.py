"""Writes settings.md from the settings' types and docstrings: `make docs`."""

import json
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from rl_platform.config import Settings

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

<!-- Written by write_settings.py. Change the docstrings in rl_platform/config, and `make docs`. -->

A run's settings are a preset or a YAML file, then `key=value` overrides, then options such as
`--seed`. A file may start from a preset, and a key may be dotted:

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


def sections_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    if get_origin(annotation) is list:
        return []
    return [section for each in get_args(annotation) for section in sections_in(each)]


def row(key: str, field: FieldInfo) -> str:
    default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    listed = f" One of {', '.join(f'`{c}`' for c in choices)}." if len(choices) > 1 else ""
    return f"| `{key}` | {default} | {' '.join((field.description or '').split())}{listed} |"


def rows(model: type[BaseModel], prefix: str) -> list[str]:
    lines = []
    for name, field in model.model_fields.items():
        if inner := sections_in(field.annotation):
            lines += rows(inner[0], f"{prefix}{name}.") if prefix else []
        elif name != "name":
            lines.append(row(prefix + name, field))
    return lines


def table(heading: str, lines: list[str]) -> str:
    head = [heading, "", "| Key | Default | Meaning |", "|---|---|---|"]
    return "\n".join([*head, *lines, ""])


def page() -> str:
    parts = [INTRODUCTION, table("## The run", rows(Settings, ""))]
    for key, field in Settings.model_fields.items():
        kinds = {kind: rows(kind, f"{key}.") for kind in sections_in(field.annotation)}
        if len(kinds) == 1:
            parts.append(table(f"## {key}", *kinds.values()))
        elif kinds:
            names = ", ".join(f"`{kind.model_fields['name'].default}`" for kind in kinds)
            parts.append(f"## {key}\n\n`{key}.name` is one of {names}.\n")
            by_users: dict[str, list[str]] = {}
            for line in dict.fromkeys(line for lines in kinds.values() for line in lines):
                users = [k.model_fields["name"].default for k in kinds if line in kinds[k]]
                by_users.setdefault(", ".join(users), []).append(line)
            for users in sorted(by_users, key=lambda names: -names.count(",")):
                parts.append(table(f"### For {users}", by_users[users]))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
