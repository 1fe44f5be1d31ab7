"""Workers of one kind, each replaced when it fails."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rl_platform.config import FaultSettings
from rl_platform.errors import RunError
from rl_platform.hosting import Call, Host, Role, WorkerFault

ERROR_MEMORY_S = 600


@dataclass
class FaultRecord:
    """Tells bad luck, which is worth another try, from a fault that will keep coming."""

    name: str
    tolerated: int
    restarts: int = 0
    losses_in_a_row: int = 0
    error_times: list[float] = field(default_factory=list)

    def add(self, fault: WorkerFault) -> str:
        """Returns a line for the log, or raises RunError if the fault has come too often."""
        now = time.monotonic()
        self.error_times = [then for then in self.error_times if now - then < ERROR_MEMORY_S]
        if fault.lost:
            self.losses_in_a_row += 1
        else:
            self.error_times.append(now)
        if max(self.losses_in_a_row, len(self.error_times)) > self.tolerated:
            raise RunError(f"{self.name} keeps failing. The last time:\n{fault}") from fault
        self.restarts += 1
        return f"{self.name} failed: {str(fault).strip().splitlines()[-1]}"


class Crew:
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
        self.pending: dict[Call, tuple[int, float]] = {}  # each call's worker and deadline

    def __len__(self) -> int:
        return len(self.workers)

    @property
    def restarts(self) -> int:
        return sum(record.restarts for record in self.records)

    def call(self, index: int, method: str, *args: Any) -> Call:
        call = self.workers[index].call(method, *args)
        self.pending[call] = (index, time.monotonic() + self.timeout_s)
        return call

    def ask_each(self, method: str, arguments: list[tuple[Any, ...]]) -> list[Any]:
        """Every worker's result. A worker that fails is replaced, and the new one is asked."""
        calls = [self.call(index, method, *args) for index, args in enumerate(arguments)]
        results = []
        for index, call in enumerate(calls):
            while True:
                try:
                    results.append(self.result(call))
                    break
                except WorkerFault as fault:
                    self.replace(index, fault)
                    call = self.call(index, method, *arguments[index])
        return results

    def result(self, call: Call) -> Any:
        index, deadline = self.pending.pop(call)
        value = call.result(timeout=max(1.0, deadline - time.monotonic()))
        self.records[index].losses_in_a_row = 0
        return value

    def due(self, finished: list[Call]) -> list[Call]:
        """Its pending calls that have finished, or should have."""
        now = time.monotonic()
        return [call for call, (_, end) in self.pending.items() if call in finished or end < now]

    def replace(self, index: int, fault: WorkerFault) -> None:
        record = self.records[index]
        self.announce(f"{record.add(fault)} Replacing it.")
        self.pending = {call: owner for call, owner in self.pending.items() if owner[0] != index}
        self.workers[index].stop()
        make = partial(self.make, index, record.restarts)
        self.workers[index] = self.host.start(self.role, f"{record.name}.{record.restarts}", make)

    def stop(self) -> None:
        for worker in self.workers:
            worker.stop()
