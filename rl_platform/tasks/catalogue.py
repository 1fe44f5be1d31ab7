"""Builds the task that the settings name, importing only that one."""

from collections.abc import Callable
from typing import Any

from rl_platform.config import Settings, presets
from rl_platform.tasks.base import Task


def with_dataset_defaults(settings: Settings) -> Settings:
    """Fill in a new run's settings that depend on its dataset, so that they are saved with it."""
    if settings.env.name != "citylearn":
        return settings
    from rl_platform.tasks.city.defaults import dataset_defaults

    return presets.changed(settings, dataset_defaults(settings.env, settings.init_from))


def require_plausible_prices(settings: Settings, stored: Settings | None = None) -> None:
    """Check a district's tariff that was just typed, and not one that a run has `stored`."""
    tariff, own = (
        getattr(each and each.env, "district", {}).get("tariff") for each in (settings, stored)
    )
    if tariff and tariff != own:
        from citylearn_env.tariffs.typed_rates import require_plausible
        from rl_platform.tasks.city.datasets import explained

        explained(require_plausible)(tariff, "env.district.tariff")


def open_task(settings: Settings, make_env: Callable[..., Any] | None = None) -> Task:
    """Build the task that the settings name. `make_env`, if given, replaces `env.id`."""
    env = settings.env
    if env.name == "rail":
        from rl_platform.tasks.rail.task import RailTask

        return RailTask(env)
    if env.name == "simulator":
        from rl_platform.tasks.simulator.task import SimulatorTask

        return SimulatorTask(env, settings)
    if env.name == "citylearn":
        from rl_platform.tasks.city.task import CityTask

        return CityTask(env, settings)
    from rl_platform.tasks.user.task import UserTask

    return UserTask(env, settings, make_env)
