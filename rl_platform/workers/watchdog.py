"""Notices a worker that has hung, however long a healthy one takes over its call."""

import time

from rl_platform.core import heartbeat
from rl_platform.core.errors import WorkerFault
from rl_platform.workers.host import Worker

LONGEST_START_S = 600  # allows for booting a node, imports and compiling
CHECK_EVERY_S = 0.5
LONGEST_GAP_S = 5.0  # between checks. A longer one may mean that the whole run was suspended


class Hang(WorkerFault):
    def __init__(self, timeout_s: float) -> None:
        super().__init__(f"it hung, with no progress in {timeout_s:g} s (see faults.timeout_s).")
        self.timeout_s = timeout_s


class Watchdog:
    """Watches workers that wait for each other, so they have hung only if none makes progress."""

    def __init__(self, workers: list[Worker], timeout_s: float) -> None:
        self._workers, self._timeout_s = workers, timeout_s
        self._heartbeats: object = None
        self._checked_at, self._silent_s = time.monotonic(), 0.0
        self._has_hung = False

    def has_hung(self) -> bool:
        """Whether the workers have stopped making progress. Call this often while waiting."""
        if (gap_s := time.monotonic() - self._checked_at) >= CHECK_EVERY_S:
            self._checked_at += gap_s
            self._silent_s += min(gap_s, LONGEST_GAP_S)
            ready = [worker.is_ready() for worker in self._workers]
            heartbeats = ready, [worker.heartbeat() for worker in self._workers]
            if heartbeats != self._heartbeats:
                self._heartbeats, self._silent_s = heartbeats, 0.0
                heartbeat.beat()  # a driver that waits for a busy worker is not stuck either
            limit_s = self._timeout_s + (0 if all(ready) else LONGEST_START_S)
            self._has_hung = self._silent_s > limit_s
        return self._has_hung

    def require_progress(self) -> None:
        if self.has_hung():
            raise Hang(self._timeout_s)
