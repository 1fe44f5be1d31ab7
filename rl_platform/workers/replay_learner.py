"""The learner of an off-policy algorithm, with its shard of the replay."""

from collections.abc import Callable, Sequence
from typing import Any

from rl_platform.algorithms.base import Metrics, OffPolicy
from rl_platform.config.learning import OffPolicySettings
from rl_platform.core.progress import Budget
from rl_platform.experience.envs import divide
from rl_platform.experience.fragment import Fragment
from rl_platform.experience.replay import Draw, Replay
from rl_platform.workers.learner import Learner


class OffPolicyLearner(Learner):
    algorithm: OffPolicy

    def __init__(
        self, algorithm: OffPolicy, budget: Budget, has_users_code: bool, replay: Replay
    ) -> None:
        super().__init__(algorithm, budget, has_users_code)
        self.settings: OffPolicySettings = algorithm.settings
        self.replay, self.owed_samples = replay, 0.0
        self.share = len(divide(self.settings.batch, self.group.size)[self.group.rank])
        self.update: Callable[[], Metrics] = self._update  # which a CUDA graph may replace

    def state_dict(self) -> dict[str, Any]:
        own = {"replay": self.replay.state_dict(), "owed_samples": self.owed_samples}
        return super().state_dict() | own

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.replay.load_state_dict(state["replay"])
        self.owed_samples = state["owed_samples"]

    def close(self) -> None:
        self.replay.columns.clear()

    def _learn(self, fragments: Sequence[Fragment], steps: int) -> Metrics:
        settings, replay, group = self.settings, self.replay, self.group
        self._adapt_features(fragments)
        for fragment in fragments:
            replay.add(fragment.shard(group.rank, group.size))
        if group.gather([replay.size]).all():
            past_warm_up = min(steps, max(0, self.steps - settings.warm_up))
            self.owed_samples += past_warm_up * settings.samples_per_insert
        updates, self.owed_samples = divmod(self.owed_samples, settings.batch)

        metrics: Metrics = {}
        for _ in range(int(updates)):
            metrics |= self.update()
        return metrics | {"replay_fill": replay.size / replay.capacity}

    def _update(self) -> Metrics:
        draw = self.replay.draw(self.share, self.algorithm.rng)
        if self.group.size > 1:
            self._weigh_among_shards(draw)
        metrics, errors = self.algorithm.learn(draw.arrays)
        self.replay.update(draw, errors)
        return metrics

    def _weigh_among_shards(self, draw: Draw) -> None:
        """Correct the importance weights, as if the batch had been drawn from one replay."""
        self.group.samples = float(draw.arrays["valid"].sum())
        if self.replay.exponent:
            own_least, own_total = float(draw.least_priority), self.replay.tree.total
            least, totals = self.group.gather([own_least, own_total]).T
            rescaled = (least.min() / own_least) ** self.settings.replay.importance_exponent
            underdrawn = own_total / totals.sum() * self.settings.batch / self.share
            draw.arrays["weight"] *= float(rescaled * underdrawn)
