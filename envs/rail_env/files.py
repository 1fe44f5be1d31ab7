"""Load and save scenarios."""

import os
import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rail_env import limits
from rail_env.errors import ScenarioError
from rail_env.formats import editing, pickles, tables, text
from rail_env.scenario import Scenario
from rail_env.validation import validate_scenario
from rlp_common.errors import suggest
from rlp_common.tables import write_csv

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("scenarios/*.yaml"))}


class _Format(NamedTuple):
    read: Callable[[bytes, str], Scenario]  # from a file's content and name
    write: Callable[[Scenario], bytes]


def _nested(read: Callable[[bytes], Any], write: Callable[[dict[str, Any]], bytes]) -> _Format:
    return _Format(
        lambda content, _: validate_scenario(read(content)),
        lambda scenario: write(text.plain_data(scenario)),
    )


_FORMATS = {
    ".yaml": _nested(text.read_yaml, text.write_yaml),
    ".yml": _nested(text.read_yaml, text.write_yaml),
    ".json": _nested(text.read_json, text.write_json),
    ".dill": _nested(pickles.read_dill, pickles.write_dill),
    ".xlsx": _Format(tables.read_workbook, tables.write_workbook),
}
_EDITORS = {".yaml": editing.edit_yaml, ".yml": editing.edit_yaml, ".xlsx": editing.edit_workbook}
_CHOICES = f"a file that ends in {', '.join(_FORMATS)}, or a folder of CSV files"


def load_scenario(name_or_path: str | os.PathLike[str]) -> Scenario:
    """A shipped scenario, a YAML, JSON, `.dill` or Excel file, or a folder of CSV files."""
    source = os.fspath(name_or_path)
    try:
        path = _locate(source)
        if path.is_dir():
            return _read_folder(path)
        return _format_of(path).read(read_bytes(path), path.stem)
    except ScenarioError as error:
        raise ScenarioError(f"{source}: {error}") from error
    except OSError as error:
        raise ScenarioError(f"{source}: can't be read ({error.strerror}).") from error


def save_scenario(
    scenario: Scenario, path: str | os.PathLike[str], like: str | os.PathLike[str] | None = None
) -> None:
    """Write the format that the path's ending names, or with no ending a folder of CSV files.

    `like` names the file that the scenario was derived from. If that is in the same format, its
    own sheets, columns and comments are carried over.
    """
    target = Path(os.path.realpath(path))
    source = None if like is None else _locate(os.fspath(like))
    try:
        if is_folder(Path(path)):
            contents = _folder_contents(scenario, source)
            target.mkdir(exist_ok=True)
            write_whole(target, contents)
        else:
            write_whole(target.parent, {target.name: _content(scenario, Path(path), source)})
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from error
    except OSError as error:
        raise ScenarioError(f"{path}: can't be written ({error.strerror}).") from error


def is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def files_in(folder: Path) -> list[Path]:
    """A folder's files, except Office's lock files and macOS's resource forks."""
    paths = sorted(folder.iterdir())
    return [path for path in paths if path.is_file() and not path.name.startswith((".", "~"))]


def _content(scenario: Scenario, target: Path, source: Path | None) -> bytes:
    write, edit = _format_of(target).write, _EDITORS.get(target.suffix.lower())
    if not (source and source.is_file() and edit and edit is _EDITORS.get(source.suffix.lower())):
        return write(scenario)
    with warnings.catch_warnings(action="ignore"):  # they were given when it was first read
        return edit(source.read_bytes(), load_scenario(source), scenario)


def _folder_contents(scenario: Scenario, source: Path | None) -> dict[str, bytes]:
    if not (source and source.is_dir()):
        return {f"{name}.csv": write_csv(rows) for name, rows in tables.flatten(scenario).items()}
    files = {path.name: path.read_bytes() for path in files_in(source)}
    with warnings.catch_warnings(action="ignore"):
        return editing.edit_folder(files, _read_folder(source), scenario)


def write_whole(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write files by name, replacing existing ones only once all the new ones are complete."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as drafts:
        for name, content in contents.items():
            Path(drafts, name).write_bytes(content)
        for name in contents:
            Path(drafts, name).replace(folder / name)


def _locate(source: str) -> Path:
    if source in SHIPPED:
        return SHIPPED[source]
    path = Path(source)
    if path.is_file() or path.is_dir():
        return path
    if path.exists():
        raise ScenarioError(f"is not a file. Name {_CHOICES}.")
    if path.suffix or len(path.parts) > 1:
        raise ScenarioError("no such file. Check the path.")
    raise ScenarioError(f"no such file or shipped scenario. {suggest(source, SHIPPED)}")


def _format_of(path: Path) -> _Format:
    if path.suffix.lower() not in _FORMATS:
        raise ScenarioError(f"unknown format. Name {_CHOICES}.")
    return _FORMATS[path.suffix.lower()]


def read_bytes(path: Path) -> bytes:
    _check_size(path)
    content = path.read_bytes()
    if not content.strip():
        raise ScenarioError("is empty. Save it again, or check the path.")
    return content


def _check_size(*paths: Path) -> None:
    if sum(path.stat().st_size for path in paths) > limits.FILE_BYTES:
        raise ScenarioError(f"is over the limit of {limits.FILE_BYTES:,} bytes. Split it up.")


def _read_folder(folder: Path) -> Scenario:
    paths = {path.stem: path for path in files_in(folder) if path.suffix.lower() == ".csv"}
    picked = {table: paths[stem] for table, stem in tables.pick_tables(paths, "CSV file").items()}
    _check_size(*picked.values())
    files = {table: (path.name, path.read_bytes()) for table, path in picked.items()}
    return tables.read_csv_files(files, folder.resolve().name)
