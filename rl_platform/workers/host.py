"""Where workers live: the small interface that Ray serves, and its one-process form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

Role = Literal["collector", "merge_worker", "learner", "validator", "logger"]


class Call(Protocol):
    def result(self) -> Any:
        """Raises the worker's UserError or RunError as it is, and otherwise WorkerFault."""


class Worker(Protocol):
    def call(self, method: str, *args: Any) -> Call:
        """Calls run in order. A Call among the arguments arrives as its result."""

    def ready_at(self) -> float | None:
        """The monotonic time by which it had been built, or None if it is still starting."""

    def address(self) -> str:
        """Where the cluster's other nodes reach its node."""

    def stop(self) -> None: ...


class Host(Protocol):
    def start(self, role: Role, name: str, make: Callable[[], Any]) -> Worker: ...

    def wait(self, calls: Sequence[Call], timeout: float) -> list[Call]:
        """Those that have finished, once any has or the time is up."""

    def has_gpu(self, role: Role) -> bool: ...

    def publish(self, metrics: Mapping[str, Any]) -> None:
        """Offer a row of metrics to whatever monitors the machines."""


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

    def ready_at(self) -> float:
        return 0.0

    def address(self) -> str:
        return "127.0.0.1"

    def stop(self) -> None:
        self.inner.close()


@dataclass
class LocalHost:
    """Runs each call at once in this process, so that a debugger sees everything."""

    gpu_roles: frozenset[Role] = frozenset()

    def start(self, role: Role, name: str, make: Callable[[], Any]) -> Worker:
        return LocalWorker(make())

    def wait(self, calls: Sequence[Call], timeout: float) -> list[Call]:
        return list(calls)

    def has_gpu(self, role: Role) -> bool:
        return role in self.gpu_roles

    def publish(self, metrics: Mapping[str, Any]) -> None:
        pass
