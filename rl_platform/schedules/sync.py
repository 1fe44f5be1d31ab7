"""Collect, then learn, in turn. With a budget in steps, the same seed gives the same run."""

from typing import Any

from rl_platform.progress import Progress
from rl_platform.schedules.base import OneLearner
from rl_platform.schedules.learner import Lesson


class Sync(OneLearner):
    def advance(self, progress: Progress) -> list[Lesson]:
        fragments = self.crew.ask_each("collect", [(self.weights, progress)] * len(self.crew))
        lesson, self._weights = self.learner.call("learn", progress, *fragments).result()
        return [lesson]

    def state_dict(self) -> dict[str, Any]:
        collectors = self.crew.ask_each("state_dict", [()] * len(self.crew))
        return super().state_dict() | {"collectors": collectors}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if all(state["collectors"]):
            self.crew.ask_each("load_state_dict", [(saved,) for saved in state["collectors"]])
