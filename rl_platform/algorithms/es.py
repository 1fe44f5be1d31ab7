"""Evolution strategies (Salimans et al., 2017), with antithetic pairs that share an episode.

Noise comes from a table that every process builds from the run's seed. So whoever plays a pair
needs only the weights and sends back only returns, and an update is one matrix product.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn

from rl_platform.algorithms.base import Algorithm, Metrics
from rl_platform.algorithms.ppo import PPO
from rl_platform.config.learning import ESSettings
from rl_platform.core import seeds
from rl_platform.core.spaces import Spaces
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind

CLIP = 3.0  # mean absolute differences, so that one lucky episode can't steer a generation
NOISES = 2**20  # overlapping slices of one table, which are uncorrelated
PAIRS_AT_A_TIME = 64  # in an update, which bounds its memory
OFFSET_SCALE = 0.1  # for parameters that belong to no weight matrix


def shaped_differences(returns: np.ndarray) -> np.ndarray:
    """`[pair, sign]` returns as differences that don't depend on the unit of the reward."""
    differences = returns[:, 0] - returns[:, 1]
    return np.clip(differences / (np.abs(differences).mean() or 1), -CLIP, CLIP)


def noise_scales(network: nn.Module) -> np.ndarray:
    """Each parameter's noise scale, 1 / √fan-in, so that noise affects all layers alike."""
    scales = []
    for name, parameter in network.named_parameters():
        weight = getattr(network.get_submodule(name.rpartition(".")[0]), "weight", None)
        scale = OFFSET_SCALE
        if isinstance(weight, torch.Tensor) and weight.dim() > 1:
            is_per_agent = weight.dim() == 3  # and so `[agent, input, output]`
            scale = 1 / math.sqrt(weight.shape[1] if is_per_agent else weight[0].numel())
        scales.append(np.full(parameter.numel(), scale))
    return np.concatenate(scales, dtype=np.float32)


class ES(Algorithm):
    kind = "evolutionary"
    settings: ESSettings

    def __init__(self, policy: Policy, settings: ESSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        self.noise_seed = int(rng.integers(2**63))
        self.deviation = (
            settings.noise * getattr(settings, "noise_unit", 1) * noise_scales(policy.network)
        )
        self.velocity = np.zeros_like(self.deviation)
        size = len(self.deviation)
        table = np.random.default_rng(self.noise_seed).standard_normal(NOISES + size, np.float32)
        self.noise = sliding_window_view(table, size)  # [row, parameter], standard normal
        # The parameters become views of one vector.
        parameters = list(policy.network.parameters())
        flat = nn.utils.parameters_to_vector(parameters).detach()
        nn.utils.vector_to_parameters(flat, parameters)
        self.centre: np.ndarray = flat.numpy()

    @staticmethod
    def head(settings: Any, spaces: Spaces) -> HeadKind:
        return PPO.head(settings, spaces)

    def draw(self, generation: int, pairs: int) -> tuple[np.ndarray, np.ndarray]:
        """For a generation's first pairs, each one's row of `noise` and the seed of its episode."""
        rng = np.random.default_rng([self.noise_seed, generation])
        lowest, highest = (0, seeds.TRAINING.start), (len(self.noise), seeds.TRAINING.stop)
        rows, episodes = rng.integers(lowest, highest, (pairs, 2)).T
        return rows, episodes

    def members(self, generation: int, numbers: range) -> tuple[np.ndarray, np.ndarray]:
        """The weights and episode seeds of some members. Pair p is members 2p and 2p + 1."""
        pair, is_negative = np.divmod(numbers, 2)
        rows, episodes = self.draw(generation, pair[-1] + 1)
        weights = self.noise[rows[pair]]
        weights *= self.deviation
        weights[is_negative == 1] *= -1
        weights += self.centre
        return weights, episodes[pair]

    def update(self, returns: np.ndarray) -> Metrics:
        """Learn from the `[pair, sign]` returns of generation number `updates`."""
        self.ascend(shaped_differences(returns))
        return {"pair_difference": np.abs(returns[:, 0] - returns[:, 1]).mean()}

    def ascend(self, differences: np.ndarray) -> None:
        self.velocity *= self.settings.momentum
        rows, _ = self.draw(self.updates, len(differences))
        shares = (differences / len(differences)).astype(np.float32)
        for first in range(0, len(rows), PAIRS_AT_A_TIME):
            some = slice(first, first + PAIRS_AT_A_TIME)
            self.velocity += shares[some] @ self.noise[rows[some]]
        self.centre += self.rate * self.deviation * self.velocity
        self.count_update()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"velocity": self.velocity.copy()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.velocity[:] = state["velocity"]
