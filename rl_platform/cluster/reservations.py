"""Fit a run's or a sweep's reservations to what the cluster has free, or can grow to."""

import math
import time
from collections.abc import Callable

import ray
from ray.util import placement_group, remove_placement_group

from rl_platform.cluster.autoscaling import autoscaling
from rl_platform.cluster.internals import live_nodes
from rl_platform.cluster.plan import (
    LEAST_CPUS,
    Demand,
    Labels,
    NodeState,
    Plan,
    Workload,
    fits,
    free_for,
    plan,
    requests,
)
from rl_platform.core.errors import UserError

DEFAULT_SHARE = 0.5  # of the free CPUs, so that the next job finds room too
REMINDER_S = 10
STANDSTILL_S = 45  # an autoscaler that has begun no launch by then never will


def reserve(workload: Workload, announce: Callable[[str], None]) -> Plan:
    """Reserve CPUs and GPUs. Raises UserError if the cluster can't supply them, even by growing."""
    require_room(least := requests(plan(workload, 0.0)), announce)
    nodes = live_nodes()
    spare_gpu = fits(requests(plan(workload, 0.0, spare_gpu=True)), nodes)
    cpus = DEFAULT_SHARE * sum(free_for(least, nodes))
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
    nodes = live_nodes()
    cpus = max(sum(free_for(demands, nodes)) for demands in least)
    cpus *= 1 if own_cluster else DEFAULT_SHARE
    if at_once is None:
        wanted = max(sum(each.cpus for each in requests(plan(kind, math.inf))) for kind in kinds)
        at_once = max(1, int(cpus / (wanted or 1)))
        while at_once > 1 and not any(fits(demands * at_once, nodes) for demands in least):
            at_once -= 1
    share = cpus / at_once
    while share > LEAST_CPUS and not all(fits(requests(plan(k, share)), nodes) for k in kinds):
        share /= 2
    return at_once, share


def require_room(demands: list[Demand], announce: Callable[[str], None]) -> None:
    if fits(demands, nodes := live_nodes()):
        return
    shortage, remedy = _shortage(demands, nodes)
    awaits_workers = not any(node.has_cpus for node in nodes)  # a head starts before they do
    if not (awaits_workers or autoscaling().present):
        raise UserError(f"{shortage} {remedy}")
    announce(f"{shortage} Waiting for the cluster to grow.")
    if not _grows_to(demands, announce):
        shortage, remedy = _shortage(demands, live_nodes())
        raise UserError(f"{shortage} It is not growing. {remedy}")


def _shortage(demands: list[Demand], nodes: list[NodeState]) -> tuple[str, str]:
    """What the nodes lack, and the remedy."""
    for labels in (each.labels for each in demands if not free_for([each], nodes)):
        if not labels:
            return "No node of the cluster has CPUs.", "Start a worker node."
        return (
            f"No node with CPUs has the labels {_listed(labels)}.",
            "Start one with 'ray start --labels', or change the labels under 'resources'.",
        )
    where = "the cluster has"
    for labels in (each.labels for each in demands if each.labels):
        if not fits(alike := [each for each in demands if each.labels == labels], nodes):
            demands, where = alike, f"the nodes labelled {_listed(labels)} have"
            break
    lacks_gpus = not fits([each._replace(cpus=0.0) for each in demands], nodes)
    kind = "GPU" if lacks_gpus else "CPU"
    asked = sum(each.gpus if lacks_gpus else each.cpus for each in demands)
    free = free_for(demands, nodes, kind)
    return (
        f"The run asks for {asked:g} {kind}s, and {where} {sum(free):g} free"
        + ("" if len(free) < len(nodes) else f" of {ray.cluster_resources().get(kind, 0):g}")
        + (f", at most {max(free):g} on one node." if len(free) > 1 else ".")
        + (" An actor's share can't span two GPUs." if lacks_gpus and asked <= sum(free) else "")
    ), "Ask for fewer actors or learners, or less under 'resources'."


def _listed(labels: Labels) -> str:
    return ", ".join(f"{key}={value}" for key, value in labels.items())


def _grows_to(demands: list[Demand], announce: Callable[[str], None]) -> bool:
    """Whether the autoscaler can supply the demands. Waits for as long as nodes keep coming."""
    nodes = live_nodes()
    wanted = [each for each in demands if each.cpus or each.gpus or not fits([each], nodes)]
    group = placement_group(
        [{"CPU": each.cpus or LEAST_CPUS, "GPU": each.gpus} for each in wanted],
        bundle_label_selector=[dict(each.labels) for each in wanted],
    )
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
