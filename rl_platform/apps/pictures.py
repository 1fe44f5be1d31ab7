"""The pictures in a run's report."""

from typing import TYPE_CHECKING, cast

from rl_platform.config import Settings
from rl_platform.policies.policy import Policy
from rl_platform.tasks.base import Task

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from rl_platform.tasks.rail.task import RailTask


def run_pictures(settings: Settings, task: Task, policy: Policy) -> dict[str, "Figure"]:
    """The charts for a run's report: the plan's charts for rail, and otherwise the task's own."""
    if settings.env.name != "rail":
        return task.pictures(policy)
    from rl_platform.apps.rail.pages.charts import router_charts
    from rl_platform.tasks.rail.routers.trained import router_from_policy

    return router_charts(cast("RailTask", task).scenario, router_from_policy(policy))
