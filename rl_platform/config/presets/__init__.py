"""Tuned settings, and how a user's file, options and overrides are laid over them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rl_platform.config import Settings
from rl_platform.config.migrations import upgraded
from rl_platform.config.overrides import read_yaml_mapping, validated, with_values
from rl_platform.config.rllib import IGNORED_BY_RLLIB
from rl_platform.config.sizing import AUTO, auto_keys, sized
from rl_platform.core.errors import UserError, suggest

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
DEFAULT_KINDS = {"env": "user", "algorithm": None, "schedule": "sync"}
PATHS = (("env", "scenario"), ("env", "dataset"), ("init_from",))
# These names always mean the shipped scenario, even beside a file of the same name.
SHIPPED_SCENARIOS = {"corridor", "five-lines", "grain-line", "harvest", "national", "single-track"}

Data = dict[str, Any]


def resolve(
    source: str | Path,
    changes: Mapping[str, Any],
    minutes: float | None = None,
    steps: int | None = None,
) -> Settings:
    """The settings of a preset or a file, with changes by dotted key."""
    return validated(Settings, combined(read(source), changes, minutes, steps), str(source))


def as_given(data: Data, source: str) -> Data:
    """Check settings and fill in their defaults, but leave each `auto` unresolved."""
    filled = validated(Settings, data, source).model_dump(mode="json")
    return with_values(filled, dict.fromkeys(auto_keys(data), AUTO))


def sized_for_cluster(
    data: Data, source: str, free_cores: Callable[[Settings], int | None]
) -> Settings:
    """`free_cores` is called only if the settings are valid and `actors` is `auto`."""
    settings = validated(Settings, data, source)
    if data.get("actors") == AUTO and (cores := free_cores(settings)):
        return validated(Settings, sized(data, cores), source)
    return settings


def combined(
    data: Data, changes: Mapping[str, Any], minutes: float | None, steps: int | None
) -> Data:
    """Apply changes. `minutes` or `steps` replaces the budget, and `steps` clears the target."""
    budget: Data = {}
    if "env.objective" in changes:  # new weights replace the old, where other mappings merge
        data = _merged(data, {"env.objective": None})
    if minutes is not None or steps is not None:
        data = _merged(data, {"stop": {"minutes": None, "steps": None, "episodes": None}})
        budget = {"stop.minutes": minutes} if minutes is not None else {}
    if steps is not None:
        data, budget = _merged(data, {"stop.target": None}), budget | {"stop.steps": steps}
    return _merged(data, _with_absolute_paths(with_values({}, {**changes, **budget}), Path.cwd()))


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    return validated(Settings, combined(settings.model_dump(), changes, None, None), "settings")


def with_new_budget(settings: Settings, minutes: float | None, steps: int | None) -> Settings:
    """Settings with a new budget, and without the target or order count that ended the run."""
    if minutes is None and steps is None:
        return settings
    limits = ["stop.target", *(["schedule.orders"] if settings.schedule.name == "merge" else [])]
    data = combined(settings.model_dump(), dict.fromkeys(limits), minutes, steps)
    return validated(Settings, data, "resume")


def read(source: str | Path) -> Data:
    """Read a preset or a settings file, merged over any preset that it names under `preset`."""
    path = PRESETS.get(str(source), Path(source).expanduser())
    if not path.exists() and not path.suffix:
        raise UserError(
            f"'{source}' is neither a preset nor a file. {suggest(str(source), PRESETS)}"
        )
    # A section whose lines are all commented out reads as null.
    given = {key: value for key, value in read_yaml_mapping(path).items() if value is not None}
    data = _with_absolute_paths(upgraded(with_values({}, given)), path.parent)
    base = data.pop("preset", None)
    if base is not None and str(base) not in PRESETS:
        raise UserError(f"{source}: preset: unknown '{base}'. {suggest(str(base), PRESETS)}")
    return data if base is None else _merged(read(base), data)


def _merged(base: Data, changes: Mapping[str, Any]) -> Data:
    """Apply changes. A section whose `name` changes is reset, since it then has other keys."""
    base, nested = dict(base), with_values({}, changes)
    for key, usual in DEFAULT_KINDS.items():
        old, new = base.get(key), nested.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            kind = old.get("name", "simulator" if "simulator" in old else usual)
            implied = "user" if "id" in new else "simulator" if "simulator" in new else kind
            if new.get("name", implied) != kind:
                base[key] = {name: old[name] for name in ("normalise", "baselines") if name in old}
                if {"es", "improve"} & {kind, str(new.get("name"))}:  # each has its own schedule
                    base.pop("schedule", None)
                if new.get("name") == "rllib":
                    base = without_what_rllib_ignores(base)
            elif new.get("id", old.get("id")) != old.get("id"):
                base[key] = {name: value for name, value in old.items() if name != "args"}
    return with_values(base, nested)


def without_what_rllib_ignores(data: Data, under: str = "") -> Data:
    return {
        key: without_what_rllib_ignores(value, f"{under}{key}.")
        if isinstance(value, dict)
        else value
        for key, value in data.items()
        if f"{under}{key}" not in IGNORED_BY_RLLIB
    }


def _with_absolute_paths(data: Data, folder: Path) -> Data:
    """Make relative paths absolute, where the file exists in this folder or the current one."""
    for *sections, key in PATHS:
        holder = data.get(sections[0]) if sections else data
        if isinstance(holder, dict) and isinstance(name := holder.get(key), str | Path):
            places = [base / Path(name).expanduser() for base in (folder, Path.cwd())]
            shipped = key == "scenario" and str(name) in SHIPPED_SCENARIOS
            found = [place for place in places if _exists(place) and not shipped]
            holder[key] = str(found[0].absolute()) if found else str(name)
    return data


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):  # not even a possible name
        return False
