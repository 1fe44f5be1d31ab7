"""The only writer of a run's metrics: a line for each episode, and the files of a Tune trial."""

import csv
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rl_platform.core.files import save_json, writing
from rl_platform.experience.fragment import Episode
from rl_platform.runs.tensorboard import EventWriter

Row = dict[str, Any]


class LogPosition(NamedTuple):
    """How far the logs have been written."""

    episodes: int = 0
    episode_bytes: int = 0
    result_bytes: int = 0


class Logger:
    """Each call says where the logs should stand, and whatever lies past that is dropped first.

    So a call can be repeated, and a run can go back to a checkpoint, without doubling a row.
    """

    def __init__(self, folder: Path, params: dict[str, Any]) -> None:
        self.folder = folder
        self.episodes, self.results = folder / "episodes.log", folder / "result.json"
        self.table = folder / "progress.csv"
        self._position: LogPosition | None = None
        self._columns: list[str] = []
        self._events: EventWriter | None = None
        save_json(folder / "params.json", params)

    def write(self, position: LogPosition, row: Row, episodes: Sequence[Episode]) -> LogPosition:
        with writing(self.results):
            if position != self._position:
                self._rewind(position)
            lines = (
                episode_line(position.episodes + i, each) for i, each in enumerate(episodes, 1)
            )
            episode_bytes = _append(self.episodes, "".join(f"{line}\n" for line in lines))
            result_bytes = _append(self.results, json.dumps(row) + "\n")
            self._add_to_table(row)
            assert self._events
            self._events.add(row)
        self._position = LogPosition(position.episodes + len(episodes), episode_bytes, result_bytes)
        return self._position

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _rewind(self, position: LogPosition) -> None:
        for path, size in (
            (self.episodes, position.episode_bytes),
            (self.results, position.result_bytes),
        ):
            with path.open("ab") as file:
                file.truncate(min(size, file.tell()))
        self._columns = []
        self.close()
        self._events = EventWriter(self.folder)
        for row in read_rows(self.folder):
            self._events.add(row)

    def _add_to_table(self, row: Row) -> None:
        """A new column, such as the first loss, means writing the table again."""
        widened = not row.keys() <= set(self._columns)
        if widened:
            keys = (key for each in read_rows(self.folder) for key in each)
            self._columns = list(dict.fromkeys(keys))
        with self.table.open("w" if widened else "a", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, self._columns)
            if widened:
                writer.writeheader()
            writer.writerows(read_rows(self.folder) if widened else [row])


def make_logger(folder: Path, params: dict[str, Any], index: int, restarts: int) -> Logger:
    """For a worker pool. It is here so that the logger's process need not import torch."""
    return Logger(folder, params)


def read_rows(folder: Path) -> Iterator[Row]:
    with (folder / "result.json").open(encoding="utf-8") as file:
        yield from (json.loads(line) for line in file if line.endswith("\n"))


def episode_line(number: int, episode: Episode) -> str:
    figures = (f"{key}={round(value, 4):.10g}" for key, value in episode.items())
    return " ".join([f"episode={number}", *figures])


def _append(path: Path, text: str) -> int:
    with path.open("ab") as file:
        file.write(text.encode())
        return file.tell()
