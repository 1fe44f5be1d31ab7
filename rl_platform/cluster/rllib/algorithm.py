"""One of RLlib's algorithms, training our policy on a task."""

import logging
import math
import shutil
import warnings
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from ray.rllib.core import COMPONENT_LEARNER, COMPONENT_OPTIMIZER, DEFAULT_MODULE_ID
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, NUM_ENV_STEPS_SAMPLED_LIFETIME
from ray.rllib.utils.metrics.metrics_logger import MetricsLogger
from ray.tune.registry import get_trainable_cls

from rl_platform.cluster.plan import Reservation
from rl_platform.cluster.rllib import envs as rllib_envs
from rl_platform.cluster.rllib.modules import MAKE_POLICY, MODULES, ActorCriticModule
from rl_platform.config import Settings
from rl_platform.config.rllib import IGNORED_BY_RLLIB, RLlibSettings
from rl_platform.core.errors import UserError, suggest
from rl_platform.experience.fragment import Episode
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.weights import NamedWeights
from rl_platform.workers.factory import WorkerFactory

ENV_NAME = "rl-platform-task"
SHARED = "shared"  # the module's id; with the default id, RLlib assumes a single agent
# RLlib settings that our networks and environments ignore, by the setting to use instead.
REPLACED = {
    "network": "model model_config rl_module_spec hiddens noisy num_atoms vf_share_layers "
    "policy_model_config q_model_config",
    "env": "env env_config observation_filter normalize_actions clip_actions observation_space "
    "action_space policies policy_mapping_fn",
    "actors": "num_env_runners",
    "resources": "num_cpus_per_env_runner num_gpus_per_env_runner num_gpus_per_learner",
}


class Iteration(NamedTuple):
    steps_total: int
    episodes: list[Episode]
    metrics: dict[str, float]
    observations: list[rllib_envs.Observed]  # a sample, if the policy normalises them


def configure(factory: WorkerFactory, first_step: int = 0) -> Any:
    """Build the AlgorithmConfig, which needs no cluster. Several agents share one module."""
    settings, chosen = factory.settings, factory.settings.algorithm
    assert isinstance(chosen, RLlibSettings)
    _refuse_what_is_ignored(settings, factory.spec)
    logging.getLogger("ray.rllib").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="gymnasium")  # about the examples that RLlib imports
    config = get_trainable_cls(chosen.id).get_default_config()
    _require_known_keys(chosen, [key.lstrip("_") for key in vars(config)])
    config.environment(ENV_NAME, disable_env_checking=True)
    config.environment(normalize_actions=False, clip_actions=False)  # the policy's stages do that
    seed = (settings.seed + first_step) % 2**31  # a resumed run must not repeat its episodes
    config.debugging(seed=seed, log_level="ERROR", log_sys_usage=False)
    config.env_runners(
        num_env_runners=settings.actors,
        num_envs_per_env_runner=settings.collect.envs // max(1, settings.actors),
        sample_timeout_s=settings.faults.timeout_s,
    )
    config.fault_tolerance(max_num_env_runner_restarts=settings.faults.tolerated)
    module = RLModuleSpec(MODULES.get(chosen.id, ActorCriticModule))
    config.rl_module(rl_module_spec=module, model_config={MAKE_POLICY: factory.policy})
    if factory.spec.spaces.names is not None:
        config.multi_agent(policies={SHARED}, policy_mapping_fn=_shared_policy)
    try:
        for key, value in chosen.config.items():
            config.update_from_dict({f"_{key}" if f"_{key}" in vars(config) else key: value})
        config.validate()
    except (ValueError, TypeError, AssertionError) as error:
        raise UserError(f"algorithm.config: RLlib refuses it: {error}") from error
    return config


class RLlibAlgorithm:
    def __init__(self, factory: WorkerFactory, runner: Reservation, first_step: int) -> None:
        rllib_envs.register_for_policy(ENV_NAME, factory.training_envs, factory.policy)
        config = configure(factory, first_step)
        config.env_runners(num_cpus_per_env_runner=runner.cpus, num_gpus_per_env_runner=runner.gpus)
        config.learners(num_gpus_per_learner=factory.settings.resources.learner_gpus or 0)
        try:
            self._algorithm = config.build_algo()
        except ValueError as error:
            raise UserError(f"algorithm.id: RLlib can't set it to this task: {error}") from error
        self._learners = self._algorithm.learner_group
        self._module = DEFAULT_MODULE_ID if factory.spec.spaces.names is None else SHARED
        earlier = MetricsLogger()  # RLlib's own schedules follow this count
        how: Any = {"reduce": "lifetime_sum", "with_throughput": True}
        earlier.log_value(NUM_ENV_STEPS_SAMPLED_LIFETIME, first_step, **how)
        self._algorithm.metrics.aggregate([earlier.reduce()], key=ENV_RUNNER_RESULTS)

    def train(self) -> Iteration:
        result = self._algorithm.train()
        taken = self._algorithm.env_runner_group.foreach_env_runner(rllib_envs.take_experience)
        loss = float(result.get("learners", {}).get(self._module, {}).get("total_loss", math.nan))
        return Iteration(
            int(result.get(NUM_ENV_STEPS_SAMPLED_LIFETIME, 0)),
            [episode for episodes, _ in taken for episode in episodes],
            {"loss": loss} if math.isfinite(loss) else {},
            [each for _, observations in taken for each in observations],
        )

    def policy_weights(self) -> NamedWeights:
        return {
            name.split(".", 2)[2]: array
            for name, array in self._weights().items()
            if name.startswith(("pi.policy.", "af.policy."))
        }

    def set_policy_weights(self, weights: NamedWeights) -> None:
        """Load weights into the policy, its target network, and the critics' shared features."""
        names = {name: name.partition(".")[2].removeprefix("policy.") for name in self._weights()}
        shared = {k: v for k, v in names.items() if ".policy." in k or v.startswith("features.")}
        self._set_weights({name: weights[ours] for name, ours in shared.items() if ours in weights})

    def state_dict(self) -> dict[str, Any]:
        """Weights and optimiser state. As in RLlib's own checkpoints, replay is left out."""
        state = self._learners.get_state(components=f"{COMPONENT_LEARNER}/{COMPONENT_OPTIMIZER}")
        optimisers = state[COMPONENT_LEARNER][COMPONENT_OPTIMIZER]
        moments = {name: list(each["state"]["state"].items()) for name, each in optimisers.items()}
        return {"weights": self._weights(), "moments": moments}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore weights and optimiser state, but keep this run's learning rates."""
        ours = self._learners.get_state(components=f"{COMPONENT_LEARNER}/{COMPONENT_OPTIMIZER}")
        optimisers = ours[COMPONENT_LEARNER][COMPONENT_OPTIMIZER]
        for name, moments in state["moments"].items():
            optimisers[name]["state"]["state"] = dict(moments)
        self._learners.set_state({COMPONENT_LEARNER: {COMPONENT_OPTIMIZER: optimisers}})
        self._set_weights(state["weights"])

    def stop(self) -> None:
        self._algorithm.stop()
        shutil.rmtree(self._algorithm.logdir, ignore_errors=True)

    def _weights(self) -> NamedWeights:
        return {k: np.array(v) for k, v in self._learners.get_weights()[self._module].items()}

    def _set_weights(self, weights: NamedWeights) -> None:
        self._learners.set_weights({self._module: weights})
        # Env runners skip weights whose version they already have, so these are sent without one.
        everything = self._learners.get_weights()
        runners = self._algorithm.env_runner_group
        runners.foreach_env_runner(lambda runner: runner.set_state({"rl_module": everything}))


def _refuse_what_is_ignored(settings: Settings, spec: PolicySpec) -> None:
    usual = Settings(env=settings.env, algorithm=settings.algorithm)
    for key in IGNORED_BY_RLLIB:
        if reduce(getattr, key.split("."), settings) != reduce(getattr, key.split("."), usual):
            raise UserError(f"{key}: RLlib would ignore it. Leave it out, or use algorithm.config.")
    if spec.agents_per_controller > 1:
        raise UserError("network.agents: in RLlib each agent acts alone. Use shared.")
    if spec.head == "squashed" and spec.network.has_cnn:
        raise UserError("network.kind: RLlib's SAC can't take a cnn. Use algorithm.id=PPO.")


def _require_known_keys(chosen: RLlibSettings, known: list[str]) -> None:
    for key in chosen.config:
        if ours := next((name for name, keys in REPLACED.items() if key in keys.split()), None):
            raise UserError(f"algorithm.config: '{key}' would be ignored. Set '{ours}' instead.")
        if key not in known:
            hint = suggest(key, known)
            hint = hint if len(hint) < 80 else "See RLlib's AlgorithmConfig."
            raise UserError(f"algorithm.config: {chosen.id} has no setting '{key}'. {hint}")


def _shared_policy(agent: Any, episode: Any, **more: Any) -> str:
    return SHARED
