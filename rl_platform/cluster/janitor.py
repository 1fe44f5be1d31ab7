"""A process that cleans up after this one, even if this one is killed.

It also runs as a script, so it imports nothing of ours.
"""

import json
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

MARKER = "RLP_JANITOR"
CLEAN_UP = "clean up\n"  # an explicit message, since a forked child may hold the pipe open


class Janitor:
    """Cleans up when its `with` block ends, or when this process dies.

    It kills the processes that were started with its `environment`, and their descendants, and
    removes its `scratch` folder and those given to `remove`.
    """

    def __init__(self, parent: str | None = None) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="rlp-", dir=parent))
        token = secrets.token_hex(16)
        # Without SPT_NOENV, a process that sets its title overwrites its environment.
        self.environment = {MARKER: token, "SPT_NOENV": "1"}
        self._folders: set[Path] = set()
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, token],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,  # out of reach of a signal to our whole group
        )
        self.remove(self.scratch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.clean_up()

    def remove(self, folder: Path) -> None:
        self._folders.add(folder)
        self._send()

    def keep(self, folder: Path) -> None:
        self._folders.discard(folder)
        self._send()

    def clean_up(self) -> None:
        if self._process.returncode is None:
            self._process.communicate(CLEAN_UP)

    def _send(self) -> None:
        with suppress(BrokenPipeError):  # losing the janitor must not end a run
            print(json.dumps(list(map(str, self._folders))), file=self._process.stdin, flush=True)


def _serve(token: str) -> None:
    folders = []
    for line in sys.stdin:  # which ends when its writer dies
        if line == CLEAN_UP:
            break
        folders = json.loads(line)
    while marked := _marked_processes(token):  # again, for any started meanwhile
        for process in marked:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(marked, timeout=0.05)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _marked_processes(token: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [each for each in processes if (each.info["environ"] or {}).get(MARKER) == token]


if __name__ == "__main__":
    _serve(sys.argv[1])
