"""The base class of whatever keeps the algorithm that a run trains."""

from typing import Any

from rl_platform.algorithms.base import Algorithm
from rl_platform.policies.weights import NamedWeights, load_weights, named_weights


class AlgorithmHolder:
    """Reads and restores its algorithm's networks and state."""

    algorithm: Algorithm

    def networks(self) -> NamedWeights:
        return named_weights(self.algorithm.networks)

    def load_networks(self, weights: NamedWeights) -> None:
        load_weights(self.algorithm.networks, weights)

    def state_dict(self) -> dict[str, Any]:
        return {"algorithm": self.algorithm.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.algorithm.load_state_dict(state["algorithm"])
