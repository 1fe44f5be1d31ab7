"""What a new run does before the seconds that importing torch takes. So this imports little."""

from contextlib import AbstractContextManager, nullcontext

from rl_platform.config import Settings
from rl_platform.runs.directory import source_of
from rl_platform.runs.storage.locations import located, persistent_location, results_root

TASK_PACKAGES = {"rail": "rail", "citylearn": "city", "simulator": "simulator", "user": "user"}


def first_line(settings: Settings, out: str | None) -> str:
    stop = settings.stop
    limits = {"minutes": stop.minutes, "steps": stop.steps, "episodes": stop.episodes}
    budget = " or ".join(
        f"{limit:,.15g} {unit.removesuffix('s') if limit == 1 else unit}"
        for unit, limit in limits.items()
        if limit
    )
    work = f"Preparing {settings.algorithm.name} on {source_of(settings.env)}"
    work += f", for up to {budget}" if budget else ""
    place = persistent_location(out) if out else f"a new folder of {located(results_root())}"
    return f"{work}. Results and report.html go in {place}"


def needs_ray(settings: Settings) -> bool:
    return bool(settings.actors) or settings.algorithm.name == "rllib"


def workers_preloading(settings: Settings) -> AbstractContextManager[None]:
    """If the run will start a cluster, have its workers' imports done on another core meanwhile."""
    if not needs_ray(settings):
        return nullcontext()
    from rl_platform.cluster.connection import starts_own_cluster
    from rl_platform.cluster.embedded import preloading_workers

    task = f"rl_platform.tasks.{TASK_PACKAGES[settings.env.name]}.task"
    modules = ["rl_platform.cluster.host", "rl_platform.training.run", task]
    return preloading_workers(modules) if starts_own_cluster() else nullcontext()
