"""Files that are whole or absent, and that hold data but never code."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from rl_platform.errors import RunError, UserError

FORMAT_VERSION = 1
ARRAY = "$array"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        reason = getattr(error, "strerror", None) or error
        raise RunError(f"Can't write {path}: {reason}. What was saved before is whole.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the path's place in one step."""
    draft = path.with_name(f".{path.name}.draft")
    with writing(path):
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def save_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def save_json(path: Path, data: Any) -> None:
    save_text(path, json.dumps(data, indent=2) + "\n")


def save_tree(path: Path, kind: str, tree: Mapping[str, Any]) -> None:
    """Arrays go in as tensors, and the rest as JSON in the header, with references to them."""
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[str(len(arrays))] = np.asarray(value, order="C")
        return {ARRAY: str(len(arrays) - 1)}

    document = {"kind": kind, "format_version": FORMAT_VERSION, "tree": tree}
    header = {"rl-platform": json.dumps(document, default=set_aside)}
    with replacing(path) as draft:
        draft.touch()
        usual_mode = draft.stat().st_mode
        save_file(arrays, draft, header)
        draft.chmod(usual_mode)  # safetensors may write for the owner alone


def load_tree(path: Path, kind: str) -> dict[str, Any]:
    try:
        with safe_open(path, framework="numpy") as file:
            document = json.loads(
                (file.metadata() or {})["rl-platform"],
                object_hook=lambda node: file.get_tensor(node[ARRAY]) if ARRAY in node else node,
            )
        found, version, tree = document["kind"], document["format_version"], document["tree"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path}: not a {kind} file, or a damaged one ({error}).") from error
    if found != kind:
        raise UserError(f"{path}: this is a {found}, not a {kind}. Name the run's folder.")
    require_known_version(path, version)
    return tree


def require_known_version(path: Path, version: Any) -> None:
    if version != FORMAT_VERSION:
        raise UserError(
            f"{path}: its format version is {version}, and this release reads "
            f"{FORMAT_VERSION}. Upgrade rl-platform."
        )
