"""Workers as Ray actors."""

import functools
import re
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError, RuntimeEnvSetupError
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import (
    NodeAffinitySchedulingStrategy,
)

from rl_platform.cluster.actors import HEARTBEAT, WorkerActor, missing_package
from rl_platform.cluster.gauges import set_gauges
from rl_platform.cluster.internals import ClusterKeyValues, live_nodes
from rl_platform.cluster.plan import NODE_ID, Demand, Plan, Reservation, free_for, label_selector
from rl_platform.core.errors import RunError, UserError, WorkerFault
from rl_platform.core.key_values import KeyValues
from rl_platform.workers.host import Call, Role, Worker

CLASS_NAMES: dict[Role, str] = {
    "collector": "EnvironmentActor",
    "merge_worker": "MergeWorker",
    "learner": "Learner",
    "validator": "Validator",
    "logger": "Logger",
}
# The learner sets a run's pace, so environment actors run at a lower priority.
NICENESS: dict[Role, int] = {"collector": 10}
USUAL_START_S = 30


@dataclass(eq=False)
class RayCall:
    ref: ray.ObjectRef

    def result(self) -> Any:
        try:
            return ray.get(self.ref)
        except RuntimeEnvSetupError as error:
            raise RunError(f"A node can't set up the job's runtime environment.\n{error}") from None
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, UserError | RunError | WorkerFault):
                raise cause from None
            if lacking := re.search(r"No module named '([\w.]+)'", str(cause)):
                raise missing_package(lacking[1], "A node") from None
            raise WorkerFault(f"it was lost ({type(cause).__name__}).", lost=True) from None


class RayWorker:
    def __init__(
        self, actor: Any, make: Callable[[], Any], status: KeyValues, if_late: Callable[[], None]
    ) -> None:
        self._actor, self._status = actor, status
        placed = actor.__ray_ready__.remote()
        self._building = actor.build.remote(cloudpickle.dumps(make))

        def check_placed() -> None:  # Ray leaves an actor that doesn't fit pending in silence
            if ray.is_initialized() and not ray.wait([placed], timeout=0)[0]:
                if_late()

        self._watch = threading.Timer(USUAL_START_S, check_placed)
        self._watch.daemon = True
        self._watch.start()

    def call(self, method: str, *args: Any) -> Call:
        values = [arg.ref if isinstance(arg, RayCall) else arg for arg in args]
        return RayCall(self._actor.call.remote(method, *values))

    def is_ready(self) -> bool:
        return bool(ray.wait([self._building], timeout=0)[0])

    def heartbeat(self) -> object:
        return self._status.get(HEARTBEAT)

    def address(self) -> Call:
        return RayCall(self._actor.address.remote())

    def stop(self) -> None:
        """Kill the actor. An idle one first closes what it holds, such as subprocesses."""
        self._watch.cancel()
        if self.is_ready():
            ray.wait([self._actor.call.remote("close")], timeout=0.1)
        ray.kill(self._actor)
        self._status.clear()


class RayHost:
    def __init__(
        self,
        plan: Plan,
        run_name: str,
        announce: Callable[[str], None],
        group: PlacementGroup | None = None,
    ) -> None:
        """`group` is a Tune trial's placement group, in which a subclass places the actors."""
        self.plan, self._run_name, self._announce, self._group = plan, run_name, announce, group
        self._namespace = f"{run_name}-{uuid.uuid4().hex[:6]}"
        self._starts: Counter[str] = Counter()
        self._folder = Path.cwd()  # asked once, as Ray may replace a job's folder while it runs

    def start(self, role: Role, name: str, make: Callable[[], Any]) -> Worker:
        reservation = self._reservation(role)
        cpus, restarts = reservation.cpus, self._starts[name]
        self._starts[name] += 1
        # A node may have been lost since the first start.
        if restarts and not (reservation.explicit or self._group):
            cpus = min(cpus, max(free_for([reservation.demand], live_nodes()), default=cpus))
        title = f"{self._run_name}/{name}" + (f".{restarts}" if restarts else "")
        actor = _actor_class(role).options(
            name=title,
            namespace=self._namespace,
            num_cpus=cpus,
            num_gpus=reservation.gpus,
            **self._placement(role, name, reservation.demand._replace(cpus=cpus)),
        )
        needs = f"{cpus:g} CPUs and {reservation.gpus:g} GPUs free"
        needs += ", and the labels under 'resources'" if reservation.labels else ""
        line = f"{title} has not started yet. It needs a node with {needs}."
        status = self.key_values()
        handle = actor.remote(title, bool(self._group), NICENESS.get(role, 0), self._folder, status)
        return RayWorker(handle, make, status, lambda: self._announce(line))

    def wait(self, calls: Sequence[Any], timeout: float, fetch: bool = False) -> list[Call]:
        refs = [call.ref for call in calls]
        finished, others = ray.wait(refs, timeout=timeout, fetch_local=fetch)
        if finished and others:
            finished += ray.wait(others, num_returns=len(others), timeout=0, fetch_local=fetch)[0]
        return [call for call in calls if call.ref in finished]

    def suits_here(self, role: Role) -> bool:
        here, demand = ray.get_runtime_context().get_node_id(), self._reservation(role).demand
        return any(node.labels[NODE_ID] == here and node.suits(demand) for node in live_nodes())

    def has_gpu(self, role: Role) -> bool:
        return self.plan.get(role, Reservation()).gpus > 0

    def release_gpu(self, role: Role) -> None:
        self.plan = self.plan | {role: self.plan[role]._replace(gpus=0.0)}

    def key_values(self) -> KeyValues:
        return ClusterKeyValues()

    def publish(self, metrics: Mapping[str, Any]) -> None:
        set_gauges(self._run_name, metrics)

    def _reservation(self, role: Role) -> Reservation:
        """The validator and the logger reserve nothing, and have the learner's labels."""
        return self.plan.get(role, Reservation(labels=self.plan["learner"].labels))

    def _placement(self, role: Role, name: str, demand: Demand) -> dict[str, Any]:
        """Ray's placement options. The logger needs the driver's node, and some roles prefer it."""
        selector = {"label_selector": label_selector(demand, live_nodes())}
        if role in ("collector", "merge_worker"):
            return selector | {"scheduling_strategy": "SPREAD"}
        if role == "logger" or (not (demand.cpus or demand.gpus) and self.suits_here(role)):
            here = ray.get_runtime_context().get_node_id()
            affinity = NodeAffinitySchedulingStrategy(here, soft=role != "logger")
            return {"scheduling_strategy": affinity}
        return selector  # Ray's default prefers this node too, but doesn't wait for room on it


@functools.cache
def _actor_class(role: Role) -> Any:
    """A class for each role, as the dashboard lists actors by class."""
    options: Any = {"enable_task_events": False}  # or the head keeps a record of every call
    return ray.remote(**options)(type(CLASS_NAMES[role], (WorkerActor,), {}))
