"""The CPUs and GPUs that each of a run's actors reserves."""

import math
from collections.abc import Callable
from typing import NamedTuple

import ray
from ray._private import state

from rl_platform.config import Settings
from rl_platform.errors import UserError
from rl_platform.hosting import Role

DEFAULT_SHARE = 0.5  # of the free CPUs, so that the next job finds room too

Resources = dict[str, float]


class Reservation(NamedTuple):
    cpus: float = 0.0
    gpus: float = 0.0
    firm: bool = False  # the user asked for these CPUs, so fewer won't do


def reserve(settings: Settings, announce: Callable[[str], None]) -> dict[Role, Reservation]:
    """Raises UserError for a request that the cluster can't meet, now or by growing."""
    asked, nodes = settings.resources, free_by_node()
    merging = settings.schedule.name == "merge"
    counts: dict[Role, int] = {"collector": settings.actors, "learner": 1}
    if merging:
        counts = {"trainee": settings.actors}
    share = DEFAULT_SHARE * _total(nodes, "CPU") / sum(counts.values())
    usual_cpus = math.floor(100 * min(asked.threads, share)) / 100

    def reservation(cpus: float | None, gpus: float) -> Reservation:
        return Reservation(usual_cpus if cpus is None else cpus, gpus, firm=cpus is not None)

    has_spare_gpu = _total(nodes, "GPU") >= 1 + math.ceil(asked.actor_gpus * settings.actors)
    learner_gpus = float(has_spare_gpu) if asked.learner_gpus is None else asked.learner_gpus
    actor = reservation(asked.actor_cpus, asked.actor_gpus)
    plan: dict[Role, Reservation] = {"collector": actor, "trainee": actor}
    plan["learner"] = reservation(asked.learner_cpus, learner_gpus)

    requests = [
        {"CPU": plan[role].cpus if plan[role].firm else 0.0, "GPU": plan[role].gpus}
        for role, count in counts.items()
        for _ in range(count)
    ]
    if not _fits(requests, nodes):
        shortage = _shortage(requests, nodes)
        if not _can_grow_to(requests):
            raise UserError(f"{shortage} Ask for fewer actors, or for less under 'resources'.")
        announce(f"{shortage} Waiting for the cluster to grow.")
    return plan


def free_by_node() -> list[Resources]:
    return list(state.available_resources_per_node().values())


def _total(holdings: list[Resources], kind: str) -> float:
    return sum(holding.get(kind, 0.0) for holding in holdings)


def _fits(requests: list[Resources], nodes: list[Resources]) -> bool:
    """Largest first, each on the first node with room."""
    nodes = [dict(node) for node in nodes]
    for request in sorted(requests, key=lambda each: (each["GPU"], each["CPU"]), reverse=True):
        roomy = [n for n in nodes if all(n.get(k, 0) + 1e-6 >= v for k, v in request.items())]
        if not roomy:
            return False
        for kind, amount in request.items():
            roomy[0][kind] = roomy[0].get(kind, 0) - amount
    return True


def _shortage(requests: list[Resources], nodes: list[Resources]) -> str:
    kind = "CPU" if _fits([each | {"CPU": 0.0} for each in requests], nodes) else "GPU"
    most_on_one = max(node.get(kind, 0) for node in nodes)
    return (
        f"The run asks for {_total(requests, kind):g} {kind}s, and the cluster has "
        f"{_total(nodes, kind):g} free of {ray.cluster_resources().get(kind, 0):g}"
        + (f", at most {most_on_one:g} on one node." if len(nodes) > 1 else ".")
    )


def _can_grow_to(requests: list[Resources]) -> bool:
    config = state.state.get_cluster_config()
    largest = [
        dict(group.resources)
        for group in (config.node_group_configs if config else [])
        for _ in range(len(requests) if group.max_count < 0 else min(group.max_count, 10_000))
    ]
    present = ray.cluster_resources()
    grows = any(_total(largest, kind) > present.get(kind, 0) for kind in ("CPU", "GPU"))
    return grows and _fits(requests, largest)
