"""Copies a run's settings and metrics to the MLflow store that MLFLOW_TRACKING_URI names."""

import os
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from rl_platform.core.callbacks import Callback, LiveRun
from rl_platform.core.errors import UserError, require_extra
from rl_platform.runs.directory import RunDirectory

DEFAULT_EXPERIMENT = "rl-platform"


class MLflowLog(Callback):
    """A resumed run goes on in the MLflow run that it began."""

    def __init__(self, folder: RunDirectory, announce: Callable[[str], None]) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        require_extra("mlflow", "mlflow")
        from mlflow import MlflowClient

        self.announce, self._has_warned = announce, False
        try:
            self.client = MlflowClient()
            self.id = folder.record().get("mlflow_run") or self._begin(folder)
            self.client.update_run(self.id, "RUNNING")
        except Exception as error:  # each kind of store raises its own
            raise UserError(f"output.mlflow: {error} Check MLFLOW_TRACKING_URI.") from error

    def on_metrics(self, run: LiveRun, metrics: Mapping[str, Any]) -> None:
        from mlflow.entities import Metric

        now = int(1000 * time.time())
        numbers = [
            Metric(_key(name), float(value), now, run.steps)
            for name, value in metrics.items()
            if isinstance(value, int | float)
        ]
        self._attempt(self.client.log_batch, numbers)

    def on_end(self, run: LiveRun, evaluation: Mapping[str, Any] | None) -> None:
        self.on_metrics(run, {f"evaluation/{k}": v for k, v in (evaluation or {}).items()})
        self._attempt(self.client.set_terminated, "FINISHED" if evaluation else "KILLED")

    def _begin(self, folder: RunDirectory) -> str:
        from mlflow.entities import Param

        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", DEFAULT_EXPERIMENT)
        found = self.client.get_experiment_by_name(name)
        experiment = found.experiment_id if found else self.client.create_experiment(name)
        tags = {"folder": str(folder.location)}
        run_id = self.client.create_run(experiment, tags=tags, run_name=folder.name).info.run_id
        (settings,) = pd.json_normalize(folder.settings().model_dump(mode="json")).to_dict(
            "records"
        )
        self.client.log_batch(run_id, params=[Param(_key(k), str(v)) for k, v in settings.items()])
        folder.amend(mlflow_run=run_id)
        return run_id

    def _attempt(self, method: Callable[..., Any], argument: Any) -> None:
        """The run's own files hold everything, so a store that fails is no reason to lose it."""
        try:
            method(self.id, argument)
        except Exception as error:
            if not self._has_warned:
                self.announce(f"Note: MLflow is missing some of this run ({error}).")
            self._has_warned = True


def _key(name: Any) -> str:
    return re.sub(r"[^\w./ -]", "_", str(name))
