"""The folders that hold everything about a run, and about a sweep."""

import platform
import shutil
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from rl_platform.config import Settings
from rl_platform.config.env import EnvSettings
from rl_platform.config.migrations import upgraded, with_released_district
from rl_platform.config.overrides import read_yaml_mapping, validated, with_values
from rl_platform.config.sweep import trial_name
from rl_platform.core.errors import UserError
from rl_platform.core.files import REPORT, save_text
from rl_platform.runs import integrity
from rl_platform.runs.storage.folder import Folder
from rl_platform.runs.storage.locations import joined, moved_to_this_job
from rl_platform.runs.storage.stores import Store

PACKAGES = ("rl-platform", "ray", "torch", "numpy", "numba", "gymnasium", "pettingzoo", "citylearn")
SOURCE_KEYS = ("id", "simulator", "scenario", "dataset")
KEPT_INPUTS = {"env.scenario": "scenario.yaml"}


class RunDirectory(Folder):
    kind = "run"
    written_before_record = frozenset({"settings.yaml", "scenario.yaml"})

    def __init__(self, place: Path | Store) -> None:
        super().__init__(place)
        self.start_policy = self.path / "start.safetensors"
        self.best_policy = self.path / "policy.safetensors"
        self.latest_policy = self.path / "latest.safetensors"
        self.checkpoints = self.path / "checkpoints"

    def begin(
        self,
        settings: Settings,
        inputs: Mapping[str, str],
        kept: Mapping[str, str],
        given: Mapping[str, Any] | None = None,
    ) -> None:
        """Write a new run's settings and record.

        `kept` names the copied inputs, by setting. `given` is the settings before any was resolved.
        """
        self.require_no_record()
        self.save_settings(settings)
        hashes = {name: integrity.content_hash(self.path / name) for name in kept.values()}
        self.begin_record(
            versions=_versions(), inputs=inputs, kept=kept, kept_sha256=hashes, given=given
        )

    def save_settings(self, settings: Settings) -> None:
        save_text(self.path / "settings.yaml", as_yaml(settings))

    def settings(self) -> Settings:
        """The settings as they were saved."""
        path = self.path / "settings.yaml"
        saved = read_yaml_mapping(path) if path.exists() else {}
        if integrity.LAST_SETTING not in saved:  # defaults would take the place of the run's own
            raise UserError(
                f"{joined(self.location, path.name)}: it is {'cut short' if saved else 'missing'}. "
                "Copy params.json over it, which holds the same settings."
            )
        return validated(
            Settings, with_released_district(upgraded(moved_to_this_job(saved))), str(path)
        )

    def require_whole(self) -> None:
        """Refuse a run whose settings, or whose copy of an input, are lost or damaged."""
        self.settings()
        for key, name in (record := self.record())["kept"].items():
            if (key, name) not in KEPT_INPUTS.items():  # or a stranger's record could set anything
                raise UserError(
                    f"{joined(self.location, 'run.json')}: kept: no run keeps {key!r:.60} as "
                    f"{name!r:.60}. Restore the file from a copy."
                )
            if not (self.path / name).is_file():
                fault = "is missing"
            elif not integrity.is_unchanged(self.path / name, record):
                fault = "has been cut short or changed"
            else:
                continue
            raise UserError(
                f"{joined(self.location, name)}: it {fault}, and was the run's copy of {key}. "
                "Restore it from a copy, or save the original there with "
                "'rlp rail convert --force'."
            )

    def copy_to(self, folder: Path, with_settings: bool = True) -> None:
        """Copy the run, with only its newest checkpoint."""
        left_out = [".*", *(path.name for path in sorted(self.checkpoints.iterdir())[:-1])]
        left_out += [] if self.record()["state"] == "finished" else [REPORT]  # which is large
        left_out += (
            [] if with_settings else ["settings.yaml", "params.json", "run.json", "events.log"]
        )
        ignore = shutil.ignore_patterns(*left_out)
        shutil.copytree(self.path, folder, ignore=ignore, dirs_exist_ok=True)

    def require_saved_weights(self) -> None:
        is_saved = self.checkpoints.exists() or self.start_policy.exists()
        is_rllib = self.settings().algorithm.name == "rllib"
        if is_rllib and self.record().get("steps") and not is_saved:
            raise UserError(
                f"{self.location}: an earlier release saved no weights for an RLlib run, so it "
                "can't be resumed, loaded or exported. Train again from its settings.yaml."
            )

    def with_kept_inputs(self, settings: Settings) -> Settings:
        """Point the settings at this folder's copies, as the originals may have changed."""
        self.require_whole()
        copies = {key: str(self.path / name) for key, name in self.record()["kept"].items()}
        return validated(Settings, with_values(settings.model_dump(), copies), str(self.path))


class SweepDirectory(Folder):
    kind = "sweep"

    def trial_names(self) -> list[str]:
        record = self.record()
        points, seeds = range(len(record["points"])), range(record["sweep"]["seeds"])
        return [trial_name(point, repeat) for point in points for repeat in seeds]

    def place_of(self, trial: str) -> str | Path:
        location = self.location
        return location / trial if isinstance(location, Path) else joined(location, trial)

    @staticmethod
    def _owns(name: str) -> bool:
        return "/" not in name  # its trials are run directories, which look after themselves


def source_of(env: EnvSettings) -> str:
    """The environment, scenario or dataset that the settings name."""
    return next(str(getattr(env, key)) for key in SOURCE_KEYS if hasattr(env, key))


def as_yaml(settings: Settings) -> str:
    return yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
