"""Exploration: the behaviour policy that collects experience."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from rl_platform.core.progress import Progress
from rl_platform.experience.collector import Decision
from rl_platform.experience.episodes import Act, State
from rl_platform.experience.fragment import Extras
from rl_platform.policies.policy import Policy
from rl_platform.policies.weights import WeightVector

Inference = Act  # returns the network's outputs instead of an action


class TorchInference:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    @torch.inference_mode()
    def __call__(
        self, observation: np.ndarray, mask: np.ndarray | None, state: State = None
    ) -> tuple[np.ndarray, State]:
        policy = self.policy
        state = policy.initial_state(len(observation)) if state is None else state
        seen, allowed, before = policy.tensors(observation, mask, state)
        outputs, after = policy.outputs_and_state(policy.features(seen), allowed, before)
        return outputs.cpu().numpy(), None if after is None else after.cpu().numpy()


class Explorer(ABC):
    """The behaviour policy: runs the network, lets `propose` choose, and applies action stages."""

    def __init__(
        self,
        policy: Policy,
        infer: Inference,
        settings: Any,
        rng: np.random.Generator,
        ranks: np.ndarray,
    ) -> None:
        """`ranks` is each environment's position among all of the run's, from 0 to 1."""
        self.policy, self.settings, self.rng, self.ranks = policy.eval(), settings, rng, ranks
        self.infer = infer
        self._acts_as_proposed = policy.stages is None and not policy.features.central
        self._weights = WeightVector(policy)
        self._noise: np.ndarray | None = None

    @abstractmethod
    def propose(self, outputs: np.ndarray, mask: np.ndarray | None) -> tuple[np.ndarray, Extras]:
        """An exploratory action for the network's outputs, and extras to store with it."""

    def prepare(self, weights: np.ndarray, progress: Progress) -> None:
        self._weights.write(weights)

    def initial_state(self, count: int) -> State:
        return self.policy.initial_state(count)

    def act(self, observation: np.ndarray, mask: np.ndarray | None, state: State) -> Decision:
        outputs, state = self.infer(observation, mask, state)
        proposal, extras = self.propose(outputs, mask)
        action = proposal
        if not self._acts_as_proposed:
            action = self.policy.finish(*self.policy.tensors(proposal, observation)).cpu().numpy()
        return Decision(proposal, action, extras, state)

    def sticky(self, fresh: np.ndarray) -> np.ndarray:
        """Temporally correlated noise: an agent keeps its last with probability `persistence`."""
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
