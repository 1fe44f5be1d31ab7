"""What the algorithms have in common."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.algorithms.explorer import Explorer
from rl_platform.algorithms.optimiser import Adam
from rl_platform.config.learning import AlgorithmSettings
from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind
from rl_platform.policies.weights import WeightVector, load_weights, named_weights

Metrics = dict[str, float]
Arrays = dict[str, np.ndarray]  # a Batch as replay gives it


class Algorithm(ABC):
    explorer: ClassVar[type[Explorer]]

    def __init__(self, policy: Policy, settings: Any, rng: np.random.Generator) -> None:
        self.policy, self.settings, self.rng = policy, settings, rng
        self.device = next(policy.parameters()).device
        self.networks = nn.ModuleDict({"policy": policy})
        self.optimisers: list[Adam] = []
        self.updates = 0
        self.rate: float = settings.learning_rate

    @staticmethod
    @abstractmethod
    def head(settings: Any, spaces: Spaces) -> HeadKind:
        """The head of its policy for these spaces. Raises UserError if it doesn't suit them."""

    def add(self, name: str, network: nn.Module) -> Any:
        self.networks[name] = network.to(self.device)
        return network

    def add_optimiser(self, *networks: nn.Module) -> Adam:
        parameters = [parameter for network in networks for parameter in network.parameters()]
        self.optimisers.append(Adam(parameters, self.settings.max_gradient_norm))
        return self.optimisers[-1]

    def add_target(self, name: str, network: nn.Module) -> "Target":
        """Call after `add_optimiser`, which moves the network's parameters."""
        return Target(network, self.add(name, copy.deepcopy(network).requires_grad_(False).eval()))

    def anneal(self, budget_spent: float) -> None:
        settings: AlgorithmSettings = self.settings
        self.rate = settings.learning_rate * (1 - budget_spent * (1 - settings.final_rate_share))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def state_dict(self) -> dict[str, Any]:
        return {
            "networks": named_weights(self.networks),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "updates": self.updates,
            "rng": self.rng.bit_generator.state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_weights(self.networks, state["networks"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.updates = state["updates"]
        self.rng.bit_generator.state = state["rng"]


class Batch(NamedTuple):
    """Replayed steps, `[batch, agent, ...]`. `next_` is n steps on, and rewards sum those steps."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_observation: Tensor
    valid: Tensor
    weight: Tensor  # [batch]; corrects for prioritized drawing
    mask: Tensor | None = None
    next_mask: Tensor | None = None

    def mean(self, values: Tensor) -> Tensor:
        """Over the agents that acted, by importance."""
        return (values * (self.weight[:, None] * self.valid / self.valid.sum())).sum()


class OffPolicy(Algorithm):
    def learn(self, arrays: Arrays) -> tuple[Metrics, np.ndarray]:
        """Also returns each step's largest error, from which its priority follows."""
        batch = Batch(**{name: self.tensor(array) for name, array in arrays.items()})
        metrics, errors = self.update(batch)
        return metrics, (errors * batch.valid).abs().amax(dim=1).cpu().numpy()

    @abstractmethod
    def update(self, batch: Batch) -> tuple[Metrics, Tensor]:
        """Take a gradient step. Also returns each agent's error."""


class Target:
    """A lagging copy of a network, which holds the goal of learning still."""

    def __init__(self, trained: nn.Module, lagging: nn.Module) -> None:
        self.network = lagging
        self._trained, self._lagging = WeightVector(trained), WeightVector(lagging)

    def follow(self, share: float = 1.0) -> None:
        self._lagging.move_towards(self._trained, share)


def require_bounded_box(algorithm: str, spaces: Spaces) -> None:
    if not (spaces.continuous and np.isfinite(spaces.bounds).all()):
        raise UserError(
            f"{algorithm} needs actions in a bounded Box, and this environment's are "
            f"{spaces.actions[0]}. Use a ppo preset, or algorithm.name=ppo."
        )
