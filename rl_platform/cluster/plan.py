"""The CPUs and GPUs that each of a run's actors reserves, and whether nodes have room for them."""

import math
from itertools import takewhile
from typing import NamedTuple

from rl_platform.config.operation import ResourceSettings
from rl_platform.workers.host import Role

LEAST_CPUS = 0.01
TOLERANCE = 1e-6

Resources = dict[str, float]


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


Plan = dict[Role, Reservation]


def plan(workload: Workload, cpus: float, spare_gpu: bool = False) -> Plan:
    """Reservations by role. Roles for which the settings name no CPUs share `cpus`.

    With `spare_gpu`, each process that learns takes a GPU unless the settings say otherwise.
    """
    asked, actors = workload.resources, workload.actors
    processes = actors if workload.merging and actors else actors + workload.learners
    usual = math.floor(100 * min(asked.threads, cpus / processes)) / 100

    def reservation(count: int, cpus: float | None, gpus: float) -> Reservation:
        return Reservation(count, usual if cpus is None else cpus, gpus, explicit=cpus is not None)

    gpus = float(spare_gpu) if asked.learner_gpus is None else asked.learner_gpus
    both_gpus = max(asked.actor_gpus, gpus)  # for a process that both acts and learns
    if workload.merging and actors:
        named = [each for each in (asked.actor_cpus, asked.learner_cpus) if each is not None]
        return {"merge_worker": reservation(actors, max(named, default=None), both_gpus)}
    return {
        "learner": reservation(
            workload.learners, asked.learner_cpus, gpus if actors else both_gpus
        ),
        "collector": reservation(actors, asked.actor_cpus, asked.actor_gpus),
    }


def requests(reservations: Plan) -> list[Resources]:
    """One request for each actor, role by role."""
    return [{"CPU": r.cpus, "GPU": r.gpus} for r in reservations.values() for _ in range(r.actors)]


def bundles(workload: Workload, reservations: Plan) -> list[Resources]:
    """A trial's placement group. Tune gives the first bundle to the trial's own process."""
    each = [demand | {"CPU": demand["CPU"] or LEAST_CPUS} for demand in requests(reservations)]
    return each if workload.learns_in_driver else [{}, *each]


def first_bundle(reservations: Plan, role: Role) -> int:
    """The index of a role's first bundle."""
    earlier = takewhile(lambda other: other != role, reservations)
    return sum(reservations[other].actors for other in earlier)


def total(holdings: list[Resources], kind: str) -> float:
    return sum(holding.get(kind, 0.0) for holding in holdings)


def fits(demands: list[Resources], nodes: list[Resources]) -> bool:
    """Whether the demands fit on the nodes, by first-fit decreasing bin packing."""
    rooms = list(map(_Room, nodes))
    largest_first = sorted(demands, key=lambda each: (each["GPU"], each["CPU"]), reverse=True)
    return all(any(room.take(demand) for room in rooms) for demand in largest_first)


class _Room:
    """What is free on a node. A share of a GPU must lie on one device."""

    def __init__(self, free: Resources) -> None:
        self.cpus = free.get("CPU", 0.0)
        whole, part = divmod(free.get("GPU", 0.0) + TOLERANCE, 1)
        self.gpus = [part, *[1.0] * int(whole)]

    def take(self, demand: Resources) -> bool:
        roomy = [i for i, free in enumerate(self.gpus) if free + TOLERANCE >= demand["GPU"]]
        if not roomy or self.cpus + TOLERANCE < demand["CPU"]:
            return False
        self.cpus -= demand["CPU"]
        self.gpus[min(roomy, key=self.gpus.__getitem__)] -= demand["GPU"]
        return True
