"""Gathers what the learner reports into rows of metrics, for the logger to write."""

import math
import time
from collections import deque
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from rl_platform.config.operation import FaultSettings
from rl_platform.core.progress import Progress
from rl_platform.experience.fragment import INFO, Episode
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.logger import LogPosition, Row, make_logger
from rl_platform.workers.host import Host
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.pool import WorkerPool

TUNE_NAMES = {"length": "len"}
RECENT_ROWS = 64


class MetricsAggregator:
    def __init__(
        self,
        host: Host,
        run: RunDirectory,
        params: Row,
        faults: FaultSettings,
        announce: Callable[[str], None],
    ) -> None:
        make = partial(make_logger, run.path, params)
        self.pool = WorkerPool(host, "logger", ["logger"], make, faults, announce)
        self.run_name, self._announce = run.name, announce
        self.last_row: Row = {}
        self.recent_rows: deque[Row] = deque(maxlen=RECENT_ROWS)  # since this process began
        self._latest: Row = {}
        self._sums: dict[str, tuple[float, int]] = {}  # each mean's total and count
        self._mark = LogPosition()
        self._start_row(Progress())

    def add(self, result: LearnResult) -> None:
        self._episodes += result.episodes
        self._updates += result.updates
        self._latest |= result.metrics
        for key in result.episodes[0] if result.episodes else ():
            total = math.fsum(episode[key] for episode in result.episodes)
            self._add_to_mean(
                f"episode_{TUNE_NAMES.get(key, key)}_mean", total, len(result.episodes)
            )
        for name, total, count in result.info:
            self._add_to_mean(name, total, count)
        for activity, seconds in result.seconds.items():
            self.add_seconds(activity, seconds)

    def add_seconds(self, activity: str, seconds: float) -> None:
        self._seconds[activity] = self._seconds.get(activity, 0.0) + seconds

    def write_row(self, progress: Progress, extras: Row, is_interim: bool = False) -> Row:
        """Make a row of metrics, with means since the last row that was not interim.

        A mean with no new data keeps its last value.
        """
        elapsed = max(progress.seconds - self.reported.seconds, 1e-9)
        self._latest |= {name: total / count for name, (total, count) in self._sums.items()}
        if not is_interim:
            self._sums = {}
        for activity, seconds in self._seconds.items():
            self._add_to_total(f"time_{activity}_s", seconds)
        self._add_to_total("updates_total", self._updates)
        row = {
            "training_iteration": self.last_row.get("training_iteration", 0) + 1,
            "timesteps_total": progress.steps,
            "episodes_total": progress.episodes,
            "time_total_s": progress.seconds,
            "time_this_iter_s": elapsed,
            "steps_per_s": (progress.steps - self.reported.steps) / elapsed,
            "updates_per_s": self._updates / elapsed,
            **self._latest,
            **extras,
            "timestamp": int(time.time()),
            "date": f"{datetime.now():%Y-%m-%d_%H-%M-%S}",
            "trial_id": self.run_name,
        }
        stride = self._mark.stride
        (self._mark,) = self.pool.ask_each("write", [(self._mark, row, self._episodes)])
        if self._mark.stride > stride:
            self._announce(
                f"Note: episodes.log is large, so from here it samples one episode in "
                f"{self._mark.stride:,}. The metrics still cover them all."
            )
        self.last_row = row
        self.recent_rows.append(row)
        self._start_row(progress)
        return row

    def state_dict(self) -> dict[str, Any]:
        """The state to checkpoint. Call it just after `write_row`, or recent counts are lost."""
        means = {"latest": self._latest, "sums": self._sums}
        return {"mark": self._mark, "row": self.last_row, "reported": self.reported, **means}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._mark = LogPosition(*state["mark"])
        self.last_row = state["row"]
        self._latest, self._sums = state["latest"], state.get("sums", {})
        self._start_row(Progress(*state["reported"]))

    def forget_means(self) -> None:
        kept = (key for key in self._latest if not key.startswith(("episode_", INFO)))
        self._latest, self._sums = {key: self._latest[key] for key in kept}, {}

    def _start_row(self, progress: Progress) -> None:
        self.reported = progress
        self._episodes: list[Episode] = []
        self._seconds: dict[str, float] = {}
        self._updates = 0

    def _add_to_mean(self, key: str, total: float, count: int) -> None:
        earlier_total, earlier_count = self._sums.get(key, (0.0, 0))
        self._sums[key] = earlier_total + total, earlier_count + count

    def _add_to_total(self, key: str, amount: float) -> None:
        self._latest[key] = self._latest.get(key, 0) + amount
