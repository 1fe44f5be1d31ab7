"""The task that settings name. Each is imported only if it is the one."""

from collections.abc import Callable
from typing import Any

from rl_platform.config import Settings
from rl_platform.tasks.base import Task


def open_task(settings: Settings, make_env: Callable[..., Any] | None = None) -> Task:
    """`make_env` stands in for whatever `env.id` names."""
    env = settings.env
    if env.name == "rail":
        from rl_platform.tasks.rail.task import RailTask

        return RailTask(env)
    if env.name == "citylearn":
        from rl_platform.tasks.city.task import CityTask

        return CityTask(env, settings)
    from rl_platform.tasks.user.task import UserTask

    return UserTask(env, settings, make_env)
