"""Actors try candidate actions in copies of their environments, and a learner learns from them."""

from functools import partial
from typing import Any

from rl_platform.core.progress import Progress
from rl_platform.policies.weights import NamedWeights
from rl_platform.schedules.base import Context, Schedule
from rl_platform.workers.host import LocalHost
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.learner_pool import LearnerPool
from rl_platform.workers.rollout_learner import RolloutLearner
from rl_platform.workers.rollout_worker import Batch
from rl_platform.workers.stragglers import OpenRounds


class RolloutSchedule(Schedule):
    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        factory = context.factory
        self.pool = context.start_pool("collector", "environments", factory.rollout_worker)
        self._rounds = OpenRounds(self.pool)
        # In the driver's own process, the learner needs no transfers.
        host = LocalHost() if self.host.suits_here("learner") else self.host
        make = partial(RolloutLearner, partial(factory.algorithm, factory.env_groups[0]))
        self.learner = LearnerPool(host, make, 1, context.faults.timeout_s)
        self._request = self.learner.ask_first("request")
        self.pool.ask_each("ready", [()] * len(self.pool))  # so that starting costs no budget

    def advance(self, progress: Progress) -> list[LearnResult]:
        settings = self.context.factory.settings
        batches = self._collect(*self._request, settings.collect.fragment)
        budget_spent = progress.share_of(settings.stop)
        result, self._request = self.learner.ask_first("learn", batches, budget_spent)
        return [result]

    def networks(self) -> NamedWeights:
        return self.learner.ask_first("networks")

    def load_networks(self, weights: NamedWeights) -> None:
        self.learner.ask_first("load_networks", weights)
        self._request = self.learner.ask_first("request")

    def state_dict(self) -> dict[str, Any]:
        return self.learner.ask_first("state_dict")

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.ask_first("load_state_dict", state)
        self._request = self.learner.ask_first("request")

    def close(self) -> None:
        super().close()
        self.learner.stop()

    def _collect(self, *request: Any) -> list[Batch]:
        """A repeatable run waits for every actor, as no other has the trials that it has begun."""
        if self.context.factory.is_repeatable:
            return self.pool.ask_each("collect", [request] * len(self.pool))
        return self._rounds.play("collect", *request)
