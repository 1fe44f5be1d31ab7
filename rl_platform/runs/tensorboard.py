"""A run's metrics as TensorBoard curves, under the tags that Tune gives them."""

import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

NOT_CURVES = {"done", "timestamp", "timesteps_total", "training_iteration"}


class EventWriter:
    """Starts its file afresh."""

    def __init__(self, folder: Path) -> None:
        _import_tensorboardx()
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.record_writer import RecordWriter

        self._event = Event
        self._file = RecordWriter(str(folder / "events.out.tfevents.0.rl-platform"))
        self._file.write(Event(file_version="brain.Event:2").SerializeToString())

    def add(self, row: Mapping[str, Any]) -> None:
        event = self._event(wall_time=row["timestamp"], step=row["timesteps_total"])
        for key, value in row.items():
            if isinstance(value, int | float) and key not in NOT_CURVES:
                event.summary.value.add(tag=f"ray/tune/{key}", simple_value=value)
        self._file.write(event.SerializeToString())
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def _import_tensorboardx() -> None:
    """It imports torch if it can, which would be most of the logger actor's start and memory."""
    if "torch" not in sys.modules:
        sys.modules["torch"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("tensorboardX")
        finally:
            del sys.modules["torch"]
