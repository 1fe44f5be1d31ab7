"""The only writer of a run's metrics: a line for each episode, and the files of a Tune trial."""

import csv
import json
import mmap
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rl_platform.config.overrides import by_dotted_key
from rl_platform.core.files import replacing, save_json, save_text, writing
from rl_platform.experience.fragment import Episode
from rl_platform.runs.rows import ITERATION, RESULTS, TABLE, read_rows
from rl_platform.runs.rows import Row as Row
from rl_platform.runs.tensorboard import EventWriter, import_tensorboardx

UNDONE = "undone.log"
WHOLE_BYTES, BYTES_PER_THINNING = 100_000_000, 20_000_000  # of episodes.log
# A prime, or environments that finish in turn would have the same few in every sample.
THINNING, MOST_THINNINGS = 7, 4


class LogPosition(NamedTuple):
    """How far the logs have been written."""

    episodes: int = 0
    episode_bytes: int = 0
    result_bytes: int = 0

    @property
    def stride(self) -> int:
        """One episode in this many is logged from here on."""
        thinnings = (self.episode_bytes - WHOLE_BYTES) // BYTES_PER_THINNING + 1
        return THINNING ** min(max(0, thinnings), MOST_THINNINGS)


class Logger:
    """Writes a run's logs at a given position, and moves anything past it to undone.log.

    So a call can be repeated, and a run can go back to a checkpoint, without doubling a row.
    """

    def __init__(self, folder: Path, params: dict[str, Any]) -> None:
        self.folder, self._params = folder, params
        self.episodes, self.results = folder / "episodes.log", folder / RESULTS
        self._position: LogPosition | None = None
        self._columns: list[str] = []
        self._events: EventWriter | None = None
        save_json(folder / "params.json", params)
        import_tensorboardx()  # now, or the first row would hold up training

    def write(self, position: LogPosition, row: Row, episodes: Sequence[Episode]) -> LogPosition:
        with writing(self.results):
            if position != self._position:
                self._rewind_episodes(position.episode_bytes)
                self._rewind_rows(row[ITERATION])
            numbered, stride = enumerate(episodes, position.episodes + 1), position.stride
            lines = "".join(f"{episode_line(n, each)}\n" for n, each in numbered if n % stride == 0)
            episode_bytes = _append(self.episodes, lines.encode())
            result_bytes = _append(self.results, _as_lines([row]).encode())
            self._add_to_table(row)
            assert self._events
            self._events.add(row)
        self._position = LogPosition(position.episodes + len(episodes), episode_bytes, result_bytes)
        return self._position

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _rewind_episodes(self, size: int) -> None:
        """Truncate the log to the whole lines within `size` bytes. Damage may have cut one."""
        with self.episodes.open("ab+") as file:
            if not file.tell():
                return
            with mmap.mmap(file.fileno(), 0) as content:  # which reads only the part searched
                size, is_cut = content.rfind(b"\n", 0, size) + 1, content[-1:] != b"\n"
            if size < file.tell():
                file.seek(size)
                with (self.folder / UNDONE).open("ab") as undone:
                    shutil.copyfileobj(file, undone)
                    undone.write(b"\n" * is_cut)
            file.truncate(size)

    def _rewind_rows(self, next_iteration: int) -> None:
        rows = read_rows(self.folder)
        kept = [row for row in rows if row[ITERATION] < next_iteration]
        if undone := rows[len(kept) :]:
            _append(self.folder / UNDONE, _as_lines(undone).encode())
        save_text(self.results, _as_lines(kept))
        (self.folder / TABLE).unlink(missing_ok=True)
        self._columns = []
        self.close()
        self._events = EventWriter(self.folder, kept, by_dotted_key(self._params))

    def _add_to_table(self, row: Row) -> None:
        if row.keys() <= set(self._columns):
            with (self.folder / TABLE).open("a", encoding="utf-8", newline="") as file:
                csv.DictWriter(file, self._columns).writerow(row)
            return
        rows = read_rows(self.folder)  # a new column, such as the first loss, needs a new header
        self._columns = list(dict.fromkeys(key for each in rows for key in each))
        with (
            replacing(self.folder / TABLE) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.DictWriter(file, self._columns)
            writer.writeheader()
            writer.writerows(rows)


def make_logger(folder: Path, params: dict[str, Any], index: int, restarts: int) -> Logger:
    """Build the logger for a worker pool, from a module that doesn't import torch."""
    return Logger(folder, params)


def episode_line(number: int, episode: Episode) -> str:
    figures = (f"{key}={round(value, 4):.10g}" for key, value in episode.items())
    return " ".join([f"episode={number}", *figures])


def _as_lines(rows: list[Row]) -> str:
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def _append(path: Path, content: bytes) -> int:
    with path.open("ab") as file:
        file.write(content)
        return file.tell()
