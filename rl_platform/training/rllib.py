"""RLlib as a schedule, so that its runs are validated, saved and resumed like any other."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rl_platform.cluster.host import RayHost
from rl_platform.cluster.rllib import envs as rllib_envs
from rl_platform.cluster.rllib.algorithm import RLlibAlgorithm
from rl_platform.config import Settings
from rl_platform.config.env import CitySettings, EnvSettings, RailSettings
from rl_platform.config.overrides import validated
from rl_platform.core.errors import UserError
from rl_platform.core.progress import Progress
from rl_platform.policies.weights import NamedWeights, load_weights, named_weights
from rl_platform.schedules.base import Context, Schedule
from rl_platform.tasks.catalogue import open_task
from rl_platform.workers.learner import LearnResult
from rl_platform.workers.pool import WorkerPool


class RLlibSchedule(Schedule):
    """Each round is one of RLlib's training iterations."""

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        host, factory = context.host, context.factory
        assert isinstance(host, RayHost)
        self.pool = _NoWorkers(host, "collector", [], max, context.faults, context.announce)
        self.policy = factory.algorithm(factory.env_groups[0]).policy
        self.algorithm = RLlibAlgorithm(factory, host.plan["collector"], context.first_step)
        self.algorithm.set_policy_weights(named_weights(self.policy))

    def advance(self, progress: Progress) -> list[LearnResult]:
        total, episodes, metrics, observations = self.algorithm.train()
        if self.policy.spec.normalise and observations:
            load_weights(self.policy, self.algorithm.policy_weights())
            arrays = map(np.stack, zip(*observations, strict=True))
            self.policy.features.adapt(*self.policy.tensors(*arrays))
            weights = named_weights(self.policy).items()
            self.algorithm.set_policy_weights({k: v for k, v in weights if "features." in k})
        steps = max(0, total - progress.steps)
        return [LearnResult(steps, int("loss" in metrics), episodes, metrics, {})]

    def networks(self) -> NamedWeights:
        return {f"policy.{name}": each for name, each in self.algorithm.policy_weights().items()}

    def load_networks(self, weights: NamedWeights) -> None:
        load_weights(self.policy, weights, prefix="policy.")
        self.algorithm.set_policy_weights(named_weights(self.policy))

    def state_dict(self) -> dict[str, Any]:
        return self.algorithm.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.algorithm.load_state_dict(state)

    def close(self) -> None:
        self.algorithm.stop()


class _NoWorkers(WorkerPool):
    """RLlib starts and replaces its own env runners."""

    def notify(self, method: str, *args: Any) -> None:
        raise UserError("set_env_attr: RLlib keeps its environments. Use a built-in algorithm.")


def register_envs() -> None:
    for name, kind in (("rail", RailSettings), ("citylearn", CitySettings)):
        rllib_envs.register_flat(name, _maker_for(kind))


def _maker_for(kind: type[EnvSettings]) -> Callable[[dict[str, Any]], rllib_envs.MakeEnvs]:
    def maker(env_config: dict[str, Any]) -> rllib_envs.MakeEnvs:
        data = {"env": validated(kind, env_config, "env_config"), "algorithm": {"name": "rllib"}}
        return open_task(Settings.model_validate(data)).training_envs

    return maker
