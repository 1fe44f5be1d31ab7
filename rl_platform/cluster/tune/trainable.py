"""The actor in which Tune runs a trial, and the registry from which it gets its work."""

import queue
import signal
import threading
from collections.abc import Callable
from typing import Any

import ray
from ray import cloudpickle, tune

from rl_platform.cluster.actors import explained, hide_unreserved_gpus
from rl_platform.cluster.host import RayHost
from rl_platform.cluster.plan import Plan

Report = dict[str, Any]
# Keys of a report, beside a run's own metrics.
BUDGET_SPENT, FINISHED, FAILURE, REPLAYED = "budget_spent", "finished", "failure", "replayed"


class TrialRegistry:
    """An actor on the driver's node that holds each trial's work, and reaches that node's disk."""

    def __init__(self) -> None:
        self._work: dict[str, bytes] = {}

    def put(self, name: str, work: bytes) -> None:
        self._work[name] = work

    def take(self, name: str) -> bytes:
        return self._work.pop(name)

    def node(self) -> str:
        return ray.get_runtime_context().get_node_id()

    def run(self, function: Callable[[], Any]) -> Any:
        return function()


class Stopped(BaseException):
    """Tune has ended the trial, to prune it or because the sweep is stopping."""


class TrialContext:
    """What a trial's work sees of Tune."""

    def __init__(self, registry: Any) -> None:
        self._registry, self._group = registry, ray.util.get_current_placement_group()
        self.reports: queue.SimpleQueue[Report] = queue.SimpleQueue()
        self.may_continue = threading.Semaphore(0)
        self._stopping = threading.Event()

    def report(self, report: Report) -> None:
        """Returns once Tune has decided whether the trial goes on."""
        if not self._stopping.is_set():
            self.reports.put(report | {"done": False})
            self.may_continue.acquire()

    def stop(self) -> None:
        self._stopping.set()
        self.may_continue.release()

    def stop_requested(self) -> bool:
        return self._stopping.is_set()

    def raise_if_stopped(self) -> None:
        if self._stopping.is_set():
            raise Stopped

    def host(self, plan: Plan, run_name: str, announce: Callable[[str], None]) -> RayHost:
        return RayHost(plan, run_name, announce, self._group)

    def is_on_drivers_node(self) -> bool:
        return ray.get(self._registry.node.remote()) == ray.get_runtime_context().get_node_id()

    def run_on_drivers_node(self, function: Callable[[], Any]) -> Any:
        try:
            return ray.get(self._registry.run.remote(function))
        except ray.exceptions.RayActorError as error:
            raise OSError("the sweep's driver is gone") from error


class Trial(tune.Trainable):
    """The work runs in a thread, so that it can save when Tune stops it between two steps."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory(config["bundles"])

    def setup(self, config: dict[str, Any], registry: Any = None) -> None:
        hide_unreserved_gpus()
        self._registry = registry
        self._begin(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._end_work()
        self._begin(new_config)
        return True

    def step(self) -> Report:
        if self._thread.ident is None:
            self._thread.start()
        else:
            self._context.may_continue.release()
        return self._context.reports.get()

    def cleanup(self) -> None:
        self._end_work()
        # Ray's SIGTERM follows, and its handler would raise inside whichever finaliser is running.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _end_work(self) -> None:
        self._context.stop()
        if self._thread.is_alive():
            self._thread.join()

    def _begin(self, config: dict[str, Any]) -> None:
        self._context = TrialContext(self._registry)
        self._thread = threading.Thread(target=self._work, args=[config["trial"]], daemon=True)

    def _work(self, name: str) -> None:
        try:
            work = cloudpickle.loads(ray.get(self._registry.take.remote(name)))
            last = {FINISHED: True} | work(self._context)
        except Stopped:
            return
        except BaseException as error:  # even sys.exit must not leave Tune waiting
            last = {FAILURE: str(explained(error))}
        self._context.reports.put(last | {"done": True})


def replay_reports(reports: list[Report], context: TrialContext) -> Report:
    """Repeat the reports of a trial that ended before a resume, for ASHA and the analysis."""
    for report in reports[:-1]:
        context.report(report | {REPLAYED: True})
    return reports[-1] | {REPLAYED: True, FINISHED: reports[-1]["done"]}


def fail(reason: str, context: TrialContext) -> Report:
    """Report the failure of a trial that could not even be prepared."""
    return {FAILURE: reason, FINISHED: False}
