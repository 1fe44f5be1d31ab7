"""Finds the user's modules that must be sent to workers."""

import functools
import os
import re
import site
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

OURS = ("rl_platform", "rail_env", "citylearn_env", "rlp_common")
COMPILED = {".so", ".pyd", ".dylib"}


def code_roots() -> list[str]:
    """The path on which workers find the driver's modules, where they see the same files."""
    roots = [path.parent for path in _uninstalled_modules().values()]
    given = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return list(dict.fromkeys(_as_workers_see(root.absolute()) for root in roots + given))


def user_modules() -> list[str]:
    """The files and packages to send to nodes that don't see them."""
    return [
        str(path)
        for name, path in _uninstalled_modules().items()
        if name not in OURS and "runtime_resources" not in path.parts  # which Ray sends itself
        if _survives_upload(path)
    ]


def _survives_upload(path: Path) -> bool:
    """Ray sends a package without its metadata, or the libraries that its compiled parts need.

    Such a copy would hide the working one on PYTHONPATH, as on clusters with environment modules.
    """
    if path.name in _installed_in(path.parent):
        return False
    return all(COMPILED.isdisjoint(file.suffixes) for file in path.rglob("*"))


@functools.cache
def _installed_in(root: Path) -> set[str]:
    """The files and folders that an installer has put directly in a folder."""
    records = (each.read_text("RECORD") or "" for each in metadata.distributions(path=[str(root)]))
    return {re.split("[/,]", line)[0] for record in records for line in record.splitlines()}


def _as_workers_see(root: Path) -> str:
    """Workers start in their node's copy of a job's working directory, wherever that lies."""
    if "working_dir_files" in root.parts:
        return str(Path(*root.parts[root.parts.index("working_dir_files") + 2 :]))
    return str(root)


def _uninstalled_modules() -> dict[str, Path]:
    installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    found = {}
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__spec__", None)
        if "." in name or spec is None or spec.name != name:
            continue
        places = list(spec.submodule_search_locations or [spec.origin or ""])
        path = Path(places[0]) if places else Path()
        is_source = path.is_absolute() and (path.suffix == ".py" or path.is_dir())
        if is_source and not any(map(path.is_relative_to, installed)):
            found[name] = path
    return found
