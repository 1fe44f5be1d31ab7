"""A sweep's file, read and checked."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from rl_platform.config import Settings, presets
from rl_platform.config.migrations import upgraded, with_released_district
from rl_platform.config.overrides import read_yaml_mapping, validated
from rl_platform.config.sweep import PARENT, Point, Range, SweepSettings, trial_name, trial_numbers
from rl_platform.core.errors import UserError
from rl_platform.runs.storage.locations import joined
from rl_platform.runs.sweep_record import SweepRecord
from rl_platform.runs.trust import CodeCall, code_in

FILE_SETTINGS = {".".join(keys) for keys in presets.PATHS}


@dataclass(frozen=True)
class Definition:
    sweep: SweepSettings
    base: dict[str, Any]  # the settings that every point changes
    source: str

    @classmethod
    def read(
        cls, path: Path, changes: Mapping[str, Any], minutes: float | None, steps: int | None
    ) -> "Definition":
        """`changes`, `minutes` and `steps` are for every trial."""
        data = read_yaml_mapping(path)
        if isinstance(data.get("space"), dict):
            data["space"] = dict(_dimensions(data["space"], path))
        if data.get("format_version") == 1:
            del data["format_version"]  # the file has the same keys
        sweep = validated(SweepSettings, data, str(path))
        if sweep.pbt and sweep.points:  # each trial is a member, whose values go their own way
            sweep = sweep.model_copy(update={"points": sweep.points * sweep.seeds, "seeds": 1})
        if clash := next((key for key in changes if key in sweep.space), None):
            raise UserError(f"{path}: the sweep varies {clash}. Change it under 'space'.")
        beside = path.parent / sweep.preset
        try:
            base = presets.read(beside if beside.suffix and beside.is_file() else sweep.preset)
        except UserError as error:
            raise UserError(f"{path}: preset: {error}") from error
        fixed = {key: _beside(path, key, value) for key, value in _leaves(sweep.settings)}
        base = presets.combined(presets.combined(base, fixed, None, None), changes, minutes, steps)
        return cls(sweep, base, str(path)).checked()

    @classmethod
    def stored(cls, record: SweepRecord, source: str) -> "Definition":
        base = record.base
        if record.sweep.format_version == 1:
            base = with_released_district(upgraded(base))
            if (
                isinstance(algorithm := base.get("algorithm"), dict)
                and algorithm.get("name") == "rllib"
            ):
                base = presets.without_what_rllib_ignores(base)
        return cls(record.sweep, base, source).checked()

    def checked(self) -> "Definition":
        for point in self.corners():
            self.settings(point)
        return self

    def settings(self, point: Point, repeat: int = 0) -> Settings:
        changes = {key: value for key, value in point.items() if key != PARENT}
        data = presets.combined(self.base, changes, None, None)
        settings = validated(Settings, data, self.source)
        return settings.model_copy(update={"seed": settings.seed + repeat})

    def trial_settings(self, point: Point, name: str, sweep_folder: str | Path) -> Settings:
        """A trial's settings. Points share seeds, to compare fairly, but PBT members don't."""
        number, repeat = trial_numbers(name)
        if parent := point.get(PARENT):
            point = point | {"init_from": joined(sweep_folder, trial_name(parent - 1, repeat))}
        return self.settings(
            point, number * self.sweep.seeds + repeat if self.sweep.pbt else repeat
        )

    def corners(self) -> list[Point]:
        """Points to check: a whole grid, or a first point with one value varied at a time."""
        values = {
            key: [each.low, each.high] if isinstance(each, Range) else each
            for key, each in self.sweep.space.items()
        }
        if self.sweep.search == "grid":
            combinations = itertools.product(*values.values())
            return [dict(zip(values, each, strict=True)) for each in combinations]
        first = {key: each[0] for key, each in values.items()}
        return [first, *(first | {key: v} for key, each in values.items() for v in each[1:])]

    def code_at(self, points: list[Point]) -> list[CodeCall]:
        calls: dict[str, CodeCall] = {}
        for point in points:
            with suppress(UserError):  # a trial with wrong settings calls nothing
                calls |= {str(call): call for call in code_in(self.settings(point))}
        return list(calls.values())

    def takes_whole_numbers(self, key: str) -> bool:
        resolved = self.settings(self.corners()[0]).model_dump()
        return isinstance(reduce(dict.__getitem__, key.split("."), resolved), int)


def _dimensions(space: dict[Any, Any], path: Path, under: str = "") -> Iterator[tuple[str, Any]]:
    """The search space by dotted key, however the file nests it."""
    for name, values in space.items():
        key = f"{under}{name}"
        if isinstance(values, list) and values:
            yield key, [_beside(path, key, value) for value in values]
        elif isinstance(values, dict) and values.keys() & {"low", "high", "log", "min", "max"}:
            yield key, validated(Range, values, str(path), f"space.{key}")
        elif isinstance(values, dict) and values:
            yield from _dimensions(values, path, f"{key}.")
        else:
            raise UserError(
                f"{path}: space.{key}: give a list of values, such as [1, 2], "
                "or a range, such as {low: 0.001, high: 0.1, log: true}."
            )


def _leaves(data: Mapping[str, Any], under: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in data.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{under}{name}.")
        else:
            yield f"{under}{name}", value


def _beside(path: Path, key: str, value: Any) -> Any:
    """Resolve a file that the sweep names, looking beside the sweep's own file first."""
    if key in FILE_SETTINGS and isinstance(value, str):
        is_shipped_name = key == "env.scenario" and not Path(value).suffix
        if not is_shipped_name and (path.parent / value).exists():
            return str((path.parent / value).absolute())
    return value
