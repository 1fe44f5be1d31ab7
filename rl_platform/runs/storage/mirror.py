"""Synchronises a local folder with a folder in a store."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from rl_platform.runs.storage.stores import Store

RECORDS = ("run.json", "sweep.json")


class Mirror:
    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder = store, folder
        self._synced: dict[str, tuple[int, ...]] = {}  # inode, size and mtime at the last transfer

    def fetch(self, wanted: Callable[[str], bool]) -> None:
        for name in self.store.names():
            content = self.store.read(name) if _is_mirrored(name) and wanted(name) else None
            if content is not None:
                path = self.folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                self._synced[name] = _stamp(path.stat())

    def send(self) -> None:
        """Upload what has changed, and what the store has lost.

        Records go after the files that they describe, then checkpoints, which refer to the logs,
        and deletions last. So an interrupted upload leaves a run that can be resumed.
        """
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        names = list(filter(_is_mirrored, (p.relative_to(self.folder).as_posix() for p in paths)))
        names.sort(key=lambda name: (name.startswith("checkpoints/"), name in RECORDS, name))
        with ExitStack() as stack:
            # All are opened first, as the run may replace or delete them during a slow upload.
            files = {name: stack.enter_context((self.folder / name).open("rb")) for name in names}
            stored = set(self.store.names(deep=any("/" in name for name in names)))
            for name, file in files.items():
                stamp = _stamp(os.fstat(file.fileno()))
                if stamp != self._synced.get(name) or name not in stored:
                    self.store.write(name, file.read())
                    self._synced[name] = stamp
        for name in self._synced.keys() - set(names):
            self.store.delete(name)
            del self._synced[name]


def _is_mirrored(name: str) -> bool:
    """Skip locks and temporary files, and any name that leads out of the folder."""
    path = PurePosixPath(name)
    return not path.is_absolute() and not any(part.startswith(".") for part in path.parts)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns
