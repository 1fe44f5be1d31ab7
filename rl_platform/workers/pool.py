"""Workers of one kind, each replaced when it fails."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rl_platform.config.operation import FaultSettings
from rl_platform.core.errors import RunError, WorkerFault
from rl_platform.workers.host import Call, Host, Role
from rl_platform.workers.watchdog import Hang, Watchdog

POLL_S = 0.25  # the longest that one wait blocks the driver
ERROR_MEMORY_S = 600
# A lost process is tolerated more often than an error, as an unstable cluster may also lose its
# replacement.
LOSSES_PER_ERROR = 3


@dataclass
class FaultRecord:
    """Counts a worker's recent faults, to stop replacing one that fails again and again."""

    name: str
    tolerated: int
    restarts: int = 0
    losses_in_a_row: int = 0
    error_times: list[float] = field(default_factory=list)

    def add(self, fault: WorkerFault) -> str:
        """Returns a line for the log, or raises RunError if the fault has come too often."""
        now = time.monotonic()
        if isinstance(fault, Hang):  # or with a long timeout, each would be forgotten by the next
            self.error_times = [then + fault.timeout_s for then in self.error_times]
        self.error_times = [then for then in self.error_times if now - then < ERROR_MEMORY_S]
        if fault.lost:
            self.losses_in_a_row += 1
        else:
            self.error_times.append(now)
        if max(self.losses_in_a_row / LOSSES_PER_ERROR, len(self.error_times)) > self.tolerated:
            raise RunError(f"{self.name} keeps failing. The last time:\n{fault}") from fault
        self.restarts += 1
        return f"{self.name} failed: {str(fault).strip().splitlines()[-1].rstrip('.')}."


class WorkerPool:
    def __init__(
        self,
        host: Host,
        role: Role,
        names: list[str],
        make: Callable[[int, int], Any],
        faults: FaultSettings,
        announce: Callable[[str], None],
    ) -> None:
        """`make` builds a worker, on its own machine, from its index and its restarts so far."""
        self.host, self.role, self.make, self.announce = host, role, make, announce
        self.timeout_s = faults.timeout_s
        self.records = [FaultRecord(name, faults.tolerated) for name in names]
        self.workers = [host.start(role, name, partial(make, i, 0)) for i, name in enumerate(names)]
        self.pending: dict[Call, int] = {}  # each call's worker
        self._watchdogs: dict[int, Watchdog] = {}  # of the workers that are being waited for
        self._broadcasts: dict[str, tuple[Any, ...]] = {}
        self._pending_broadcasts: list[Call] = []

    def __len__(self) -> int:
        return len(self.workers)

    @property
    def restarts(self) -> int:
        return sum(record.restarts for record in self.records)

    def identity(self, index: int) -> tuple[int, int]:
        """Tells a worker from its replacements."""
        return index, self.records[index].restarts

    def call(self, index: int, method: str, *args: Any) -> Call:
        self._check_broadcasts()
        call = self.workers[index].call(method, *args)
        self.pending[call] = index
        return call

    def notify(self, method: str, *args: Any) -> None:
        """Call a method of every worker, and of later replacements, without waiting for it."""
        self._broadcasts[method] = args
        self._pending_broadcasts += [worker.call(method, *args) for worker in self.workers]

    def ask_each(self, method: str, arguments: Sequence[tuple[Any, ...] | None]) -> list[Any]:
        """Every worker's result. A worker that fails is replaced, and the new one is asked.

        One whose arguments are None is not asked, and its result is None.
        """
        asked = {index: args for index, args in enumerate(arguments) if args is not None}
        calls = {index: self.call(index, method, *args) for index, args in asked.items()}
        results: list[Any] = [None] * len(arguments)
        for index, call in calls.items():
            while True:
                try:
                    results[index] = self.result(call)
                    break
                except WorkerFault as fault:
                    self.replace(index, fault)
                    call = self.call(index, method, *asked[index])
        return results

    def result(self, call: Call) -> Any:
        index = self.finish(call)
        value = call.result()
        self.records[index].losses_in_a_row = 0
        return value

    def finish(self, call: Call) -> int:
        """Wait for a call to return or fail, and give its worker's index. Raises on a hang."""
        index = self.pending[call]
        while not self.host.wait([call], POLL_S):
            self._watchdog(index).require_progress()
        del self.pending[call]
        self._watchdogs.pop(index, None)
        return index

    def due(self, finished: list[Call]) -> list[Call]:
        """Its pending calls that have finished, or whose worker has hung."""
        pending = self.pending.items()
        return [call for call, i in pending if call in finished or self._watchdog(i).has_hung()]

    def replace(self, index: int, fault: WorkerFault) -> None:
        record = self.records[index]
        self.announce(f"{record.add(fault)} Replacing it.")
        self.pending = {call: owner for call, owner in self.pending.items() if owner != index}
        self._watchdogs.pop(index, None)
        self.workers[index].stop()
        make = partial(self.make, index, record.restarts)
        self.workers[index] = self.host.start(self.role, record.name, make)
        for method, args in self._broadcasts.items():
            self._pending_broadcasts.append(self.workers[index].call(method, *args))

    def stop(self) -> None:
        for worker in self.workers:
            worker.stop()

    def _check_broadcasts(self) -> None:
        """Raise any UserError from `notify`. Other faults show in the worker's next call too."""
        for call in self.host.wait(self._pending_broadcasts, 0) if self._pending_broadcasts else ():
            self._pending_broadcasts.remove(call)
            with suppress(WorkerFault):
                call.result()

    def _watchdog(self, index: int) -> Watchdog:
        if index not in self._watchdogs:
            self._watchdogs[index] = Watchdog([self.workers[index]], self.timeout_s)
        return self._watchdogs[index]
