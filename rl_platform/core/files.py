"""Write files whole or not at all, and never over a file of the user's own."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from rl_platform.core.errors import RunError, UserError

REPORT = "report.html"  # in the folder of a run or a sweep

FileKind = Callable[[Path], bool]  # tells whether an existing file is of that kind


def refuse_overwrite(path: Path | None, force: bool, own_kind: FileKind | None = None) -> None:
    """Refuse a path that holds something, unless it is `own_kind` or the user gave --force.

    Call it before the work starts. Only plans, pages and tables may replace their own kind.
    """
    if path is None or force or not path.exists():
        return
    try:
        if path.is_dir():
            replaceable = not any(path.iterdir())
        else:
            replaceable = not path.stat().st_size or bool(own_kind and own_kind(path))
    except OSError:
        replaceable = False
    if not replaceable:
        raise UserError(f"{path} already exists. Give another name, or --force to replace it.")


def starts_with(pattern: str) -> FileKind:
    """The kind of text file whose start matches a regular expression, such as a CSV header."""

    def matches(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return bool(re.match(pattern, file.read(100_000)))

    return matches


# A page made from templates/page.html.
is_page = starts_with(
    r"<!doctype html>\n(.*\n){4}.*default-src 'none'; script-src 'unsafe-inline'; style-src"
)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        reason = getattr(error, "strerror", None) or error
        raise RunError(f"Can't write {path}: {reason}. What was saved before is whole.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which then atomically replaces `path`."""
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
