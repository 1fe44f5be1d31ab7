"""Copies a run's settings and metrics to the MLflow store that MLFLOW_TRACKING_URI names."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from rl_platform.core.callbacks import Callback, LiveRun
from rl_platform.core.errors import UserError, require_extra
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.rows import ITERATION, read_rows

DEFAULT_EXPERIMENT = "rl-platform"
SEND_EVERY_S, ROWS_PER_REQUEST = 2.0, 20
FIRST_ANSWER_S, LAST_ANSWER_S = 5.0, 30.0  # how long a run waits for MLflow as it starts and ends
# By default MLflow spends minutes on one request. The next round of sending is our retry.
CLIENT_DEFAULTS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}


class MLflowLog(Callback):
    """Sends from a thread, so that an outage never holds up training.

    After an outage or a resume, the same MLflow run gets what it lacks from the run's own files.
    """

    def __init__(self, folder: RunDirectory, announce: Callable[[str], None]) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        require_extra("mlflow", "mlflow")
        from mlflow.exceptions import MlflowException

        self._folder, self._announce = folder, announce
        self._id = self._recorded_id = folder.record().get("mlflow_run")
        self._rows: deque[Mapping[str, Any]] = deque()
        self._evaluation: Mapping[str, Any] | None = None
        self._client: Any = None  # None until MLflow has all earlier rows
        self._error: Exception | None = None
        self._requests, self._has_warned = 0, False
        self._has_tried, self._has_ended = threading.Event(), threading.Event()
        self._defaults = {k: v for k, v in CLIENT_DEFAULTS.items() if k not in os.environ}
        os.environ.update(self._defaults)
        self._sender = threading.Thread(target=self._keep_sending, daemon=True)
        self._sender.start()
        self._has_tried.wait(FIRST_ANSWER_S)
        if isinstance(error := self._error, MlflowException) and _is_refusal(error):
            self._close()
            raise UserError(f"output.mlflow: {error} Check MLFLOW_TRACKING_URI.") from error
        self._record_id()

    def on_metrics(self, run: LiveRun, metrics: Mapping[str, Any]) -> None:
        self._rows.append(metrics)
        self._record_id()
        if (error := self._error) and not self._has_warned:
            self._announce(f"Note: MLflow is out of reach, and will catch up later. {error}")
        self._has_warned = error is not None

    def on_end(self, run: LiveRun, evaluation: Mapping[str, Any] | None) -> None:
        self._evaluation = evaluation
        self._close()
        self._record_id()
        if self._error or self._sender.is_alive():
            self._announce(
                "Note: MLflow lacks some of this run. Once it is back, this sends the rest: "
                f"rlp resume {run.path}"
            )

    def _record_id(self) -> None:
        """Save the MLflow run's id in the run's record. Only the run's own thread may call this."""
        if self._id != self._recorded_id:
            self._recorded_id = self._id
            self._folder.amend(mlflow_run=self._id)

    def _close(self) -> None:
        """Wait for the sender for as long as MLflow keeps answering it."""
        self._has_ended.set()
        answered = None
        while self._sender.is_alive() and answered != self._requests:
            answered = self._requests
            self._sender.join(LAST_ANSWER_S)
        for name in self._defaults:
            os.environ.pop(name, None)

    def _keep_sending(self) -> None:
        while True:
            is_last = self._has_ended.is_set()
            try:
                self._send(is_last)
                self._error = None
            except Exception as error:  # each kind of store raises its own
                self._client, self._error = None, error
                self._rows.clear()
            self._has_tried.set()
            if is_last:
                return
            self._has_ended.wait(SEND_EVERY_S)

    def _send(self, is_last: bool) -> None:
        if self._client is None:
            self._catch_up()
        self._log([self._rows.popleft() for _ in range(len(self._rows))])
        if is_last:
            figures = {f"evaluation/{k}": v for k, v in (self._evaluation or {}).items()}
            steps = self._folder.record().get("steps", 0)
            self._client.log_batch(self._id, _metrics(figures, time.time(), steps))
            self._client.set_terminated(self._id, "FINISHED" if figures else "KILLED")

    def _catch_up(self) -> None:
        from mlflow import MlflowClient
        from mlflow.entities import Param

        self._client = client = MlflowClient()
        if self._id is None:
            name = os.environ.get("MLFLOW_EXPERIMENT_NAME", DEFAULT_EXPERIMENT)
            found = client.get_experiment_by_name(name)
            experiment = found.experiment_id if found else client.create_experiment(name)
            tags, run_name = {"folder": str(self._folder.location)}, self._folder.name
            self._id = client.create_run(experiment, tags=tags, run_name=run_name).info.run_id
        client.update_run(self._id, "RUNNING")
        logged = client.get_run(self._id).data
        if not logged.params:
            settings = self._folder.settings().model_dump(mode="json")
            (flat,) = pd.json_normalize(settings).to_dict("records")
            client.log_batch(self._id, params=[Param(_key(k), str(v)) for k, v in flat.items()])
        self._rows.clear()  # they are in the files too
        last = logged.metrics.get(ITERATION, 0)
        self._log([row for row in read_rows(self._folder.path) if row[ITERATION] > last])

    def _log(self, rows: list[Mapping[str, Any]]) -> None:
        for first in range(0, len(rows), ROWS_PER_REQUEST):
            metrics = [
                metric
                for row in rows[first : first + ROWS_PER_REQUEST]
                for metric in _metrics(row, row["timestamp"], row["timesteps_total"])
            ]
            self._client.log_batch(self._id, metrics)
            self._requests += 1


def _is_refusal(error: Any) -> bool:
    """Whether an error means a wrong address, name or password, and not an outage."""
    return error.get_http_status_code() in (400, 401, 403, 404)


def _metrics(figures: Mapping[str, Any], at_s: float, steps: int) -> list[Any]:
    from mlflow.entities import Metric

    return [
        Metric(_key(name), float(value), int(1000 * at_s), steps)
        for name, value in figures.items()
        if isinstance(value, int | float)
    ]


def _key(name: Any) -> str:
    return re.sub(r"[^\w./ -]", "_", str(name))
