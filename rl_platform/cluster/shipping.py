"""Which of the driver's code its workers can't be expected to have installed."""

import os
import site
import sys
import sysconfig
from pathlib import Path

OURS = ("rl_platform", "rail_env", "citylearn_env", "rlp_common")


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
    ]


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
