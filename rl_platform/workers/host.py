"""Where workers live: the small interface that Ray serves, and its one-process form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from rl_platform.core.key_values import KeyValues

Role = Literal["collector", "merge_worker", "learner", "validator", "logger"]


class Call(Protocol):
    def result(self) -> Any:
        """Raises the worker's UserError or RunError as it is, and otherwise WorkerFault."""


class Worker(Protocol):
    def call(self, method: str, *args: Any) -> Call:
        """Calls run in order. A Call among the arguments arrives as its result."""

    def is_ready(self) -> bool:
        """Whether it has been built."""

    def heartbeat(self) -> object:
        """A value that keeps changing while a long call makes progress."""

    def address(self) -> Call:
        """Asks for the address at which the cluster's other nodes reach its node."""

    def stop(self) -> None: ...


class Host(Protocol):
    def start(self, role: Role, name: str, make: Callable[[], Any]) -> Worker: ...

    def wait(self, calls: Sequence[Call], timeout: float) -> list[Call]:
        """Those that have finished, once any has or the time is up."""

    def has_gpu(self, role: Role) -> bool: ...

    def release_gpu(self, role: Role) -> None:
        """Start this role's later workers on the CPU, with no GPU reserved."""

    def key_values(self) -> KeyValues:
        """A new, empty table that all its workers can reach."""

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

    def is_ready(self) -> bool:
        return True

    def heartbeat(self) -> None:
        """Its calls finish before anyone could wait for them."""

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

    def wait(self, calls: Sequence[Call], timeout: float) -> list[Call]:
        return list(calls)

    def has_gpu(self, role: Role) -> bool:
        return role in self.gpu_roles

    def release_gpu(self, role: Role) -> None:
        self.gpu_roles -= {role}

    def key_values(self) -> KeyValues:
        return dict[str, bytes]()

    def publish(self, metrics: Mapping[str, Any]) -> None:
        pass
