"""What a trial needs of Ray: its placement group, its actors' host, and the driver's node."""

import logging
import os
import signal
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import ray
from ray import cloudpickle, tune
from ray.util.scheduling_strategies import (
    NodeAffinitySchedulingStrategy,
    PlacementGroupSchedulingStrategy,
)

from rl_platform.cluster.actors import hide_unreserved_gpus
from rl_platform.cluster.host import RayHost
from rl_platform.cluster.internals import live_nodes
from rl_platform.cluster.plan import Demand, Workload, bundles, first_bundle, label_selector, plan
from rl_platform.workers.host import Role

T = TypeVar("T")

# For a trial's own process, with its logger and validator, when its actors do all the learning.
BUNDLE_WITHOUT_CPUS: dict[str, float] = {"memory": 2**20}


class Trainable(tune.Trainable):
    working_directory: ClassVar[Path]  # the driver's, since an environment may open a relative path

    def setup(self, config: dict[str, Any]) -> None:
        if self.is_actor():
            hide_unreserved_gpus()
        self._leave_tunes_directory()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._leave_tunes_directory()
        return True

    def _leave_tunes_directory(self) -> None:
        """Change to the driver's working directory, or on a node without it, to the Ray job's."""
        is_here = self.working_directory.is_dir()
        os.chdir(self.working_directory if is_here else os.environ["TUNE_ORIG_WORKING_DIR"])

    def stop(self) -> None:
        super().stop()
        if self.is_actor():  # Ray's handler of the SIGTERM that follows would raise in a finaliser
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def silence_tune() -> None:
    """Turn off Tune's output, since a sweep reports on its trials itself."""
    for name in ("ray.tune", "ray.train"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


def placement_group(workload: Workload, cpus: float | None) -> Any:
    """A bundle for each learner and actor. They share at most `cpus`, or else the cluster's."""
    reservations = plan(workload, cpus or ray.cluster_resources().get("CPU", 1))
    wanted, nodes = bundles(workload, reservations), live_nodes()
    return tune.PlacementGroupFactory(
        [{"CPU": d.cpus, "GPU": d.gpus} if d.cpus else BUNDLE_WITHOUT_CPUS for d in wanted],
        bundle_label_selector=[label_selector(each, nodes) for each in wanted],
    )


class TrialHost(RayHost):
    """Starts every actor in the trial's placement group, whose bundles hold their CPUs."""

    def __init__(self, workload: Workload, run_name: str, announce: Callable[[str], None]) -> None:
        group = ray.util.get_current_placement_group()
        super().__init__(plan(workload, cpus=0), run_name, announce, group)
        self._places: dict[Role, dict[str, int]] = defaultdict(dict)  # in each role's bundles
        self._first_bundle = 0 if workload.learns_in_driver else 1

    def _placement(self, role: Role, name: str, demand: Demand) -> dict[str, Any]:
        if not self._group:  # the trainable is being used without a Tuner
            return super()._placement(role, name, demand)
        bundle = 0
        if role in self.plan:
            place = self._places[role].setdefault(name, len(self._places[role]))
            bundle = self._first_bundle + first_bundle(self.plan, role) + place
        # `tune.with_resources` may have given the trial fewer bundles than it asked for.
        bundle %= self._group.bundle_count
        return {"scheduling_strategy": PlacementGroupSchedulingStrategy(self._group, bundle)}


class DriverNode:
    """Calls functions on the driver's node, whose files other nodes may not see."""

    def __init__(self, is_the_only_node: bool) -> None:
        self._id = ray.get_runtime_context().get_node_id()
        if not is_the_only_node:
            here = NodeAffinitySchedulingStrategy(self._id, soft=False)
            caller = ray.remote(DriverNodeCaller).options(
                num_cpus=0, max_concurrency=1000, scheduling_strategy=here
            )
            self._caller: Any = caller.remote(Path.cwd())

    def is_here(self) -> bool:
        return ray.get_runtime_context().get_node_id() == self._id

    def call(self, function: Callable[[], T]) -> T:
        if self.is_here():
            return function()
        try:
            return cloudpickle.loads(ray.get(self._caller.call.remote(function)))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayActorError as error:
            raise OSError("the sweep's driver is gone") from error


class DriverNodeCaller:
    def __init__(self, working_directory: Path) -> None:
        os.chdir(working_directory)

    def call(self, function: Callable[[], Any]) -> bytes:
        return cloudpickle.dumps(function())  # through Ray's own, arrays would arrive read-only
