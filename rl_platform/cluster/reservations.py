"""Fit a run's or a sweep's reservations to what the cluster has free, or can grow to."""

import math
import time
from collections.abc import Callable

import ray
from ray.util import placement_group, remove_placement_group

from rl_platform.cluster.autoscaling import autoscaling
from rl_platform.cluster.internals import free_by_node
from rl_platform.cluster.plan import (
    LEAST_CPUS,
    Plan,
    Resources,
    Workload,
    fits,
    plan,
    requests,
    total,
)
from rl_platform.core.errors import UserError

DEFAULT_SHARE = 0.5  # of the free CPUs, so that the next job finds room too
REMINDER_S = 10
STANDSTILL_S = 45  # an autoscaler that has begun no launch by then never will


def reserve(workload: Workload, announce: Callable[[str], None]) -> Plan:
    """Reserve CPUs and GPUs. Raises UserError if the cluster can't supply them, even by growing."""
    require_room(requests(plan(workload, 0.0)), announce)
    nodes = free_by_node()
    spare_gpu = fits(requests(plan(workload, 0.0, spare_gpu=True)), nodes)
    cpus = DEFAULT_SHARE * total(nodes, "CPU")
    while cpus > LEAST_CPUS and not fits(requests(plan(workload, cpus, spare_gpu)), nodes):
        cpus /= 2
    return plan(workload, cpus, spare_gpu)


def share_among_trials(
    kinds: list[Workload], at_once: int | None, own_cluster: bool, announce: Callable[[str], None]
) -> tuple[int, float]:
    """How many of a sweep's trials run at a time, and the CPUs that each gets by default."""
    kinds = list({str(kind): kind for kind in kinds}.values())
    least = [requests(plan(kind, 0.0)) for kind in kinds]
    for demands in least:
        require_room(demands, announce)
    nodes = free_by_node()
    cpus = total(nodes, "CPU") * (1 if own_cluster else DEFAULT_SHARE)
    if at_once is None:
        wanted = max(total(requests(plan(kind, math.inf)), "CPU") for kind in kinds)
        at_once = max(1, int(cpus / (wanted or 1)))
        while at_once > 1 and not any(fits(demands * at_once, nodes) for demands in least):
            at_once -= 1
    return at_once, cpus / at_once


def require_room(demands: list[Resources], announce: Callable[[str], None]) -> None:
    if fits(demands, nodes := free_by_node()):
        return
    shortage = _shortage(demands, nodes)
    remedy = "Ask for fewer actors or learners, or less under 'resources'."
    if not autoscaling().present:
        raise UserError(f"{shortage} {remedy}")
    announce(f"{shortage} Waiting for the cluster to grow.")
    if not _grows_to(demands, announce):
        raise UserError(f"{_shortage(demands, free_by_node())} It is not growing. {remedy}")


def _shortage(demands: list[Resources], nodes: list[Resources]) -> str:
    kind = "CPU" if fits([each | {"CPU": 0.0} for each in demands], nodes) else "GPU"
    asked, free = total(demands, kind), total(nodes, kind)
    most_on_one = max(node.get(kind, 0) for node in nodes)
    return (
        f"The run asks for {asked:g} {kind}s, and the cluster has "
        f"{free:g} free of {ray.cluster_resources().get(kind, 0):g}"
        + (f", at most {most_on_one:g} on one node." if len(nodes) > 1 else ".")
        + (" An actor's share can't span two GPUs." if kind == "GPU" and asked <= free else "")
    )


def _grows_to(demands: list[Resources], announce: Callable[[str], None]) -> bool:
    """Whether the autoscaler can supply the demands. Waits for as long as nodes keep coming."""
    group = placement_group([demand for demand in demands if any(demand.values())])
    try:  # while the group is pending, the autoscaler sees the demand
        started = last_sign = time.monotonic()
        size = len(ray.nodes())
        while not group.wait(REMINDER_S):
            now, size_before, size = time.monotonic(), size, len(ray.nodes())
            if autoscaling().launching or size > size_before:
                last_sign = now
            if now - last_sign > STANDSTILL_S:
                return False
            announce(f"Still waiting for the cluster to grow, after {now - started:.0f} s.")
        return True
    finally:
        remove_placement_group(group)
