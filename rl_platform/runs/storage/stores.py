"""A folder that is not on this machine, and a local copy that is kept in step with it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Protocol
from urllib.parse import urlsplit

from rl_platform.core.errors import UserError
from rl_platform.core.files import replacing


class Store(Protocol):
    """Files by their names below one folder. Each is written whole or not at all."""

    def names(self, deep: bool = True) -> list[str]:
        """Of the files at any depth, or else of the files and folders directly inside."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def delete(self, name: str) -> None: ...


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
            files, root = fs.FileSystem.from_uri(location)
        except (ArrowException, OSError) as error:
            raise UserError(f"{location}: can't be opened ({error}). Check the URI.") from error
        return cls(files, root.rstrip("/"), str(location))

    def __str__(self) -> str:
        return self.label

    def below(self, name: str) -> "ArrowStore":
        return ArrowStore(self.files, f"{self.root}/{name}", name)

    def names(self, deep: bool = True) -> list[str]:
        from pyarrow.fs import FileSelector

        found = self.files.get_file_info(FileSelector(self.root, True, recursive=deep))
        return [each.path[len(self.root) + 1 :] for each in found if each.is_file or not deep]

    def read(self, name: str) -> bytes | None:
        try:
            with self.files.open_input_file(f"{self.root}/{name}") as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes) -> None:
        if self.files.type_name == "local":
            path = Path(self.root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(content)
        else:  # an object store shows nothing until an upload is complete
            with self.files.open_output_stream(f"{self.root}/{name}", compression=None) as file:
                file.write(content)

    def delete(self, name: str) -> None:
        self.files.delete_file(f"{self.root}/{name}")


class Mirror:
    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder = store, folder
        self._synced: dict[str, tuple[int, ...]] = {}  # each file's stamp when it last travelled

    def fetch(self, wanted: Callable[[str], bool]) -> None:
        for name in self.store.names():
            content = self.store.read(name) if _is_mirrored(name) and wanted(name) else None
            if content is not None:
                path = self.folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                self._synced[name] = _stamp(path)

    def send(self) -> None:
        """A checkpoint follows the logs that it counts on, and precedes any deletion."""
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        names = list(filter(_is_mirrored, (p.relative_to(self.folder).as_posix() for p in paths)))
        for name in sorted(names, key=lambda name: name.startswith("checkpoints/")):
            if (stamp := _stamp(self.folder / name)) != self._synced.get(name):
                self.store.write(name, (self.folder / name).read_bytes())
                self._synced[name] = stamp
        for name in self._synced.keys() - set(names):
            self.store.delete(name)
            del self._synced[name]


def _is_mirrored(name: str) -> bool:
    """Locks and drafts stay where they are, and no name may lead out of the folder."""
    path = PurePosixPath(name)
    return not path.is_absolute() and not any(part.startswith(".") for part in path.parts)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
