"""Drives an RLlib algorithm, and records it in a run directory like any other."""

import math
import time
from collections.abc import Callable
from typing import Any, cast

from rl_platform.cluster.host import RayHost
from rl_platform.cluster.rllib import envs as rllib_envs
from rl_platform.cluster.rllib.algorithm import RLlibAgent, RLlibSpec
from rl_platform.config import Settings
from rl_platform.config.env import CitySettings, EnvSettings, RailSettings
from rl_platform.config.overrides import validated
from rl_platform.config.rllib import RLlibSettings
from rl_platform.core.callbacks import CallbackList
from rl_platform.core.errors import UserError
from rl_platform.core.progress import Progress
from rl_platform.experience.fragment import Episode
from rl_platform.policies.policy import Policy
from rl_platform.runs.directory import RunDirectory
from rl_platform.runs.rows import Row
from rl_platform.tasks.base import Task
from rl_platform.tasks.catalogue import open_task
from rl_platform.training.display import Display
from rl_platform.training.driver import Ending
from rl_platform.training.metrics import MetricsAggregator
from rl_platform.workers.host import Host, LocalHost
from rl_platform.workers.learner import LearnResult


def register_envs() -> None:
    for name, kind in (("rail", RailSettings), ("citylearn", CitySettings)):
        rllib_envs.register(name, _maker_for(kind))


def _maker_for(kind: type[EnvSettings]) -> Callable[[dict[str, Any]], rllib_envs.MakeEnvs]:
    def maker(env_config: dict[str, Any]) -> rllib_envs.MakeEnvs:
        data = {"env": validated(kind, env_config, "env_config"), "algorithm": {"name": "rllib"}}
        return open_task(Settings.model_validate(data)).training_envs

    return maker


def rllib_spec(settings: Settings) -> RLlibSpec:
    assert isinstance(settings.algorithm, RLlibSettings)
    return RLlibSpec(
        settings.algorithm,
        settings.network,
        settings.resources,
        settings.actors,
        settings.collect.envs,
        settings.faults.tolerated,
        settings.seed,
    )


class RLlibDriver:
    def __init__(
        self,
        settings: Settings,
        task: Task,
        target: float | None,
        run: RunDirectory,
        host: Host,
        display: Display,
        announce: Callable[[str], None],
        callbacks: CallbackList,
    ) -> None:
        self.callbacks = callbacks
        assert isinstance(host, RayHost)
        self.settings, self.run, self.host, self.display = settings, run, host, display
        self.target, self.announce, self.progress = target, announce, Progress()
        self.agent = RLlibAgent(
            rllib_spec(settings), task.spaces, task.training_envs, host.plan["collector"]
        )
        params = settings.model_dump(mode="json")
        self.aggregator = MetricsAggregator(LocalHost(), run, params, settings.faults, announce)

    def train(self, stop_requested: Callable[[], bool]) -> Ending:
        try:
            ending: Ending | None = None
            while not ending:
                ending = self._iterate() or ("stopped" if stop_requested() else None)
            return ending
        finally:
            self.aggregator.pool.stop()
            self.agent.stop()

    def best_policy(self) -> Policy:
        """The last one, as nothing is validated. A task's assessment only has it act."""
        return cast(Policy, self.agent)

    def notes(self) -> list[str]:
        return []

    def _tell(self, episodes: list[Episode], row: Row) -> None:
        self.callbacks.run.steps = self.progress.steps
        for episode in episodes:
            self.callbacks.tell("on_episode", dict(episode))
        self.callbacks.tell("on_metrics", dict(row))
        if self.callbacks.env_attributes:
            raise UserError("set_env_attr: RLlib keeps its environments. Use a built-in algorithm.")

    def _iterate(self) -> Ending | None:
        started = time.monotonic()
        total, episodes, metrics = self.agent.train()
        steps = max(0, total - self.progress.steps)
        self.progress = self.progress.plus(steps, len(episodes), time.monotonic() - started)
        self.aggregator.add(LearnResult(steps, 0, episodes, metrics, {}))
        spent = self.progress.share_of(self.settings.stop)
        recent = self.aggregator.last_row.get("episode_return_mean", -math.inf)
        reached = self.target is not None and recent >= self.target
        row = self.aggregator.write_row(self.progress, {"done": reached or spent >= 1})
        self.run.amend(steps=self.progress.steps, seconds=self.progress.seconds)
        self.run.publish(self.announce)
        self.host.publish(row)
        self.display.show(row, spent)
        self._tell(episodes, row)
        if self.callbacks.is_stopping:
            return "callback"
        return "target" if reached else "budget" if spent >= 1 else None
