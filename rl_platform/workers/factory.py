"""Everything that a worker needs to build its part of a run, on any machine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from rl_platform.algorithms import ALGORITHMS
from rl_platform.algorithms.base import Algorithm
from rl_platform.algorithms.compiled.choice import fastest_algorithm, fastest_inference
from rl_platform.config import Settings
from rl_platform.config.learning import OffPolicySettings
from rl_platform.experience.collector import Collector
from rl_platform.experience.envs import Envs, divide
from rl_platform.experience.n_step import ReturnWindow
from rl_platform.experience.subprocesses import SubprocessEnvs
from rl_platform.policies.networks import CustomNetwork
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec

Life = tuple[int, int]  # the step at which a run (re)started, and a worker's restarts since


@dataclass(frozen=True)
class WorkerFactory:
    settings: Settings
    spec: PolicySpec
    training_envs: Callable[[int], Envs]
    validation_envs: Callable[[int], Envs]
    custom_network: CustomNetwork | None = None
    custom_algorithm: type[Algorithm] | None = None

    @property
    def env_groups(self) -> list[range]:
        """The environments of each actor."""
        return divide(self.settings.collect.envs, max(1, self.settings.actors))

    def policy(self, gpu: bool = False) -> Policy:
        torch.set_num_threads(self.settings.resources.threads)
        threadpool_limits(self.settings.resources.threads, "blas")
        device = "cuda" if gpu and torch.cuda.is_available() else "cpu"
        return Policy(self.spec, self.custom_network).to(device)

    def algorithm(self, envs: range, gpu: bool = False) -> Algorithm:
        """The first weights follow from the seed alone, so they are the same in every worker."""
        settings = self.settings
        rng = np.random.default_rng([settings.seed, envs.start])
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            policy = self.policy(gpu)
            kind = self.custom_algorithm or fastest_algorithm(policy, settings.algorithm)
            return kind(policy, settings.algorithm, rng)

    def collector(self, numbers: range, life: Life, gpu: bool = False) -> Collector:
        settings, algorithm = self.settings, self.settings.algorithm
        seeding, exploring = np.random.default_rng([settings.seed, numbers.start, *life]).spawn(2)
        ranks = np.array(numbers) / max(1, settings.collect.envs - 1)
        policy, explorer_class = self.policy(gpu), ALGORITHMS[algorithm.name].explorer
        explorer = explorer_class(policy, fastest_inference(policy), algorithm, exploring, ranks)
        window = None
        if isinstance(algorithm, OffPolicySettings):
            window = ReturnWindow(
                algorithm.n_step,
                algorithm.gamma,
                algorithm.reward_scale,
                getattr(algorithm, "trace", None),
            )
        return Collector(self._envs(numbers), numbers, explorer, settings.collect, seeding, window)

    def _envs(self, numbers: range) -> Envs:
        if processes := self.settings.collect.processes:
            return SubprocessEnvs(self.training_envs, self.spec.spaces, len(numbers), processes)
        return self.training_envs(len(numbers))
