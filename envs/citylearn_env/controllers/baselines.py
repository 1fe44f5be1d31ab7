"""The controllers that every comparison includes."""

from functools import cached_property

from citylearn_env.controllers import rules
from citylearn_env.controllers.foresight import Plan, plan_with_foresight
from citylearn_env.data.dataset import Dataset
from citylearn_env.errors import DatasetError
from citylearn_env.settings import DistrictSettings, Split
from citylearn_env.simulation.rollout import MakeAct, Rollout, play
from rlp_common.errors import suggest

RULES: dict[str, MakeAct] = {
    "no-battery": rules.no_battery,
    "time-of-use": rules.time_of_use,
    "self-consumption": rules.self_consumption,
    "mpc": rules.model_predictive,
}
BASELINES = (*RULES, "lp")


def batteries_alone(settings: DistrictSettings) -> DistrictSettings:
    """Settings that control only the batteries: HVAC meets ideal demand, cars charge on arrival."""
    return settings.model_copy(update={"control_hvac": False, "control_cars": False})


class Baselines:
    """Plays the baselines on one split. They control the batteries alone."""

    def __init__(self, dataset: Dataset, settings: DistrictSettings, split: Split = "all") -> None:
        self._dataset, self._split = dataset, split
        self._settings = batteries_alone(settings)

    def play(self, name: str) -> Rollout:
        if name == "lp":
            return self._play(self.plan.replay)
        if name in RULES:
            return self._idle if name == "no-battery" else self._play(RULES[name])
        raise DatasetError(f"'{name}' is not a baseline. {suggest(name, BASELINES)}")

    @cached_property
    def plan(self) -> Plan:
        return plan_with_foresight(self._idle)

    @cached_property
    def _idle(self) -> Rollout:
        return self._play(rules.no_battery)

    def _play(self, make_act: MakeAct) -> Rollout:
        return play(self._dataset, self._settings, make_act, self._split)
