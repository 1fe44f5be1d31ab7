"""One of RLlib's algorithms, set to a task."""

import logging
import math
import shutil
import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from ray.rllib.algorithms.registry import ALGORITHMS
from ray.rllib.core import DEFAULT_MODULE_ID, Columns
from ray.tune.registry import get_trainable_cls

from rl_platform.cluster.plan import Reservation
from rl_platform.cluster.rllib import envs as rllib_envs
from rl_platform.config.learning import NetworkSettings
from rl_platform.config.operation import ResourceSettings
from rl_platform.config.rllib import RLlibSettings
from rl_platform.core.errors import UserError, suggest
from rl_platform.core.spaces import Spaces
from rl_platform.experience.fragment import Episode

ENV_NAME = "rl-platform-task"
SHARED = "shared"  # under the default name, RLlib would take the agents for one


class Iteration(NamedTuple):
    steps_total: int
    episodes: list[Episode]
    metrics: dict[str, float]


class RLlibSpec(NamedTuple):
    """The settings of a run that RLlib takes."""

    algorithm: RLlibSettings
    network: NetworkSettings
    resources: ResourceSettings
    actors: int
    envs: int
    restarts: int
    seed: int


def configure(spec: RLlibSpec, spaces: Spaces) -> Any:
    """Build the AlgorithmConfig, which needs no cluster. Several agents share one policy."""
    chosen, network = spec.algorithm, spec.network
    if chosen.id not in ALGORITHMS:
        raise UserError(
            f"algorithm.id: RLlib has no '{chosen.id}'. {suggest(chosen.id, ALGORITHMS)}"
        )
    logging.getLogger("ray.rllib").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="gymnasium")  # about the examples that RLlib imports
    config = get_trainable_cls(chosen.id).get_default_config()
    known = [key.lstrip("_") for key in vars(config)]
    if unknown := next((key for key in chosen.config if key not in known), None):
        hint = suggest(unknown, known)
        hint = hint if len(hint) < 80 else "See RLlib's AlgorithmConfig."
        raise UserError(f"algorithm.config: {chosen.id} has no setting '{unknown}'. {hint}")
    config.environment(ENV_NAME, disable_env_checking=True)
    config.debugging(seed=spec.seed % 2**31, log_level="ERROR", log_sys_usage=False)
    config.env_runners(
        num_env_runners=spec.actors,
        num_envs_per_env_runner=spec.envs // max(1, spec.actors),
    )
    config.fault_tolerance(max_num_env_runner_restarts=spec.restarts)
    config.rl_module(
        model_config={"fcnet_hiddens": network.hidden, "fcnet_activation": network.activation}
    )
    if spaces.names is not None:
        config.multi_agent(policies={SHARED}, policy_mapping_fn=_shared_policy)
    try:
        for key, value in chosen.config.items():
            config.update_from_dict({f"_{key}" if f"_{key}" in vars(config) else key: value})
        config.validate()
    except (ValueError, TypeError, AssertionError) as error:
        raise UserError(f"algorithm.config: RLlib refuses it: {error}") from error
    return config


class RLlibAgent:
    def __init__(
        self, spec: RLlibSpec, spaces: Spaces, make_envs: rllib_envs.MakeEnvs, runner: Reservation
    ) -> None:
        torch.set_num_threads(spec.resources.threads)
        rllib_envs.register(ENV_NAME, lambda env_config: make_envs)
        config = configure(spec, spaces)
        config.env_runners(num_cpus_per_env_runner=runner.cpus, num_gpus_per_env_runner=runner.gpus)
        config.learners(num_gpus_per_learner=spec.resources.learner_gpus or 0)
        try:
            self._algorithm = config.build_algo()
        except ValueError as error:  # such as an algorithm for another kind of action
            raise UserError(f"algorithm.id: RLlib can't set it to this task: {error}") from error
        self._spaces = spaces
        self._module = self._algorithm.env_runner.module
        if spaces.names is not None:
            self._module = self._module[SHARED]

    def train(self) -> Iteration:
        result = self._algorithm.train()
        ended = self._algorithm.env_runner_group.foreach_env_runner(rllib_envs.take_ended_episodes)
        learners = result.get("learners", {})
        learned = learners.get(SHARED) or learners.get(DEFAULT_MODULE_ID, {})
        loss = float(learned.get("total_loss", math.nan))
        return Iteration(
            int(result.get("num_env_steps_sampled_lifetime", 0)),
            [episode for episodes in ended for episode in episodes],
            {"loss": loss} if math.isfinite(loss) else {},
        )

    def stop(self) -> None:
        """Stop training. The policy can still act."""
        self._algorithm.stop()
        shutil.rmtree(self._algorithm.logdir, ignore_errors=True)

    def joint_step(
        self, observation: np.ndarray, mask: Any, state: None
    ) -> tuple[np.ndarray, None]:
        return self.joint_action(observation, mask), None

    @torch.inference_mode()
    def joint_action(self, observation: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        seen = torch.as_tensor(rllib_envs.flat(observation)).flatten(0, 1)
        output = self._module.forward_inference({Columns.OBS: seen})
        if (best := output.get(Columns.ACTIONS)) is None:
            distribution = self._module.get_inference_action_dist_cls()
            actions = distribution.from_logits(output[Columns.ACTION_DIST_INPUTS])
            best = actions.to_deterministic().sample()
        proposal = best.cpu().numpy().reshape(*observation.shape[:2], -1)
        return rllib_envs.as_task_action(self._spaces, proposal, mask)


def _shared_policy(agent: Any, episode: Any, **more: Any) -> str:
    return SHARED
