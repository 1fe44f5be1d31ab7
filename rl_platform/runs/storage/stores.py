"""Reads and writes a folder's files, on a disk or in an object store."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

from rl_platform.core.errors import UserError
from rl_platform.core.files import replacing

ANSWER_S = 15.0
SLOWEST_BYTES_PER_S = 50_000
GCS_RETRIES_S = 5  # Arrow's own 15 minutes could let a stale write land on top of a newer one

Result = TypeVar("Result")


class Store(Protocol):
    """Files by their names below one folder. Each is written whole or not at all."""

    def names(self, deep: bool = True) -> list[str]:
        """The names of the files at any depth, or else of the files and folders directly inside."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def delete(self, name: str) -> None:
        """Delete a file, unless it is gone already."""


@dataclass(frozen=True)
class ArrowStore:
    """Any file system that Arrow has a URI for."""

    files: Any
    root: str
    label: str

    @classmethod
    def at(cls, location: str | Path) -> "ArrowStore":
        from pyarrow import ArrowException, fs

        if isinstance(location, str) and urlsplit(location).password:
            raise UserError("A URI is printed and logged. Put its credentials in the environment.")
        try:
            files, root = _in_time(lambda: fs.FileSystem.from_uri(_with_few_retries(location)))
        except (ArrowException, OSError) as error:
            raise UserError(f"{location}: can't be opened ({error}). Check the URI.") from error
        return cls(files, root.rstrip("/"), str(location))

    def __str__(self) -> str:
        return self.label

    def below(self, name: str) -> "ArrowStore":
        return ArrowStore(self.files, f"{self.root}/{name}", name)

    def names(self, deep: bool = True) -> list[str]:
        from pyarrow.fs import FileSelector

        selector = FileSelector(self.root, True, recursive=deep)
        found = _in_time(lambda: self.files.get_file_info(selector))
        return [each.path[len(self.root) + 1 :] for each in found if each.is_file or not deep]

    def read(self, name: str) -> bytes | None:
        try:
            file = _in_time(lambda: self.files.open_input_file(f"{self.root}/{name}"))
            return _in_time(file.read, file.size())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes) -> None:
        if self.files.type_name == "local":
            path = Path(self.root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(content)
        else:
            _in_time(lambda: self._upload(name, content), len(content))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            _in_time(lambda: self.files.delete_file(f"{self.root}/{name}"))

    def _upload(self, name: str, content: bytes) -> None:
        """Upload a file. This is atomic, as an object store shows only completed uploads."""
        with self.files.open_output_stream(f"{self.root}/{name}", compression=None) as file:
            file.write(content)


def _in_time(request: Callable[[], Result], size: int = 0) -> Result:
    """Give up on a store that is silent. Arrow can block for minutes, and ignores signals."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(request())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # a pool's thread would hold up the exit
    if not wait([outcome], limit_s := ANSWER_S + size / SLOWEST_BYTES_PER_S).done:
        raise TimeoutError(f"no answer in {limit_s:.0f} s")
    return outcome.result()


def _with_few_retries(location: str | Path) -> str | Path:
    if not str(location).startswith(("gs://", "gcs://")) or "retry_limit_seconds=" in str(location):
        return location
    return f"{location}{'&' if '?' in str(location) else '?'}retry_limit_seconds={GCS_RETRIES_S}"
