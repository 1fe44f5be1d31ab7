"""Import the code that a user's settings name."""

import importlib
import json
import pkgutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from rl_platform.core.errors import UserError

NEEDS_THE_CODE = (
    "A run stores no code, so pass it again: rl_platform.resume(RUN, env=...) or "
    "rl_platform.evaluate(RUN, env=...). Or put it in a module, and add env.id=module:callable "
    "to rlp evaluate, or --env module:callable to rlp resume."
)


def working_in_a_run() -> bool:
    """Whether the working directory is inside a run or sweep, whose code must not be imported."""
    return any(
        ((folder / "run.json").exists() and (folder / "settings.yaml").exists())
        or _is_a_sweeps_record(folder / "sweep.json")
        for folder in (Path.cwd(), *Path.cwd().parents)
    )


def _is_a_sweeps_record(path: Path) -> bool:
    """Whether this sweep.json is ours, since other programs use that name too."""
    try:
        return {"sweep", "base"} <= json.loads(path.read_bytes()).keys()
    except (OSError, ValueError, AttributeError):
        return False


def search_working_directory() -> None:
    if str(Path.cwd()) not in sys.path and not working_in_a_run():
        sys.path.append(str(Path.cwd()))


def reference_to(code: Callable[..., Any]) -> str:
    """`module:callable` if that imports it. Otherwise its name in angle brackets."""
    module, name = getattr(code, "__module__", None), getattr(code, "__qualname__", "")
    if module != "__main__" and getattr(sys.modules.get(module or ""), name, None) is code:
        return f"{module}:{name}"
    return f"<{getattr(code, '__name__', type(code).__name__).strip('<>')}>"


def is_nameless(reference: str) -> bool:
    return reference.startswith("<")


def describe_error(error: BaseException) -> str:
    """An exception from a user's code in one line, with the place that first raised it."""
    while type(error.__cause__) is type(error):  # SimPy raises a copy of a process's exception
        error = error.__cause__ or error
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if len(frames) > 1 else ""
    return f"{type(error).__name__}: {str(error).rstrip('.')}{place}"


def import_module(name: str, setting: str) -> ModuleType:
    search_working_directory()
    try:
        return importlib.import_module(name)
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(
            f"{error.name}."
        )
        remedy = "Write module:callable, with the module installed or in the working directory."
        raise UserError(
            f"{setting}: can't import '{name}' ({type(error).__name__}: {error}). "
            + (remedy if is_absent or not name else f"To see where: python -c 'import {name}'")
        ) from error


def import_callable(reference: str, setting: str) -> Callable[..., Any]:
    search_working_directory()
    if ":" in reference:
        import_module(reference.partition(":")[0], setting)
    try:
        found = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{setting}: can't import '{reference}' ({error}). Write module:callable, "
            "with the module installed or in the working directory."
        ) from error
    if not callable(found):
        raise UserError(f"{setting}: '{reference}' can't be called. Name a class or a function.")
    return found
