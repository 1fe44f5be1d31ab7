"""A few updates on a GPU, which show whether a run can learn there."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from rl_platform.algorithms.graphs import WARM_UP_UPDATES
from rl_platform.config import presets
from rl_platform.config.learning import CrossQSettings, OffPolicySettings
from rl_platform.core.progress import Progress
from rl_platform.core.spaces import Spaces
from rl_platform.experience.envs import Envs
from rl_platform.workers.factory import WorkerFactory

UPDATES = WARM_UP_UPDATES + 2  # enough to capture a CUDA graph and replay it
MOST_ROUNDS = 2000


class GPUTrial:
    """The run's own learner on blank steps, so that no simulator is started or disturbed."""

    def __init__(self, factory: WorkerFactory) -> None:
        settings = factory.settings
        changes: dict[str, float] = {"learners": 1, "collect.processes": 0}
        if isinstance(algorithm := settings.algorithm, OffPolicySettings):
            steps = settings.collect.envs * settings.collect.fragment
            changes["algorithm.warm_up"] = 0
            changes["algorithm.samples_per_insert"] = UPDATES * algorithm.batch / steps
        if isinstance(algorithm, CrossQSettings):
            changes["algorithm.policy_delay"] = 1  # so that one graph holds every kernel
        envs = partial(BlankEnvs, factory.spec.spaces)
        self.factory = replace(
            factory, settings=presets.changed(settings, changes), training_envs=envs
        )

    def problem(self) -> str | None:
        """Why the GPU can't be used, or None if it can."""
        if not torch.cuda.is_available():
            return f"Ray reports a GPU, but torch {torch.__version__} finds no CUDA device there."
        try:
            self.learn(gpu=True)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            return f"a trial update on the GPU failed with {type(error).__name__}: {cause}"
        return None

    def learn(self, gpu: bool) -> int:
        """Run a few rounds of collecting and learning. Returns the number of updates made."""
        learner = self.factory.learner(gpu)
        collector = self.factory.collector(range(self.factory.settings.collect.envs), (0, 0))
        for _ in range(MOST_ROUNDS):
            learner.learn(Progress(), collector.collect(learner.weights(), Progress()))
            if learner.algorithm.updates >= UPDATES:
                break
        learner.close()
        return learner.algorithm.updates

    def close(self) -> None:
        """Free the trial's GPU memory, in case the run learns in this same process."""
        with suppress(RuntimeError):  # after a failed trial, any CUDA call may raise
            torch.cuda.empty_cache()


class BlankEnvs(Envs):
    """Episodes that never end, in which observations, rewards and costs are all zero."""

    def __init__(self, spaces: Spaces, count: int) -> None:
        super().__init__(spaces, count)
        self.cost = np.zeros_like(self.reward)

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> None:
        self.active[where] = True

    def step(self, action: np.ndarray, where: np.ndarray) -> None:
        pass
