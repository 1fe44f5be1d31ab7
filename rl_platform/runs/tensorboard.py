"""A run's metrics as TensorBoard curves, under the tags that Tune gives them, and its settings."""

import importlib
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

FILE = "events.out.tfevents.{}.rl-platform"
SCORE = "best_validation_return"
NOT_CURVES = {"done", "timestamp", "timesteps_total", "training_iteration"}


class EventWriter:
    """Writes a new event file after those that a run has, since TensorBoard never rereads one."""

    def __init__(
        self, folder: Path, kept_rows: Sequence[Mapping[str, Any]], settings: Mapping[str, Any]
    ) -> None:
        """Start a file that tells TensorBoard to discard earlier files' data after `kept_rows`."""
        import_tensorboardx()
        from tensorboardX.proto.event_pb2 import Event, SessionLog
        from tensorboardX.record_writer import RecordWriter

        numbers = [path.name.split(".")[3] for path in folder.glob(FILE.format("[0-9]*"))]
        number = f"{max(map(int, numbers)) + 1:06}" if numbers else "0"  # which sorts first
        self._event, self._file = Event, RecordWriter(str(folder / FILE.format(number)))
        self._write(Event(file_version="brain.Event:2"))
        if numbers:
            step = kept_rows[-1]["timesteps_total"] + 1 if kept_rows else 0
            for _ in range(2):  # TensorBoard doesn't treat a run's first START as a restart
                self._write(Event(step=step, session_log=SessionLog(status=SessionLog.START)))
        else:
            self._add_hparams(settings)  # TensorBoard keeps the first that it reads
            for row in kept_rows:
                self.add(row)

    def add(self, row: Mapping[str, Any]) -> None:
        event = self._event(wall_time=row["timestamp"], step=row["timesteps_total"])
        for key, value in row.items():
            if isinstance(value, int | float) and key not in NOT_CURVES:
                event.summary.value.add(tag=f"ray/tune/{key}", simple_value=value)
        if SCORE in row:  # the HPARAMS tab shows the first few tags by the alphabet
            event.summary.value.add(tag=f"hparams/{SCORE}", simple_value=row[SCORE])
        self._write(event)

    def close(self) -> None:
        self._file.close()

    def _add_hparams(self, settings: Mapping[str, Any]) -> None:
        """Only a session's start. TensorBoard finds the columns itself, from all that it shows."""
        from tensorboardX.summary import hparams

        values = {
            key: value if isinstance(value, str | int | float | None) else json.dumps(value)
            for key, value in settings.items()
        }
        _, session_start, _ = hparams(values, {})
        self._write(self._event(summary=session_start))

    def _write(self, event: Any) -> None:
        self._file.write(event.SerializeToString())
        self._file.flush()


def import_tensorboardx() -> None:
    """Import tensorboardX without torch, which would dominate the logger's start and memory."""
    if hides_torch := "torch" not in sys.modules:
        sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("tensorboardX")
    finally:
        if hides_torch:
            del sys.modules["torch"]
