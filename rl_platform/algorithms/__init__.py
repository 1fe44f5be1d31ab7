"""How experience becomes better weights. No Ray, and no files."""

from rl_platform.algorithms.base import Algorithm
from rl_platform.algorithms.dqn import DQN
from rl_platform.algorithms.maddpg import MADDPG
from rl_platform.algorithms.ppo import PPO
from rl_platform.algorithms.sac import SAC

ALGORITHMS: dict[str, type[Algorithm]] = {"dqn": DQN, "ppo": PPO, "sac": SAC, "maddpg": MADDPG}
