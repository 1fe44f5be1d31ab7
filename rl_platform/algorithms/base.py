"""The base classes of algorithms, replayed batches and target networks."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.algorithms.explorer import Explorer
from rl_platform.algorithms.group import LearnerGroup
from rl_platform.algorithms.optimiser import BETA_1, Adam, FusedAdam
from rl_platform.config.learning import AlgorithmSettings, Kind
from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.experience.fragment import Fragment
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind
from rl_platform.policies.weights import WeightVector, load_weights, named_weights

Metrics = dict[str, Any]  # numbers, or tensors that stay on their device until they are logged
Arrays = dict[str, Any]  # a Batch as replay gives it


class Algorithm(ABC):
    kind: ClassVar[Kind]
    explorer: ClassVar[type[Explorer]]
    supports_memory: ClassVar[bool] = False

    def __init__(self, policy: Policy, settings: Any, rng: np.random.Generator) -> None:
        self.policy, self.settings, self.rng = policy, settings, rng
        self.device = policy.device
        self.group = LearnerGroup()
        self.networks = nn.ModuleDict({"policy": policy})
        self.optimisers: list[Adam] = []
        self._targets: list[Target] = []
        self.updates, self.is_being_captured = 0, False
        self.rate: float = settings.learning_rate

    @staticmethod
    @abstractmethod
    def head(settings: Any, spaces: Spaces) -> HeadKind:
        """The policy head to use. Raises UserError if the algorithm doesn't suit these spaces."""

    def add(self, name: str, network: nn.Module) -> Any:
        """Move a network to the learner's device, and include it in checkpoints."""
        self.networks[name] = network.to(self.device)
        return network

    def add_optimiser(self, *networks: nn.Module, beta_1: float = BETA_1) -> Adam:
        parameters = [parameter for network in networks for parameter in network.parameters()]
        kind = Adam if self.device.type == "cpu" else FusedAdam
        self.optimisers.append(
            kind(parameters, self.settings.max_gradient_norm, self.group, beta_1)
        )
        return self.optimisers[-1]

    def add_target(self, name: str, network: nn.Module) -> "Target":
        lagging = self.add(name, copy.deepcopy(network).requires_grad_(False).eval())
        self._targets.append(Target(network, lagging))
        return self._targets[-1]

    def reset_targets(self) -> None:
        """Make every target network equal to its online network, as after a warm start."""
        for target in self._targets:
            target.soft_update(1.0)

    def anneal(self, budget_spent: float) -> None:
        """Set the learning rate, `rate`, from the share of the budget that is spent."""
        settings: AlgorithmSettings = self.settings
        self.rate = settings.learning_rate * (1 - budget_spent * (1 - settings.final_rate_share))

    def count_update(self) -> None:
        """Count a gradient step. A CUDA graph replays no Python, so it counts after each replay."""
        if not self.is_being_captured:
            self.updates += 1
            self.after_update()

    @contextmanager
    def counted_update(self) -> Iterator[None]:
        """Call `count_update` after this block, unless the code inside already has."""
        before = self.updates
        yield
        if self.updates == before:
            self.count_update()

    def after_update(self) -> None:  # noqa: B027 - most have nothing to do
        """Called after each gradient step, for periodic work such as a target network's copy."""

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        """Standard normal noise that repeats with the run's seed."""
        if self.device.type == "cpu":
            return torch.from_numpy(self.rng.standard_normal(shape, np.float32))
        return torch.randn(shape, device=self.device)

    def state_dict(self) -> dict[str, Any]:
        return {
            "networks": named_weights(self.networks),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "updates": self.updates,
            **self.random_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_weights(self.networks, state["networks"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.updates = state["updates"]
        self.load_random_state(state)

    def random_state(self) -> dict[str, Any]:
        cuda = torch.cuda.get_rng_state().numpy() if self.device.type == "cuda" else None
        return {"rng": self.rng.bit_generator.state, "cuda_rng": cuda}

    def load_random_state(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state = state["rng"]
        if self.device.type == "cuda" and state.get("cuda_rng") is not None:
            torch.cuda.set_rng_state(torch.tensor(state["cuda_rng"]))


class OnPolicy(Algorithm):
    kind = "on-policy"

    @abstractmethod
    def update(self, fragments: Sequence[Fragment]) -> Metrics:
        """Learn from a round's fresh steps, with a `count_update` for each gradient step."""


class Batch(NamedTuple):
    """Replayed steps, `[batch, agent, ...]`. `next_` is n steps on, and rewards sum those steps."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_observation: Tensor
    valid: Tensor
    weight: Tensor  # [batch]; importance weights of prioritized replay
    mask: Tensor | None = None
    next_mask: Tensor | None = None
    next_valid: Tensor | None = None  # with several agents

    def mean(self, values: Tensor) -> Tensor:
        """The importance-weighted mean over the agents that acted."""
        return (values * (self.weight[:, None] * self.valid / self.valid.sum())).sum()

    def unweighted_mean(self, values: Tensor) -> Tensor:
        return (values.detach() * self.valid).sum() / self.valid.sum()


class OffPolicy(Algorithm):
    kind = "off-policy"

    @property
    def update_kind(self) -> Hashable:
        """Tells apart updates that run different code, as each needs a CUDA graph of its own."""
        return None

    def learn(self, arrays: Arrays) -> tuple[Metrics, Any]:
        """Update from replayed arrays. Returns metrics, and each step's largest TD error."""
        batch = Batch(**{name: self.tensor(array) for name, array in arrays.items()})
        with self.counted_update():
            metrics, errors = self.update(batch)
        errors = (errors * batch.valid).abs().amax(dim=1)
        return metrics, errors if isinstance(arrays["valid"], Tensor) else errors.cpu().numpy()

    @abstractmethod
    def update(self, batch: Batch) -> tuple[Metrics, Tensor]:
        """Take a gradient step. Returns metrics, and TD errors `[batch, agent]`."""


class Target:
    """A target network: a lagging copy of an online network, which keeps TD targets stable."""

    def __init__(self, online: nn.Module, lagging: nn.Module) -> None:
        self.network = lagging
        self._online, self._lagging = WeightVector(online), WeightVector(lagging)

    def soft_update(self, share: float = 1.0) -> None:
        """Move this share of the way to the online weights (Polyak averaging). 1 copies them."""
        self._lagging.soft_update(self._online, share)


def require_bounded_box(algorithm: str, spaces: Spaces) -> None:
    if not (spaces.continuous and np.isfinite(spaces.bounds).all()):
        raise UserError(
            f"{algorithm} needs actions in a bounded Box, and this environment's are "
            f"{spaces.actions[0]}. Use a ppo preset, or algorithm.name=ppo."
        )
