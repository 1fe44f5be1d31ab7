"""The folder that holds everything about one run."""

import json
import platform
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from rl_platform.config import Settings
from rl_platform.errors import UserError
from rl_platform.overrides import read_yaml_mapping, validated, with_values
from rl_platform.runs import files

PACKAGES = ("rl-platform", "ray", "torch", "numpy", "numba", "gymnasium", "pettingzoo", "citylearn")
LOCK = ".lock"


def results_root() -> Path:
    return Path.home() / "ray_results"


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.best_policy = path / "policy.safetensors"
        self.latest_policy = path / "latest.safetensors"
        self.checkpoints = path / "checkpoints"

    @classmethod
    def create(cls, out: str | Path | None, label: str) -> "RunDirectory":
        """A new folder, or an empty one."""
        try:
            if out is None:
                results_root().mkdir(parents=True, exist_ok=True)
                prefix = f"{label}_{datetime.now():%Y-%m-%d_%H-%M-%S}_"
                out = tempfile.mkdtemp(prefix=prefix, dir=results_root())
                Path(out).rmdir()  # made again below, with the usual permissions
            path = lasting(Path(out))
            path.mkdir(parents=True, exist_ok=True)
            if any(entry.name != LOCK for entry in path.iterdir()):
                raise FileExistsError
            (path / "events.log").touch(exist_ok=False)  # of two runs that race, one fails here
        except FileExistsError as error:
            raise UserError(
                f"--out: {out} already holds something. Name a new folder, "
                "or continue a run there with 'rlp resume'."
            ) from error
        except OSError as error:
            raise UserError(f"--out: can't write to {error.filename}: {error.strerror}.") from error
        return cls(path)

    @classmethod
    def open(cls, path: str | Path) -> "RunDirectory":
        run = cls(Path(path).expanduser().absolute())
        if not (run.path / "run.json").is_file():
            raise UserError(f"{path}: not a run's folder, as it has no run.json. Check the path.")
        run.record()
        return run

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """The lock goes with its process, so a killed run leaves none."""
        lock = FileLock(self.path / LOCK)
        try:
            lock.acquire(timeout=0.2)
        except Timeout as error:
            raise UserError(f"{self.path}: a run is writing here. Stop it first.") from error
        except OSError as error:
            raise UserError(f"{self.path}: can't write here: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()

    def begin(self, settings: Settings, inputs: Mapping[str, str], kept: Mapping[str, str]) -> None:
        """`kept` names, by setting, the copies of input files that lie in this folder."""
        self.save_settings(settings)
        record = {
            "format_version": files.FORMAT_VERSION,
            "started": datetime.now().astimezone().isoformat(timespec="seconds"),
            "state": "running",
            "versions": _versions(),
            "inputs": inputs,
            "kept": kept,
        }
        files.save_json(self.path / "run.json", record)

    def record(self) -> dict[str, Any]:
        path = self.path / "run.json"
        try:
            record = json.loads(path.read_bytes())
            version = record["format_version"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path}: can't be read ({error}). Restore it from a copy.") from error
        files.require_known_version(path, version)
        return record

    def amend(self, **changes: Any) -> None:
        files.save_json(self.path / "run.json", self.record() | changes)

    def save_settings(self, settings: Settings) -> None:
        text = yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
        files.save_text(self.path / "settings.yaml", text)

    def settings(self) -> Settings:
        """As they were saved."""
        path = self.path / "settings.yaml"
        return validated(Settings, read_yaml_mapping(path), str(path))

    def with_kept_inputs(self, settings: Settings) -> Settings:
        """Pointing at this folder's copies, since the originals may have moved or changed."""
        copies = {key: str(self.path / name) for key, name in self.record()["kept"].items()}
        return validated(Settings, with_values(settings.model_dump(), copies), str(self.path))

    def log_event(self, line: str) -> None:
        # On a full disk, the event matters less than the error that it may be reporting.
        with suppress(OSError), (self.path / "events.log").open("a", encoding="utf-8") as log:
            log.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {line}\n")


def lasting(path: Path) -> Path:
    """Absolute, and outside the cache in which `ray job submit --working-dir` runs a job."""
    parts = path.expanduser().absolute().parts
    if "working_dir_files" in parts and "runtime_resources" in parts:
        return results_root().joinpath(*parts[parts.index("working_dir_files") + 2 :])
    return Path(*parts)


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
