"""Resolves paths and URIs, and says where results go by default."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from rl_platform.runs.storage.stores import ArrowStore, Store

Location = str | Path | Store

JOB_FOLDER = re.compile(r"^/.*/runtime_resources/working_dir_files/[^/]+")


def results_root() -> str:
    return os.environ.get("RLP_RESULTS") or str(home_root())


def is_uri(location: Location) -> bool:
    return isinstance(location, str) and "://" in location


def joined(location: str | Path, name: str) -> str:
    """The location of a name in a folder. In a URI the name is escaped, before any options."""
    if not is_uri(location):
        return f"{str(location).rstrip('/')}/{name}"
    base, mark, options = str(location).partition("?")
    return f"{base.rstrip('/')}/{quote(name)}{mark}{options}"


def last_part(location: str) -> str:
    path = unquote(urlsplit(location).path) if is_uri(location) else location
    return path.rstrip("/").rpartition("/")[2]


def located(location: Location) -> Path | Store:
    if not isinstance(location, str | Path):
        return location
    if not is_uri(location):
        return Path(location).expanduser().absolute()
    uri = urlsplit(str(location))
    return Path(unquote(uri.path)) if uri.scheme == "file" else ArrowStore.at(location)


def persistent_location(location: Location) -> Path | Store:
    """Resolve a location, redirecting one inside a Ray job's working directory to the results root.

    Ray deletes that directory some time after the job ends.
    """
    place = located(location)
    if (inside := _within_a_job(place)) is None:
        return place
    moved = located(joined(results_root(), inside))
    return moved if _within_a_job(moved) is None else home_root() / inside


def moved_to_this_job(data: Any) -> Any:
    """Point stored paths that lay in an earlier Ray job's working directory at this job's."""
    if isinstance(data, dict):
        return {key: moved_to_this_job(value) for key, value in data.items()}
    if isinstance(data, list):
        return [moved_to_this_job(value) for value in data]
    if isinstance(data, str) and (theirs := JOB_FOLDER.match(data)):
        ours = JOB_FOLDER.match(str(Path.cwd()))
        return ours[0] + data[theirs.end() :] if ours else data
    return data


def home_root() -> Path:
    return Path.home() / "ray_results"


def _within_a_job(place: Path | Store) -> str | None:
    parts = place.parts if isinstance(place, Path) else ()
    if "working_dir_files" in parts and "runtime_resources" in parts:
        return "/".join(
            part for part in parts[parts.index("working_dir_files") + 2 :] if part != ".."
        )
    return None
