"""Load and save scenarios."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from rail_env import limits
from rail_env.errors import ScenarioError, offer
from rail_env.formats import pickles, text
from rail_env.scenario import FORMAT_VERSION, Scenario
from rail_env.validation import validate_scenario

_SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("scenarios/*.yaml"))}


class _Format(NamedTuple):
    read: Callable[[bytes], Any]
    write: Callable[[dict[str, Any]], bytes]


_FORMATS = {
    ".yaml": _Format(text.read_yaml, text.write_yaml),
    ".yml": _Format(text.read_yaml, text.write_yaml),
    ".json": _Format(text.read_json, text.write_json),
    ".dill": _Format(pickles.read_dill, pickles.write_dill),
}


def load_scenario(name_or_path: str | os.PathLike[str]) -> Scenario:
    """A scenario that ships with the package, or one from a YAML, JSON or `.dill` file."""
    source = os.fspath(name_or_path)
    try:
        path = _locate(source)
        return validate_scenario(_format_of(path).read(_read_bytes(path)))
    except ScenarioError as error:
        raise ScenarioError(f"{source}: {error}") from error
    except OSError as error:
        raise ScenarioError(f"{source}: can't be read ({error.strerror}).") from error


def save_scenario(scenario: Scenario, path: str | os.PathLike[str]) -> None:
    """Write the format that the path's ending names. An older file stays until the new is whole."""
    data = {"format_version": FORMAT_VERSION}
    data |= scenario.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    try:
        _write_whole(Path(os.path.realpath(path)), _format_of(Path(path)).write(data))
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from error
    except OSError as error:
        raise ScenarioError(f"{path}: can't be written ({error.strerror}).") from error


def _locate(source: str) -> Path:
    if source in _SHIPPED:
        return _SHIPPED[source]
    path = Path(source)
    if path.is_file():
        return path
    if path.exists():
        raise ScenarioError(f"is not a file. Name one that ends in {', '.join(_FORMATS)}.")
    if path.suffix or len(path.parts) > 1:
        raise ScenarioError("no such file. Check the path.")
    raise ScenarioError(f"no such file or shipped scenario. {offer(source, _SHIPPED)}")


def _format_of(path: Path) -> _Format:
    if path.suffix.lower() not in _FORMATS:
        raise ScenarioError(f"unknown format. Use a name that ends in {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]


def _read_bytes(path: Path) -> bytes:
    if path.stat().st_size > limits.FILE_BYTES:
        raise ScenarioError(f"is over the limit of {limits.FILE_BYTES:,} bytes. Split it up.")
    content = path.read_bytes()
    if not content.strip():
        raise ScenarioError("is empty. Save it again, or check the path.")
    return content


def _write_whole(path: Path, content: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        draft.replace(path)
