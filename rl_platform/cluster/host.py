"""Workers as Ray actors."""

import functools
import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError
from ray.util.metrics import Gauge
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rl_platform.cluster.actors import Hosted
from rl_platform.cluster.reservations import Reservation, free_by_node, reserve
from rl_platform.config import Settings
from rl_platform.errors import RunError, UserError
from rl_platform.hosting import Call, Role, Worker, WorkerFault

CLASS_NAMES: dict[Role, str] = {
    "collector": "EnvironmentActor",
    "trainee": "MergeWorker",
    "learner": "Learner",
    "validator": "Validator",
    "logger": "Logger",
}
GAUGES = {
    "steps_per_s": "Environment steps learned from each second",
    "updates_per_s": "Gradient updates each second",
    "episode_return_mean": "Mean return of recent training episodes",
    "best_validation_return": "Return of the best policy so far",
    "loss": "The latest loss",
    "replay_fill": "Share of the replay that is in use",
    "queue_depth": "Fragments waiting for the learner",
    "weight_staleness": "Updates made since the weights that collected a fragment",
    "restarts": "Workers replaced",
}


@dataclass(eq=False)
class RayCall:
    ref: ray.ObjectRef

    def result(self) -> Any:
        try:
            return ray.get(self.ref)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, UserError | RunError | WorkerFault):
                raise cause from None
            reason = " ".join(str(cause).split())
            raise WorkerFault(f"it was lost ({reason:.300})", lost=True) from None


class RayWorker:
    def __init__(self, actor: Any, make: Callable[[], Any]) -> None:
        self._actor = actor
        self._building = actor.build.remote(cloudpickle.dumps(make))
        self._ready_at: float | None = None

    def call(self, method: str, *args: Any) -> Call:
        values = [arg.ref if isinstance(arg, RayCall) else arg for arg in args]
        return RayCall(self._actor.call.remote(method, *values))

    def ready_at(self) -> float | None:
        if self._ready_at is None and ray.wait([self._building], timeout=0)[0]:
            self._ready_at = time.monotonic()
        return self._ready_at

    def stop(self) -> None:
        """A worker that is free first releases what it holds, such as subprocesses."""
        if self.ready_at():
            ray.wait([self._actor.call.remote("close")], timeout=0.1)
        ray.kill(self._actor)


class RayHost:
    def __init__(self, settings: Settings, run_name: str, announce: Callable[[str], None]) -> None:
        self._reservations = reserve(settings, announce)
        self._run_name = run_name
        self._namespace = f"{run_name}-{uuid.uuid4().hex[:6]}"
        self._lives: Counter[str] = Counter()

    def start(self, role: Role, name: str, make: Callable[[], Any]) -> Worker:
        reservation = self._reservations.get(role, Reservation())
        cpus, life = reservation.cpus, self._lives[name]
        self._lives[name] += 1
        if life and not reservation.firm:  # the cluster may have lost a node since
            cpus = min(cpus, max(node.get("CPU", 0) for node in free_by_node()))
        name = f"{name}.{life}" if life else name
        actor = _actor_class(role).options(
            name=name,
            namespace=self._namespace,
            num_cpus=cpus,
            num_gpus=reservation.gpus,
            scheduling_strategy=_placement(role),
        )
        return RayWorker(actor.remote(name), make)

    def wait(self, calls: Sequence[Any], timeout: float) -> list[Call]:
        refs = [call.ref for call in calls]
        finished, others = ray.wait(refs, timeout=timeout, fetch_local=False)
        if finished and others:
            finished += ray.wait(others, num_returns=len(others), timeout=0, fetch_local=False)[0]
        return [call for call in calls if call.ref in finished]

    def has_gpu(self, role: Role) -> bool:
        return self._reservations.get(role, Reservation()).gpus > 0

    def publish(self, metrics: Mapping[str, Any]) -> None:
        for name in GAUGES.keys() & metrics.keys():
            _gauge(name).set(metrics[name], {"run": self._run_name})


@functools.cache
def _actor_class(role: Role) -> Any:
    """A class for each role, as the dashboard lists actors by class."""
    return ray.remote(enable_task_events=False)(type(CLASS_NAMES[role], (Hosted,), {}))


@functools.cache
def _gauge(name: str) -> Gauge:
    return Gauge(f"rlp_{name}", GAUGES[name], tag_keys=("run",))


def _placement(role: Role) -> Any:
    """The logger needs the driver's disk. The others stay near it, if there is room."""
    if role in ("collector", "trainee"):
        return "SPREAD"
    here, movable = ray.get_runtime_context().get_node_id(), role != "logger"
    return NodeAffinitySchedulingStrategy(here, soft=movable, _spill_on_unavailable=movable)
