"""How experience becomes better weights. No Ray, and no files."""

from typing import Any

from rl_platform.algorithms.base import Algorithm
from rl_platform.algorithms.dqn import DQN
from rl_platform.algorithms.lagrangian import LagrangianPPO
from rl_platform.algorithms.maddpg import MADDPG
from rl_platform.algorithms.ppo import PPO
from rl_platform.algorithms.sac import SAC

ALGORITHMS: dict[str, type[Algorithm]] = {"dqn": DQN, "ppo": PPO, "sac": SAC, "maddpg": MADDPG}


def algorithm_for(settings: Any) -> type[Algorithm]:
    is_limited = getattr(settings, "cost_limit", None) is not None
    return LagrangianPPO if is_limited else ALGORITHMS[settings.name]
