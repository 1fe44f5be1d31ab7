"""The CPUs and GPUs that each of a run's actors reserves."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import ray
from ray._private import state
from ray.util import placement_group, remove_placement_group

from rl_platform.cluster.autoscaling import autoscaling
from rl_platform.config import Settings
from rl_platform.core.errors import UserError
from rl_platform.workers.host import Role

DEFAULT_SHARE = 0.5  # of the free CPUs, so that the next job finds room too
LEAST_CPUS = 0.01
REMINDER_S = 10
STANDSTILL_S = 45  # an autoscaler that has begun no launch by then never will

Resources = dict[str, float]


class Reservation(NamedTuple):
    actors: int = 1
    cpus: float = 0.0
    gpus: float = 0.0
    explicit: bool = False  # the user asked for these CPUs, so fewer won't do


Plan = dict[Role, Reservation]


def reserve(settings: Settings, announce: Callable[[str], None]) -> Plan:
    """Raises UserError for a request that the cluster can't meet, now or by growing."""
    asked = settings.resources
    has_spare_gpu = free("GPU") >= 1 + math.ceil(asked.actor_gpus * settings.actors)
    demands = requests(plan(settings, 0.0, has_spare_gpu))
    require_room(demands, announce)
    nodes, cpus = free_by_node(), DEFAULT_SHARE * free("CPU")
    while cpus > LEAST_CPUS and not _fits(requests(plan(settings, cpus, has_spare_gpu)), nodes):
        cpus /= 2
    return plan(settings, cpus, has_spare_gpu)


def share_among_trials(
    kinds: list[Settings], at_once: int | None, own_cluster: bool, announce: Callable[[str], None]
) -> tuple[int, float]:
    """How many of a sweep's trials run at a time, and the CPUs that each gets by default."""
    for demands in {
        str(each): each for each in (requests(plan(kind, 0)) for kind in kinds)
    }.values():
        require_room(demands, announce)
    cpus = free("CPU") * (1 if own_cluster else DEFAULT_SHARE)
    if at_once is None:
        wanted = max(_total(requests(plan(kind, math.inf)), "CPU") for kind in kinds)
        at_once = max(1, int(cpus / (wanted or 1)))
    return at_once, cpus / at_once


def bundles(reservations: Plan, actors: int) -> list[Resources]:
    """For Tune, whose first bundle is for the trial's own process. That learns if it is alone."""
    each = [demand | {"CPU": demand["CPU"] or LEAST_CPUS} for demand in requests(reservations)]
    return [{}, *each] if actors else each


def plan(settings: Settings, cpus: float, spare_gpu: bool = False) -> Plan:
    """Roles for which the settings name no CPUs share `cpus`."""
    asked, actors = settings.resources, settings.actors
    merging = (
        settings.schedule.name == "merge" and actors > 0 and settings.algorithm.name != "rllib"
    )
    usual = math.floor(100 * min(asked.threads, cpus / (actors + (not merging)))) / 100

    def reservation(count: int, cpus: float | None, gpus: float) -> Reservation:
        return Reservation(count, usual if cpus is None else cpus, gpus, explicit=cpus is not None)

    actor = reservation(actors, asked.actor_cpus, asked.actor_gpus)
    if merging:
        return {"merge_worker": actor}
    gpus = float(spare_gpu) if asked.learner_gpus is None else asked.learner_gpus
    return {"learner": reservation(1, asked.learner_cpus, gpus), "collector": actor}


def requests(reservations: Plan) -> list[Resources]:
    """One for each actor, in the order in which they start."""
    return [{"CPU": r.cpus, "GPU": r.gpus} for r in reservations.values() for _ in range(r.actors)]


def require_room(demands: list[Resources], announce: Callable[[str], None]) -> None:
    if _fits(demands, nodes := free_by_node()):
        return
    shortage, remedy = _shortage(demands, nodes), "Ask for fewer actors, or less under 'resources'."
    if not autoscaling().present:
        raise UserError(f"{shortage} {remedy}")
    announce(f"{shortage} Waiting for the cluster to grow.")
    if not _grows_to(demands, announce):
        raise UserError(f"{_shortage(demands, free_by_node())} It is not growing. {remedy}")


def free(kind: str) -> float:
    return _total(free_by_node(), kind)


def free_by_node() -> list[Resources]:
    return list(state.available_resources_per_node().values())


def _total(holdings: list[Resources], kind: str) -> float:
    return sum(holding.get(kind, 0.0) for holding in holdings)


def _fits(demands: list[Resources], nodes: list[Resources]) -> bool:
    """Largest first, each on the first node with room."""
    nodes = [dict(node) for node in nodes]
    for demand in sorted(demands, key=lambda each: (each["GPU"], each["CPU"]), reverse=True):
        roomy = (n for n in nodes if all(n.get(k, 0) + 1e-6 >= v for k, v in demand.items()))
        if (node := next(roomy, None)) is None:
            return False
        for kind, amount in demand.items():
            node[kind] = node.get(kind, 0) - amount
    return True


def _shortage(demands: list[Resources], nodes: list[Resources]) -> str:
    kind = "CPU" if _fits([each | {"CPU": 0.0} for each in demands], nodes) else "GPU"
    most_on_one = max(node.get(kind, 0) for node in nodes)
    return (
        f"The run asks for {_total(demands, kind):g} {kind}s, and the cluster has "
        f"{_total(nodes, kind):g} free of {ray.cluster_resources().get(kind, 0):g}"
        + (f", at most {most_on_one:g} on one node." if len(nodes) > 1 else ".")
    )


def _grows_to(demands: list[Resources], announce: Callable[[str], None]) -> bool:
    """Waits for as long as nodes keep coming."""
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
