"""A folder of results with one writer: on this machine, or in a store with a local copy."""

import json
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Self

from filelock import FileLock, Timeout

from rl_platform.core.errors import RunError, UserError
from rl_platform.core.files import REPORT, save_json
from rl_platform.runs import files
from rl_platform.runs.storage.lease import LEASE, Lease, await_expiry
from rl_platform.runs.storage.locations import (
    Location,
    home_root,
    joined,
    last_part,
    located,
    persistent_location,
    results_root,
)
from rl_platform.runs.storage.mirror import Mirror
from rl_platform.runs.storage.stores import ArrowStore, Store
from rl_platform.runs.storage.uploader import Uploader

LOCK = ".lock"
EVENTS = "events.log"


class Folder:
    """A folder whose files are read and written under `path`.

    If that is the local copy of a folder in a store, `publish` uploads them.
    """

    kind: ClassVar[str]  # its record is the JSON file of this name
    written_before_record: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, place: Path | Store) -> None:
        self.location = place if isinstance(place, Path) else str(place)
        self.name = place.name if isinstance(place, Path) else last_part(str(place))
        self._mirror: Mirror | None = None
        self._lease: Lease | None = None
        self._uploader: Uploader | None = None
        self._is_out_of_reach = False
        if isinstance(place, Path):
            self.path = place
        else:
            self.path = Path(tempfile.mkdtemp(prefix=f"rlp-{self.name:.40}-"))
            self._removal = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
            self._mirror = Mirror(place, self.path)

    @classmethod
    def create(cls, out: Location | None, label: str) -> Self:
        """Create the folder. It may exist if it is empty, or if its writer died before starting."""
        name = f"{label}_{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(3)}"
        folder = cls(persistent_location(joined(results_root(), name) if out is None else out))
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            if not folder._is_unused():
                raise FileExistsError
            (folder.path / EVENTS).touch()
        except FileExistsError as error:
            raise UserError(
                f"--out: {folder.location} already holds something. Name a new folder, "
                f"or continue a {cls.kind} there with 'rlp resume'."
            ) from error
        except OSError as error:
            setting, reason = "RLP_RESULTS" if out is None else "--out", error.strerror or error
            raise UserError(f"{setting}: can't write to {folder.location}: {reason}.") from error
        return folder

    @classmethod
    def find(cls, location: Location) -> Path | Store | None:
        """Where the folder is, if it exists. In a Ray job, also looks where `create` put it."""
        name = f"{cls.kind}.json"
        for interpret in (located, persistent_location):
            place = interpret(location)
            with reaching(location):
                if (place / name).is_file() if isinstance(place, Path) else place.read(name):
                    return place
        return None

    @classmethod
    def open(cls, location: Location) -> Self:
        if (place := cls.find(location)) is None:
            raise UserError(
                f"{location}: not a {cls.kind}'s folder, as it has no {cls.kind}.json. "
                "Check the path, or restore a lost run.json or sweep.json from a copy. "
                "If it was killed as it started, repeat the first command."
            )
        folder = cls(place)
        large = ("checkpoints/", REPORT)  # which only a writer needs
        folder._fetch(lambda name: cls._owns(name) and not name.startswith(large))
        folder.record()
        return folder

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Claim the folder for this process to write. A killed process leaves no claim behind."""
        with self._leased(self._mirror) if self._mirror else self._locked():
            try:
                yield
            except (KeyboardInterrupt, SystemExit):  # which may come before `running` begins
                with suppress(UserError, RunError):
                    if self.record()["state"] == "running":
                        self.amend(state="stopped")
                raise

    def publish(self, warn: Callable[[str], None]) -> None:
        """Upload what has changed in a local copy. An outage is reported once, and waited out."""
        error = self._uploader.request() if self._uploader else None
        if error and not self._is_out_of_reach:
            warn(
                f"Note: can't write to {self.location} ({error}). Until it is back, all is saved "
                f"in {self.path}"
            )
        self._is_out_of_reach = error is not None

    def empty(self) -> None:
        """Undo `create`, so that a corrected command can name the same folder."""
        for entry in self.path.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry)
            elif entry.name != LOCK:
                entry.unlink()

    def record(self) -> dict[str, Any]:
        path = self.path / f"{self.kind}.json"
        try:
            record = json.loads(path.read_bytes())
            version = record["format_version"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path}: can't be read ({error}). Restore it from a copy.") from error
        files.require_known_version(path, version)
        return record

    def require_no_record(self) -> None:
        if (self.path / f"{self.kind}.json").exists():
            raise RunError(f"Another {self.kind} began in {self.location} at the same moment.")

    def begin_record(self, **entries: Any) -> None:
        """Write the record, which makes the folder resumable. First write what a resume needs."""
        self.require_no_record()
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        head = {"format_version": files.FORMAT_VERSION, "started": started, "state": "running"}
        save_json(self.path / f"{self.kind}.json", head | entries)
        with reaching(self.location):
            self._send()

    def amend(self, **changes: Any) -> None:
        save_json(self.path / f"{self.kind}.json", self.record() | changes)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Mark the folder as running, and on exit record how the work ended."""
        self.amend(state="running")
        state = "stopped"
        try:
            yield
            state = "finished"
        except Exception as error:
            state = "failed"
            self.log_event(f"Failed: {error}")
            raise
        finally:
            with suppress(RunError):  # a full disk must not hide the first error
                self.amend(state=state)

    def log_event(self, line: str) -> None:
        # On a full disk, the event matters less than the error that it may be reporting.
        with suppress(OSError), (self.path / EVENTS).open("a", encoding="utf-8") as log:
            log.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {line}\n")

    @staticmethod
    def _owns(name: str) -> bool:
        """Whether a file below the folder belongs in its local copy."""
        return True

    def _is_unused(self) -> bool:
        """Whether it is empty, or was left by a start that was killed before it logged anything."""
        store = self._mirror.store if self._mirror else ArrowStore.at(self.path)
        names = set(store.names(deep=False)) - {LOCK, LEASE}
        names -= {name for name in names if name.startswith(".") and name.endswith(".draft")}
        is_abandoned = names <= {EVENTS, *self.written_before_record} and store.read(EVENTS) == b""
        return not names or is_abandoned

    def _fetch(self, wanted: Callable[[str], bool]) -> None:
        if self._mirror:
            with reaching(self.location):
                self._mirror.fetch(wanted)

    def _send(self) -> None:
        if self._mirror and self._lease:
            self._lease.require_held()
            self._mirror.send()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        lock = FileLock(self.path / LOCK)
        try:
            lock.acquire(timeout=0.2)
        except Timeout as error:
            raise UserError(f"{self.path}: a run is writing here. Stop it first.") from error
        except OSError as error:
            raise UserError(f"{self.path}: can't write here: {error.strerror}.") from error
        try:
            if (self.path / LEASE).exists():  # that of a sweep's trial on another node
                await_expiry(ArrowStore.at(self.path))
                (self.path / LEASE).unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    @contextmanager
    def _leased(self, mirror: Mirror) -> Iterator[None]:
        with ExitStack() as stack:
            with reaching(self.location):
                self._lease = stack.enter_context(Lease(mirror.store))
            self._fetch(self._owns)
            self._uploader = Uploader(self._send)
            stack.callback(self._send_or_keep, self._uploader)
            yield

    def _send_or_keep(self, uploader: Uploader) -> None:
        self._uploader = None
        try:
            uploader.finish()
        except (OSError, RunError) as error:
            self._removal.detach()
            with suppress(OSError):  # a temporary folder may not outlast the next boot
                home_root().mkdir(exist_ok=True)
                self.path = Path(shutil.move(self.path, home_root()))
            raise RunError(
                f"Can't write to {self.location} ({error}). All is kept in {self.path}"
            ) from error


def is_locked(folder: Path) -> bool:
    if not (folder / LOCK).exists():
        return False
    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except OSError:  # held, or owned by another user, in which case we trust its record
        return True


@contextmanager
def reaching(location: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{location}: can't be reached ({error.strerror or error}). "
            "Check that it exists, and your access to it."
        ) from error
