"""Trees of arrays and plain data, as safetensors files, which never hold code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from rl_platform.core.errors import UserError
from rl_platform.core.files import replacing

FORMAT_VERSION = 1
ARRAY = "$array"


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
