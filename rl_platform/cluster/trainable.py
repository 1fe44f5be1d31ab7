"""The actor in which Tune runs a trial, and the desk from which it gets its work."""

import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle, tune

from rl_platform.cluster.actors import explained
from rl_platform.cluster.host import RayHost
from rl_platform.cluster.reservations import Plan
from rl_platform.runs.remote import ArrowStore, Store

Report = dict[str, Any]
# Keys of a report, beside a run's own metrics.
BUDGET_SPENT, FINISHED, FAILURE, RETOLD = "budget_spent", "finished", "failure", "retold"


class Desk:
    """On the driver's node. It holds each trial's work, and writes for trials on other nodes."""

    def __init__(self) -> None:
        self._work: dict[str, bytes] = {}

    def leave(self, name: str, work: bytes) -> None:
        self._work[name] = work

    def take(self, name: str) -> bytes:
        return self._work.pop(name)

    def node(self) -> str:
        return ray.get_runtime_context().get_node_id()

    def relay(self, folder: Path, method: str, *args: Any) -> Any:
        return getattr(ArrowStore.at(folder), method)(*args)


@dataclass(frozen=True)
class RelayedStore:
    desk: Any
    folder: Path

    def __str__(self) -> str:
        return str(self.folder)

    def names(self, deep: bool = True) -> list[str]:
        return self._ask("names", deep)

    def read(self, name: str) -> bytes | None:
        return self._ask("read", name)

    def write(self, name: str, content: bytes) -> None:
        self._ask("write", name, content)

    def delete(self, name: str) -> None:
        self._ask("delete", name)

    def _ask(self, method: str, *args: Any) -> Any:
        try:
            return ray.get(self.desk.relay.remote(self.folder, method, *args))
        except ray.exceptions.RayActorError as error:
            raise OSError("the sweep's driver is gone") from error


class Stopped(BaseException):
    """Tune has ended the trial, to prune it or because the sweep is stopping."""


class Post:
    """What a trial's work sees of Tune."""

    def __init__(self, desk: Any) -> None:
        self._desk, self._group = desk, ray.util.get_current_placement_group()
        self.reports: queue.SimpleQueue[Report] = queue.SimpleQueue()
        self.leave_to_go_on = threading.Semaphore(0)
        self._stopping = threading.Event()

    def report(self, report: Report) -> None:
        """Returns once Tune has decided whether the trial goes on."""
        if not self._stopping.is_set():
            self.reports.put(report | {"done": False})
            self.leave_to_go_on.acquire()

    def stop(self) -> None:
        self._stopping.set()
        self.leave_to_go_on.release()

    def stop_requested(self) -> bool:
        return self._stopping.is_set()

    def raise_if_stopped(self) -> None:
        if self._stopping.is_set():
            raise Stopped

    def host(self, plan: Plan, run_name: str, announce: Callable[[str], None]) -> RayHost:
        return RayHost(plan, run_name, announce, self._group)

    def reach(self, folder: Path) -> Path | Store:
        """A folder of the driver's machine."""
        is_here = ray.get(self._desk.node.remote()) == ray.get_runtime_context().get_node_id()
        return folder if is_here else RelayedStore(self._desk, folder)


class Trial(tune.Trainable):
    """The work runs in a thread, so that it can save when Tune stops it between two steps."""

    def setup(self, config: dict[str, Any], desk: Any = None) -> None:
        self._desk = desk
        self._begin(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._begin(new_config)
        return True

    def step(self) -> Report:
        if self._thread.ident is None:
            self._thread.start()
        else:
            self._post.leave_to_go_on.release()
        return self._post.reports.get()

    def cleanup(self) -> None:
        self._post.stop()
        if self._thread.is_alive():
            self._thread.join()

    def _begin(self, config: dict[str, Any]) -> None:
        self._post = Post(self._desk)
        self._thread = threading.Thread(target=self._work, args=[config["trial"]], daemon=True)

    def _work(self, name: str) -> None:
        try:
            work = cloudpickle.loads(ray.get(self._desk.take.remote(name)))
            last = {FINISHED: True} | work(self._post)
        except Stopped:
            return
        except BaseException as error:  # even sys.exit must not leave Tune waiting
            last = {FAILURE: str(explained(error))}
        self._post.reports.put(last | {"done": True})


def retell(story: list[Report], post: Post) -> Report:
    """The work of a trial that ended in an earlier go, which ASHA and the analysis must know of."""
    for report in story[:-1]:
        post.report(report | {RETOLD: True})
    return story[-1] | {RETOLD: True, FINISHED: story[-1]["done"]}


def fail(reason: str, post: Post) -> Report:
    """The work of a trial that could not even be prepared."""
    return {FAILURE: reason, FINISHED: False}
