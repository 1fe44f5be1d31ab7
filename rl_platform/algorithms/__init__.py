"""Learning algorithms. They use neither Ray nor files."""

from typing import Any

from rl_platform.algorithms.anchored_dqn import AnchoredDQN
from rl_platform.algorithms.base import Algorithm, OffPolicy, OnPolicy
from rl_platform.algorithms.crossq import CrossQ
from rl_platform.algorithms.dqn import DQN
from rl_platform.algorithms.es import ES
from rl_platform.algorithms.lagrangian import LagrangianPPO
from rl_platform.algorithms.maddpg import MADDPG
from rl_platform.algorithms.paired_rollouts import PairedRollouts
from rl_platform.algorithms.ppo import PPO
from rl_platform.algorithms.recurrent_dqn import RecurrentDQN
from rl_platform.algorithms.rllib import RLlibPolicy
from rl_platform.algorithms.sac import SAC

ALGORITHMS: dict[str, Any] = {
    "dqn": DQN,
    "ppo": PPO,
    "sac": SAC,
    "crossq": CrossQ,
    "maddpg": MADDPG,
    "es": ES,
    "improve": PairedRollouts,
    "on-policy": OnPolicy,
    "off-policy": OffPolicy,
    "rllib": RLlibPolicy,
}


def algorithm_for(settings: Any, has_memory: bool = False) -> type[Algorithm]:
    """The algorithm class that the settings name."""
    named = ALGORITHMS[settings.name]
    if named is PairedRollouts and settings.method == "evolution":
        return ES
    if named is PPO and settings.cost_limit is not None:
        return LagrangianPPO
    if named is DQN and settings.anchor:
        return AnchoredDQN
    return RecurrentDQN if named is DQN and has_memory else named
