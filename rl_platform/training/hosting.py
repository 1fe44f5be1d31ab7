"""Starts a run's host, local or Ray, and the signal handling that asks the run to stop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from rl_platform.cluster.plan import Workload
from rl_platform.config import Settings
from rl_platform.core.errors import UserError
from rl_platform.training.interruption import deferred_signals
from rl_platform.training.startup import needs_ray
from rl_platform.workers.host import Host, LocalHost, Role

Announce = Callable[[str], None]
Hosting = tuple[Host, Callable[[], bool]]  # with whether a stop has been asked for


@contextmanager
def default_host(settings: Settings, run_name: str, announce: Announce) -> Iterator[Hosting]:
    """Yield the host, local or Ray, and a function that says whether a signal asked for a stop."""
    with (
        _host(settings, run_name, announce) as host,
        deferred_signals(unless_stuck=True, once_polled=True) as stop_requested,
    ):
        yield host, stop_requested


def workload(settings: Settings) -> Workload:
    rllib = settings.algorithm.name == "rllib"
    merging = settings.schedule.name == "merge" and not rllib
    in_driver = rllib or not settings.actors
    return Workload(settings.actors, settings.resources, merging, in_driver, settings.learners)


def local_host(settings: Settings) -> LocalHost:
    actors, learner = settings.resources.actor_gpus, settings.resources.learner_gpus
    if not torch.cuda.is_available():
        if actors or learner:
            raise UserError("resources: a GPU is asked for, but torch finds none. Ask for 0.")
        return LocalHost()
    wanted: dict[Role, bool] = {"collector": actors > 0, "learner": learner != 0}
    wanted["merge_worker"] = any(wanted.values())
    return LocalHost(frozenset(role for role, wants in wanted.items() if wants))


@contextmanager
def _host(settings: Settings, run_name: str, announce: Announce) -> Iterator[Host]:
    if not needs_ray(settings):
        yield local_host(settings)
        return
    from rl_platform.cluster.connection import connected
    from rl_platform.cluster.host import RayHost
    from rl_platform.cluster.reservations import reserve

    with connected(settings.resources.dashboard, announce):
        yield RayHost(reserve(workload(settings), announce), run_name, announce)
