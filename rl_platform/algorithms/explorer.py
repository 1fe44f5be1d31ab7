"""How a policy behaves while it collects experience."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from rl_platform.experience.collector import Decision
from rl_platform.models.policy import Policy
from rl_platform.models.weights import WeightVector
from rl_platform.progress import Progress

Extras = dict[str, np.ndarray]


class Explorer(ABC):
    """Runs the policy's network and stages. Each algorithm supplies the choice in between."""

    def __init__(
        self, policy: Policy, settings: Any, rng: np.random.Generator, ranks: np.ndarray
    ) -> None:
        """`ranks` places each environment among all the run's, from 0 to 1."""
        self.policy, self.settings, self.rng, self.ranks = policy.eval(), settings, rng, ranks
        self.device = next(policy.parameters()).device
        self.progress = Progress()
        self._weights = WeightVector(policy)
        self._noise: np.ndarray | None = None

    @abstractmethod
    def propose(
        self, outputs: np.ndarray, mask: np.ndarray | None
    ) -> tuple[np.ndarray, Extras]: ...

    def prepare(self, weights: np.ndarray, progress: Progress) -> None:
        self._weights.write(weights)
        self.progress = progress

    @torch.inference_mode()
    def decide(self, observation: np.ndarray, mask: np.ndarray | None) -> Decision:
        raw = torch.as_tensor(observation, device=self.device)
        allowed = None if mask is None else torch.as_tensor(mask, device=self.device)
        outputs = self.policy.outputs(self.policy.features(raw), allowed)
        proposal, extras = self.propose(outputs.cpu().numpy(), mask)
        action = self.policy.finish(torch.as_tensor(proposal, device=self.device), raw)
        return Decision(proposal, action.cpu().numpy(), extras)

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
