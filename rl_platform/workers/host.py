"""The interface for starting and calling workers, and its implementation within one process."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from rl_platform.core.key_values import KeyValues

Role = Literal["collector", "merge_worker", "learner", "validator", "logger"]


class Call(Protocol):
    def result(self) -> Any:
        """The call's result. Any error but UserError and RunError is raised as WorkerFault."""


class Worker(Protocol):
    def call(self, method: str, *args: Any) -> Call:
        """Start a call. Calls run in order, and a Call argument is replaced by its result."""

    def is_ready(self) -> bool:
        """Whether it has been built."""

    def heartbeat(self) -> object:
        """A value that keeps changing while a long call makes progress."""

    def address(self) -> Call:
        """Asks for the address at which the cluster's other nodes reach its node."""

    def stop(self) -> None: ...


class Host(Protocol):
    def start(self, role: Role, name: str, make: Callable[[], Any]) -> Worker: ...

    def wait(self, calls: Sequence[Call], timeout: float, fetch: bool = False) -> list[Call]:
        """Wait until any call has finished or the time is up. Returns the finished calls.

        With `fetch`, a call counts only once its result is here, so that reading it can't block.
        """

    def suits_here(self, role: Role) -> bool:
        """Whether the driver's node is one on which this role may work."""

    def has_gpu(self, role: Role) -> bool: ...

    def release_gpu(self, role: Role) -> None:
        """Start this role's later workers on the CPU, with no GPU reserved."""

    def key_values(self) -> KeyValues:
        """A new, empty table that all its workers can reach."""

    def publish(self, metrics: Mapping[str, Any]) -> None:
        """Export a row of metrics to the cluster's monitoring, if there is any."""


@dataclass(eq=False)
class FinishedCall:
    value: Any

    def result(self) -> Any:
        return self.value


@dataclass
class LocalWorker:
    inner: Any

    def call(self, method: str, *args: Any) -> Call:
        values = [arg.value if isinstance(arg, FinishedCall) else arg for arg in args]
        return FinishedCall(getattr(self.inner, method)(*values))

    def is_ready(self) -> bool:
        return True

    def heartbeat(self) -> None:
        """A local worker needs no heartbeat, as its calls are synchronous."""

    def address(self) -> Call:
        return FinishedCall("127.0.0.1")

    def stop(self) -> None:
        self.inner.close()


@dataclass
class LocalHost:
    """Runs each call at once in this process, so that a debugger sees everything."""

    gpu_roles: frozenset[Role] = frozenset()

    def start(self, role: Role, name: str, make: Callable[[], Any]) -> Worker:
        return LocalWorker(make())

    def wait(self, calls: Sequence[Call], timeout: float, fetch: bool = False) -> list[Call]:
        return list(calls)

    def suits_here(self, role: Role) -> bool:
        return True

    def has_gpu(self, role: Role) -> bool:
        return role in self.gpu_roles

    def release_gpu(self, role: Role) -> None:
        self.gpu_roles -= {role}

    def key_values(self) -> KeyValues:
        return dict[str, bytes]()

    def publish(self, metrics: Mapping[str, Any]) -> None:
        pass
