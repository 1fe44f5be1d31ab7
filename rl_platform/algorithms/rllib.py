"""The policy that one of RLlib's algorithms trains. RLlib has the optimisers and the updates."""

from typing import Any

import numpy as np

from rl_platform.algorithms.base import Algorithm, require_bounded_box
from rl_platform.config.learning import AlgorithmSettings
from rl_platform.config.rllib import RLlibSettings
from rl_platform.core.errors import UserError, suggest
from rl_platform.core.spaces import Spaces
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind

SUPPORTED = ("PPO", "APPO", "IMPALA", "DQN", "SAC")


class RLlibPolicy(Algorithm):
    def __init__(self, policy: Policy, settings: Any, rng: np.random.Generator) -> None:
        super().__init__(policy, AlgorithmSettings(), rng)

    @staticmethod
    def head(settings: RLlibSettings, spaces: Spaces) -> HeadKind:
        if (name := settings.id) not in SUPPORTED:
            raise UserError(f"algorithm.id: '{name}' can't be run. {suggest(name, SUPPORTED)}")
        if name == "SAC":
            require_bounded_box("RLlib's SAC", spaces)
            return "squashed"
        if (spaces.choices and spaces.box_size) or (name == "DQN" and len(spaces.choices) != 1):
            raise UserError(
                f"algorithm.id: RLlib's {name} can't take actions in {spaces.actions[0]}. "
                "Use algorithm.name=ppo."
            )
        if name == "DQN":
            return "dueling-q" if settings.config.get("dueling", True) else "q"
        return "gaussian" if spaces.continuous else "categorical"
