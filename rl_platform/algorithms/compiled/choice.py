"""When the fast path applies. Anything else takes the plain one."""

from typing import Any

import numpy as np

from rl_platform.algorithms import algorithm_for
from rl_platform.algorithms.base import Algorithm
from rl_platform.algorithms.compiled.dqn import CompiledDQN
from rl_platform.algorithms.compiled.inference import CompiledInference
from rl_platform.algorithms.compiled.ppo import CompiledPPO
from rl_platform.algorithms.dqn import DQN
from rl_platform.algorithms.explorer import Inference, TorchInference
from rl_platform.algorithms.ppo import PPO
from rl_platform.policies.policy import Policy


def fastest_algorithm(policy: Policy, settings: Any) -> type[Algorithm]:
    plain = algorithm_for(settings)
    if _has_twin(policy) and not policy.spaces.continuous:
        if plain is DQN:
            return CompiledDQN
        if plain is PPO and not settings.central_critic:
            return CompiledPPO
    return plain


def fastest_inference(policy: Policy) -> Inference:
    return CompiledInference(policy) if _has_twin(policy) else TorchInference(policy)


def _has_twin(policy: Policy) -> bool:
    spec, network = policy.spec, policy.spec.network
    return (
        network.compiled
        and network.custom is None
        and network.agents == "shared"
        and spec.feature_map is None
        and spec.cooperation is None
        and policy.spaces.observation_dtype == np.float32
        and next(policy.parameters()).is_cpu
    )
