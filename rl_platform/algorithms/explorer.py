"""How a policy behaves while it collects experience."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rl_platform.core.progress import Progress
from rl_platform.experience.collector import Decision
from rl_platform.policies.policy import Policy
from rl_platform.policies.weights import WeightVector

Extras = dict[str, np.ndarray]
Inference = Callable[[np.ndarray, np.ndarray | None], np.ndarray]  # observation, mask -> outputs


class TorchInference:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.device = policy, next(policy.parameters()).device

    @torch.inference_mode()
    def __call__(self, observation: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        features = self.policy.features(torch.as_tensor(observation, device=self.device))
        allowed = None if mask is None else torch.as_tensor(mask, device=self.device)
        return self.policy.outputs(features, allowed).cpu().numpy()


class Explorer(ABC):
    """Runs the policy's network and stages. Each algorithm supplies the choice in between."""

    def __init__(
        self,
        policy: Policy,
        infer: Inference,
        settings: Any,
        rng: np.random.Generator,
        ranks: np.ndarray,
    ) -> None:
        """`ranks` places each environment among all the run's, from 0 to 1."""
        self.policy, self.settings, self.rng, self.ranks = policy.eval(), settings, rng, ranks
        self.infer, self.device = infer, next(policy.parameters()).device
        self._acts_as_proposed = policy.stages is None and not policy.features.central
        self._weights = WeightVector(policy)
        self._noise: np.ndarray | None = None

    @abstractmethod
    def propose(
        self, outputs: np.ndarray, mask: np.ndarray | None
    ) -> tuple[np.ndarray, Extras]: ...

    def prepare(self, weights: np.ndarray, progress: Progress) -> None:
        self._weights.write(weights)

    def decide(self, observation: np.ndarray, mask: np.ndarray | None) -> Decision:
        proposal, extras = self.propose(self.infer(observation, mask), mask)
        if self._acts_as_proposed:
            return Decision(proposal, proposal, extras)
        tensors = (torch.as_tensor(array, device=self.device) for array in (proposal, observation))
        return Decision(proposal, self.policy.finish(*tensors).cpu().numpy(), extras)

    def held(self, fresh: np.ndarray) -> np.ndarray:
        """Fresh noise, except for the agents that by chance keep their last."""
        if self.settings.persistence:
            if self._noise is not None:
                keeps = self.rng.random((*fresh.shape[:2], 1)) < self.settings.persistence
                fresh = np.where(keeps, self._noise, fresh)
            self._noise = fresh
        return fresh

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self.rng.bit_generator.state, "noise": self._noise}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state, self._noise = state["rng"], state["noise"]
