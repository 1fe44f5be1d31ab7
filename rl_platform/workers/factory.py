"""Builds any of a run's workers, on any machine, and hands each the settings that it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from rl_platform.algorithms import algorithm_for
from rl_platform.algorithms.anchored_acting import AnchoredActor
from rl_platform.algorithms.anchored_dqn import AnchoredDQN
from rl_platform.algorithms.backends import (
    can_be_captured,
    fastest_algorithm,
    fastest_inference,
    fastest_population,
)
from rl_platform.algorithms.base import Algorithm, OffPolicy
from rl_platform.algorithms.es import ES
from rl_platform.algorithms.graphs import captured_by_kind
from rl_platform.algorithms.horizon import span_ends
from rl_platform.algorithms.paired_rollouts import most_candidates
from rl_platform.config import Settings
from rl_platform.config.learning import ImproveSettings, OffPolicySettings
from rl_platform.config.operation import MergeSettings
from rl_platform.core.errors import UserError
from rl_platform.experience.collector import Collector
from rl_platform.experience.device_replay import DeviceReplay, fits_on
from rl_platform.experience.envs import Envs, divide
from rl_platform.experience.n_step import ReturnWindow
from rl_platform.experience.replay import Replay
from rl_platform.experience.sequence_replay import SequenceReplay
from rl_platform.experience.subprocesses import SubprocessEnvs
from rl_platform.policies.networks import CustomNetwork
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.workers.anchored_collector import AnchoredCollector
from rl_platform.workers.anchored_learner import AnchoredLearner
from rl_platform.workers.evolution_worker import EvolutionWorker
from rl_platform.workers.learner import Learner, OnPolicyLearner
from rl_platform.workers.merge_worker import MergeWorker
from rl_platform.workers.replay_learner import OffPolicyLearner
from rl_platform.workers.rollout_worker import RolloutWorker
from rl_platform.workers.share_collector import ShareCollector
from rl_platform.workers.validator import Validator

# The step at which a run started or resumed, and a worker's restart count since then. It is part
# of the worker's seed, so that a replacement plays new episodes.
Restart = tuple[int, int]
AnyCollector = Collector | AnchoredCollector


@dataclass(frozen=True)
class WorkerFactory:
    settings: Settings
    spec: PolicySpec
    training_envs: Callable[[int], Envs]
    validation_envs: Callable[[int], Envs]
    custom_network: CustomNetwork | None = None
    custom_algorithm: type[Algorithm] | None = None
    side_by_side: bool = True  # whether several validation episodes may be under way at once

    @property
    def env_groups(self) -> list[range]:
        """The environments of each actor."""
        return divide(self.settings.collect.envs, max(1, self.settings.actors))

    @property
    def member_groups(self) -> list[range]:
        """Each actor's share of a generation of evolution strategies."""
        return divide(self.settings.population, len(self.env_groups))

    @property
    def is_repeatable(self) -> bool:
        """Whether the seed decides the whole run, so that timing must not change it."""
        is_in_step = self.settings.schedule.name not in ("apex", "merge")
        return is_in_step and self.settings.stop.minutes is None

    @property
    def algorithm_class(self) -> type[Algorithm]:
        return self.custom_algorithm or algorithm_for(self.settings.algorithm, self.spec.has_memory)

    def policy(self, gpu: bool = False) -> Policy:
        torch.set_num_threads(self.settings.resources.threads)
        threadpool_limits(self.settings.resources.threads, "blas")
        if gpu and not torch.cuda.is_available():
            raise UserError(
                f"resources: a GPU is reserved, but torch {torch.__version__} can't use it. "
                "Install torch's CUDA build, or set resources.learner_gpus=0 and actor_gpus=0."
            )
        return Policy(self.spec, self.custom_network).to("cuda" if gpu else "cpu")

    def algorithm(self, envs: range, gpu: bool = False, learners: int = 1) -> Algorithm:
        """Build the algorithm. Initial weights depend only on the seed, so all workers agree."""
        settings = self.settings
        rng = np.random.default_rng([settings.seed, envs.start])
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            policy = self.policy(gpu)
            kind = fastest_algorithm(self.algorithm_class, policy, settings.algorithm, learners)
            algorithm = kind(policy, settings.algorithm, rng)
        if gpu:
            torch.cuda.manual_seed(int(rng.integers(2**63)))
        return algorithm

    def learner(self, gpu: bool = False, rank: int = 0, envs: range | None = None) -> Learner:
        """A member of the run's learner group, or with `envs` a lone learner for those."""
        size = 1 if envs else self.settings.learners
        envs = envs or range(self.settings.collect.envs)
        algorithm = self.algorithm(envs[rank::size], gpu, size)
        algorithm.group.rank, algorithm.group.size = rank, size
        budget, has_users_code = (
            self.settings.stop,
            bool(self.custom_network or self.custom_algorithm),
        )
        if isinstance(algorithm, AnchoredDQN):
            return AnchoredLearner(algorithm, budget, has_users_code)
        if not isinstance(algorithm, OffPolicy):
            return OnPolicyLearner(algorithm, budget, has_users_code)
        replay = self._replay(algorithm, envs, envs[rank::size])
        learner = OffPolicyLearner(algorithm, budget, has_users_code, replay)
        if isinstance(replay, DeviceReplay) and can_be_captured(
            type(algorithm), algorithm.policy, size
        ):
            learner.update = captured_by_kind(algorithm, learner.update)
        return learner

    def collector(self, numbers: range, restart: Restart, gpu: bool = False) -> AnyCollector:
        settings, algorithm = self.settings, self.settings.algorithm
        rng = np.random.default_rng([settings.seed, numbers.start, *restart])
        seeding, exploring = rng.spawn(2)
        if self.algorithm_class is AnchoredDQN:
            return self._anchored_collector(numbers, exploring, gpu)
        ranks = np.array(numbers) / max(1, settings.collect.envs - 1)
        policy, explorer_class = self.policy(gpu), self.algorithm_class.explorer
        explorer = explorer_class(policy, fastest_inference(policy), algorithm, exploring, ranks)
        window = None
        if isinstance(algorithm, OffPolicySettings):
            trace = getattr(algorithm, "trace", None)
            window = ReturnWindow(algorithm.n_step, algorithm.gamma, algorithm.reward_scale, trace)
        return Collector(self._envs(numbers), numbers, explorer, settings.collect, seeding, window)

    def pooled_collector(
        self, first_step: int, gpu: bool, index: int, restarts: int
    ) -> AnyCollector:
        return self.collector(self.env_groups[index], (first_step, restarts), gpu)

    def share_collector(
        self, first_step: int, gpu: bool, index: int, restarts: int
    ) -> ShareCollector:
        def make(share: int, step: int) -> AnyCollector:
            return self.pooled_collector(step, gpu, share, restarts)

        return ShareCollector(make, index, first_step)

    def merge_worker(self, first_step: int, gpu: bool, index: int, restarts: int) -> MergeWorker:
        assert isinstance(self.settings.schedule, MergeSettings)
        learner = self.learner(gpu, envs=self.env_groups[index])
        collector = self.pooled_collector(first_step, gpu, index, restarts)
        return MergeWorker(learner, collector, self.settings.schedule)

    def evolution_strategy(self) -> ES:
        """The same in the driver and in every worker, so that all draw the same noise."""
        return cast(ES, self.algorithm(range(self.settings.collect.envs)))

    def evolution_worker(
        self, first_step: int, gpu: bool, index: int, restarts: int
    ) -> EvolutionWorker:
        algorithm = self.evolution_strategy()
        envs = self._envs(self.env_groups[index][: len(self.member_groups[index])])
        population, max_steps = fastest_population(algorithm.policy), self.settings.evaluation_steps
        return EvolutionWorker(algorithm, population, envs, max_steps)

    def rollout_worker(
        self, first_step: int, gpu: bool, index: int, restarts: int
    ) -> RolloutWorker:
        own = cast(ImproveSettings, self.settings.algorithm)
        width = most_candidates(self.spec.spaces, own.candidates)
        envs = self.training_envs(len(self.env_groups[index]) * (1 + width))
        rng = np.random.default_rng([self.settings.seed, index, first_step, restarts, 1])
        return RolloutWorker(self.policy(), envs, width, span_ends(own.horizon), rng)

    def validator(self, index: int = 0, restarts: int = 0) -> Validator:
        return Validator(self.policy(), self.validation_envs, self.settings, self.side_by_side)

    def _anchored_collector(
        self, numbers: range, rng: np.random.Generator, gpu: bool
    ) -> AnchoredCollector:
        envs, algorithm = self._envs(numbers), cast(AnchoredDQN, self.algorithm(numbers, gpu))
        actor = AnchoredActor(algorithm, envs.count, envs.round_steps, rng)
        return AnchoredCollector(envs, numbers, actor, self.settings)

    def _replay(self, algorithm: OffPolicy, envs: range, shard: range) -> Replay:
        settings: Any = algorithm.settings
        capacity = settings.replay.capacity // len(envs) * len(shard)
        own = settings.replay.model_copy(update={"capacity": capacity})
        stack = self.spec.spaces.frame_stack
        arguments = own, shard, settings.n_step, self.settings.collect.fragment, stack
        if self.spec.has_memory:
            return SequenceReplay(*arguments, settings.sequence)
        if own.kind != "none" and fits_on(algorithm.device, capacity, self.spec.spaces):
            return DeviceReplay(algorithm.device, *arguments)
        return Replay(*arguments)

    def _envs(self, numbers: range) -> Envs:
        if processes := self.settings.collect.processes:
            return SubprocessEnvs(self.training_envs, self.spec.spaces, len(numbers), processes)
        return self.training_envs(len(numbers))
