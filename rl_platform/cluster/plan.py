"""The CPUs and GPUs that each of a run's actors reserves, and whether nodes have room for them."""

# ruff: noqa: RUF012 - a Mapping is never changed

import math
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

from rl_platform.config.labels import matches
from rl_platform.config.operation import ResourceSettings
from rl_platform.workers.host import Role

LEAST_CPUS = 0.01
TOLERANCE = 1e-6
NODE_ID = "ray.io/node-id"  # a label that Ray gives every node

Resources = dict[str, float]
Labels = Mapping[str, str]


class Demand(NamedTuple):
    """What one actor needs of its node."""

    cpus: float = 0.0
    gpus: float = 0.0
    labels: Labels = {}  # a label selector


class NodeState(NamedTuple):
    free: Resources
    labels: Labels = {}
    has_cpus: bool = True

    def suits(self, demand: Demand) -> bool:
        """A node with no CPUs, as a head often is, takes no work even if that reserves none."""
        return (self.has_cpus or demand.gpus > 0) and matches(demand.labels, self.labels)


class Workload(NamedTuple):
    """What decides a run's reservations."""

    actors: int
    resources: ResourceSettings
    merging: bool = False  # each actor learns too, and there is no learner beside them
    learns_in_driver: bool = False  # as with no actors, and in RLlib
    learners: int = 1


class Reservation(NamedTuple):
    actors: int = 1
    cpus: float = 0.0
    gpus: float = 0.0
    explicit: bool = False  # the user asked for these CPUs, so fewer won't do
    labels: Labels = {}

    @property
    def demand(self) -> Demand:
        return Demand(self.cpus, self.gpus, self.labels)


Plan = dict[Role, Reservation]


def plan(workload: Workload, cpus: float, spare_gpu: bool = False) -> Plan:
    """Reservations by role. Roles for which the settings name no CPUs share `cpus`.

    With `spare_gpu`, each process that learns takes a GPU unless the settings say otherwise.
    """
    asked, actors = workload.resources, workload.actors
    processes = actors if workload.merging and actors else actors + workload.learners
    usual = math.floor(100 * min(asked.threads, cpus / processes)) / 100

    def reservation(count: int, cpus: float | None, gpus: float, labels: Labels) -> Reservation:
        return Reservation(count, usual if cpus is None else cpus, gpus, cpus is not None, labels)

    gpus = float(spare_gpu) if asked.learner_gpus is None else asked.learner_gpus
    both_gpus = max(asked.actor_gpus, gpus)  # for a process that both acts and learns
    if workload.merging and actors:
        named = [each for each in (asked.actor_cpus, asked.learner_cpus) if each is not None]
        most = max(named, default=None)
        return {
            "learner": Reservation(actors=0, labels=asked.learner_labels),  # for the validator
            "merge_worker": reservation(actors, most, both_gpus, asked.actor_labels),
        }
    return {
        "learner": reservation(
            workload.learners,
            asked.learner_cpus,
            gpus if actors else both_gpus,
            asked.learner_labels,
        ),
        "collector": reservation(actors, asked.actor_cpus, asked.actor_gpus, asked.actor_labels),
    }


def requests(reservations: Plan) -> list[Demand]:
    """One request for each actor, role by role."""
    return [each.demand for each in reservations.values() for _ in range(each.actors)]


def bundles(workload: Workload, reservations: Plan) -> list[Demand]:
    """A trial's placement group. Tune gives the first bundle to the trial's own process."""
    each = [demand._replace(cpus=demand.cpus or LEAST_CPUS) for demand in requests(reservations)]
    own = Demand(labels=workload.resources.learner_labels)
    return each if workload.learns_in_driver else [own, *each]


def label_selector(demand: Demand, nodes: list[NodeState]) -> dict[str, str]:
    """The demand's labels, and a condition that rules out the nodes that have no CPUs."""
    unfit = [] if demand.gpus else [node.labels[NODE_ID] for node in nodes if not node.has_cpus]
    return {**({NODE_ID: f"!in({','.join(unfit)})"} if unfit else {}), **demand.labels}


def free_for(demands: list[Demand], nodes: list[NodeState], kind: str = "CPU") -> list[float]:
    """What is free on each node that suits any of the demands."""
    return [node.free.get(kind, 0.0) for node in nodes if any(map(node.suits, demands))]


def first_bundle(reservations: Plan, role: Role) -> int:
    """The index of a role's first bundle."""
    earlier = takewhile(lambda other: other != role, reservations)
    return sum(reservations[other].actors for other in earlier)


def fits(demands: list[Demand], nodes: list[NodeState]) -> bool:
    """Whether the demands fit on the nodes, by first-fit decreasing bin packing."""
    rooms = list(map(_Room, nodes))
    hardest_first = sorted(demands, key=lambda d: (d.gpus, len(d.labels), d.cpus), reverse=True)
    return all(any(room.take(demand) for room in rooms) for demand in hardest_first)


class _Room:
    """What is free on a node. A share of a GPU must lie on one device."""

    def __init__(self, node: NodeState) -> None:
        self.node, self.cpus = node, node.free.get("CPU", 0.0)
        whole, part = divmod(node.free.get("GPU", 0.0) + TOLERANCE, 1)
        self.gpus = [part, *[1.0] * int(whole)]

    def take(self, demand: Demand) -> bool:
        roomy = [i for i, free in enumerate(self.gpus) if free + TOLERANCE >= demand.gpus]
        if not roomy or self.cpus + TOLERANCE < demand.cpus or not self.node.suits(demand):
            return False
        self.cpus -= demand.cpus
        self.gpus[min(roomy, key=self.gpus.__getitem__)] -= demand.gpus
        return True
