"""Import the code that a user's settings name."""

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rl_platform.core.errors import UserError


def working_in_a_run() -> bool:
    """Runs get passed around, and opening one must not run code that came with it."""
    return any(
        (folder / "run.json").exists() and (folder / "settings.yaml").exists()
        for folder in (Path.cwd(), *Path.cwd().parents)
    )


def search_working_directory() -> None:
    if str(Path.cwd()) not in sys.path and not working_in_a_run():
        sys.path.append(str(Path.cwd()))


def import_callable(reference: str, setting: str) -> Callable[..., Any]:
    search_working_directory()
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
