"""Nested arrays and plain data, saved as safetensors files, which never hold code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from rl_platform.core.errors import UserError
from rl_platform.core.files import replacing

FORMAT_VERSION = 1  # of records and exhibits
# Of policies and checkpoints. Version 2 adds keys, whose defaults give what version 1 meant.
TREE_VERSION = 2
ARRAY = "$array"


class DamagedFileError(UserError):
    """A file is not what was saved, or was never one of ours."""


def save_tree(path: Path, kind: str, tree: Mapping[str, Any]) -> None:
    """Arrays go in as tensors, and the rest as JSON in the header, with references to them."""
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[str(len(arrays))] = np.asarray(value, order="C")
        return {ARRAY: str(len(arrays) - 1)}

    plain = json.loads(json.dumps(tree, default=set_aside))
    document = {"kind": kind, "format_version": TREE_VERSION, "tree": plain}
    header = {"rl-platform": json.dumps(document | {"crc32": _checksum(plain, arrays)})}
    with replacing(path) as draft:
        draft.touch()
        usual_mode = draft.stat().st_mode
        save_file(arrays, draft, header)
        draft.chmod(usual_mode)  # safetensors may write for the owner alone


def load_tree(path: Path, kind: str) -> dict[str, Any]:
    try:
        with safe_open(path, framework="numpy") as file:
            header = (file.metadata() or {})["rl-platform"]
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        document = json.loads(header)
        found, version = document["kind"], document["format_version"]
        is_checked = version <= TREE_VERSION and "crc32" in document  # the first release wrote none
        if is_checked and document["crc32"] != _checksum(document["tree"], arrays):
            raise ValueError("its checksum is wrong")
        tree = json.loads(
            header, object_hook=lambda node: arrays[node[ARRAY]] if ARRAY in node else node
        )["tree"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{path}: not a {kind} file, or a damaged one ({error}).") from error
    if found != kind:
        raise UserError(f"{path}: this is a {found}, not a {kind}. Name the run's folder.")
    require_known_version(path, version, TREE_VERSION)
    return tree


def require_known_version(path: Path, version: Any, newest: int = FORMAT_VERSION) -> None:
    if version not in range(1, newest + 1):
        raise UserError(
            f"{path}: its format version is {version}, and this release reads up to "
            f"{newest}. Upgrade rl-platform."
        )


def _checksum(plain_tree: Any, arrays: Mapping[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(plain_tree).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
