"""Checkpoints: one file each, of which the last few are kept."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rl_platform.core.errors import UserError
from rl_platform.core.files import writing
from rl_platform.runs.files import load_tree, save_tree


def save_checkpoint(folder: Path, state: Mapping[str, Any], keep: int) -> None:
    older = checkpoint_paths(folder)
    number = int(older[-1].stem) + 1 if older else 0
    with writing(folder):
        folder.mkdir(exist_ok=True)
        for abandoned_draft in folder.glob(".*"):
            abandoned_draft.unlink()
    save_tree(folder / f"{number:06}.safetensors", "checkpoint", state)
    for path in checkpoint_paths(folder)[:-keep]:
        path.unlink()


def load_checkpoint(folder: Path, warn: Callable[[str], None]) -> dict[str, Any] | None:
    """The newest checkpoint that can be read, or None if none was ever saved."""
    paths = checkpoint_paths(folder)
    for path in reversed(paths):
        try:
            return load_tree(path, "checkpoint")
        except UserError as error:
            if path == paths[0]:
                raise UserError(
                    f"{error} No checkpoint is left that can be read. Restore one from a copy, "
                    "or start a new run with init_from set to this one."
                ) from error
            warn(f"{error} Using the one before it.")
    return None


def checkpoint_paths(folder: Path) -> list[Path]:
    """The checkpoints' paths, oldest first."""
    paths = [path for path in folder.glob("*.safetensors") if path.stem.isdecimal()]
    return sorted(paths, key=lambda path: int(path.stem))
