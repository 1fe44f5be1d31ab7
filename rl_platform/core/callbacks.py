"""Hooks into a run, for `train(callbacks=[...])`. They run in the process that called it."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from rl_platform.core.errors import UserError


class LiveRun:
    """What a callback can see of a run, and do to it."""

    def __init__(self, path: Path | str) -> None:
        self.path, self.steps = path, 0
        self._is_stopping = False
        self._env_attributes: dict[str, Any] = {}

    def stop(self) -> None:
        """End the run as if its budget were spent."""
        self._is_stopping = True

    def set_env_attr(self, name: str, value: Any) -> None:
        """Set an attribute in every training environment, from its next fragment on."""
        self._env_attributes = self._env_attributes | {name: value}


class Callback:
    """The base class of callbacks. Override the hooks that you need."""

    def on_metrics(self, run: LiveRun, metrics: Mapping[str, Any]) -> None:
        """Called with each new row of progress.csv."""

    def on_episode(self, run: LiveRun, episode: Mapping[str, float]) -> None:
        """Called for each training episode, with its `return` and `length`."""

    def on_validation(self, run: LiveRun, score: float) -> None:
        """Called with a policy's mean return on the validation episodes."""

    def on_checkpoint(self, run: LiveRun) -> None:
        """Called after a checkpoint has been saved under `run.path`."""

    def on_end(self, run: LiveRun, evaluation: Mapping[str, Any] | None) -> None:
        """Called with the final evaluation, or None if the run was interrupted or failed."""


MetricsFunction = Callable[[LiveRun, Mapping[str, Any]], object]


class CallbackList:
    """Calls each of a run's callbacks, and holds their requests, such as to stop."""

    def __init__(self, callbacks: Iterable[Callback | MetricsFunction] = ()) -> None:
        self.callbacks = list(map(_as_callback, callbacks))
        self.run = LiveRun("")
        self.evaluation: Mapping[str, Any] | None = None  # for `on_end`, once there is one

    @property
    def is_stopping(self) -> bool:
        return self.run._is_stopping

    @property
    def env_attributes(self) -> Mapping[str, Any]:
        """The attributes to set on training environments. Each change makes a new mapping."""
        return self.run._env_attributes

    def tell(self, event: str, *args: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, event)(self.run, *args)


class _OnMetrics(Callback):
    def __init__(self, function: MetricsFunction) -> None:
        self.function = function

    def on_metrics(self, run: LiveRun, metrics: Mapping[str, Any]) -> None:
        self.function(run, metrics)


def _as_callback(given: Any) -> Callback:
    if isinstance(given, type) and issubclass(given, Callback):
        given = given()
    if isinstance(given, Callback):
        events = [name for name in dir(Callback) if name.startswith("on_")]
        own = (name for name in dir(given) if name.startswith("on_") and name not in events)
        if unknown := next(own, None):
            raise UserError(f"callbacks: {unknown} would never be called. Use {', '.join(events)}.")
        return given
    if isinstance(given, type) or not callable(given):
        raise UserError(
            f"callbacks: {given!r:.60} is neither an rl_platform.Callback nor a function of "
            "(run, metrics)."
        )
    return _OnMetrics(given)
