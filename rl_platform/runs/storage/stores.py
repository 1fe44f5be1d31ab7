"""Folders that may not be on this machine."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from rl_platform.core.errors import UserError
from rl_platform.core.files import replacing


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
        with suppress(FileNotFoundError):
            self.files.delete_file(f"{self.root}/{name}")
