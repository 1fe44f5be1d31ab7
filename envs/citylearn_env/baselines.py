"""The controllers that every comparison includes."""

from functools import cached_property

from citylearn_env import rules
from citylearn_env.dataset import Dataset
from citylearn_env.errors import DatasetError
from citylearn_env.foresight import Plan, plan_with_foresight
from citylearn_env.rollout import MakeAct, Rollout, play
from citylearn_env.settings import DistrictSettings, Split
from rlp_common.errors import suggest

BASELINES = ("no-battery", "time-of-use", "self-consumption", "lp")


class Baselines:
    """They control the batteries alone. Heating and cooling follow the dataset's ideal demand."""

    def __init__(self, dataset: Dataset, settings: DistrictSettings, split: Split = "all") -> None:
        self._dataset, self._split = dataset, split
        self._settings = settings.model_copy(update={"control_hvac": False, "control_cars": False})

    def play(self, name: str) -> Rollout:
        match name:
            case "no-battery":
                return self._idle
            case "time-of-use":
                return self._play(rules.time_of_use)
            case "self-consumption":
                return self._play(rules.self_consumption)
            case "lp":
                return self._play(self.plan.replay)
        raise DatasetError(f"'{name}' is not a baseline. {suggest(name, BASELINES)}")

    @cached_property
    def plan(self) -> Plan:
        return plan_with_foresight(self._idle)

    @cached_property
    def _idle(self) -> Rollout:
        return self._play(rules.no_battery)

    def _play(self, make_act: MakeAct) -> Rollout:
        return play(self._dataset, self._settings, make_act, self._split)
