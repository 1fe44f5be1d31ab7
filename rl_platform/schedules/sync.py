"""Collect, then learn, in turn. With a budget in steps, the same seed gives the same run."""

from typing import Any

from rl_platform.core.progress import Progress
from rl_platform.schedules.base import ActorLearner
from rl_platform.workers.learner import LearnResult


class Sync(ActorLearner):
    def advance(self, progress: Progress) -> list[LearnResult]:
        fragments = self.pool.ask_each("collect", [(self.weights, progress)] * len(self.pool))
        result, self._weights = self.learners.call("learn", progress, *fragments).result()
        return [result]

    def state_dict(self) -> dict[str, Any]:
        collectors = self.pool.ask_each("state_dict", [()] * len(self.pool))
        return super().state_dict() | {"collectors": collectors}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        # With another number of actors, each has other environments, and starts new episodes.
        if all(state["collectors"]) and len(state["collectors"]) == len(self.pool):
            self.pool.ask_each("load_state_dict", [(saved,) for saved in state["collectors"]])
