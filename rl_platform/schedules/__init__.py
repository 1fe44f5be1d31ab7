"""Schedules, which decide when actors collect and learners learn."""

from rl_platform.schedules.apex import Apex
from rl_platform.schedules.base import Schedule
from rl_platform.schedules.evolution import Evolution
from rl_platform.schedules.merge import Merge
from rl_platform.schedules.rollouts import RolloutSchedule
from rl_platform.schedules.sync import Sync

SCHEDULES: dict[str, type[Schedule]] = {
    "sync": Sync,
    "apex": Apex,
    "merge": Merge,
    "evolution": Evolution,
    "rollouts": RolloutSchedule,
}
