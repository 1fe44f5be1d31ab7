"""Moving weights between processes and files."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

NamedWeights = dict[str, np.ndarray]


def named_weights(module: nn.Module) -> NamedWeights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, weights: Mapping[str, np.ndarray], prefix: str = "") -> None:
    names = module.state_dict()
    module.load_state_dict({name: torch.tensor(weights[prefix + name]) for name in names})


class WeightVector:
    """A module's weights as one vector, which is quick enough to copy after every update."""

    def __init__(self, module: nn.Module) -> None:
        self._parts = [tensor.view(-1) for tensor in module.state_dict().values()]
        self._sizes = [len(part) for part in self._parts]

    def read(self) -> np.ndarray:
        return torch.cat(self._parts).cpu().numpy()

    def write(self, vector: np.ndarray) -> None:
        for part, values in zip(self._parts, torch.tensor(vector).split(self._sizes), strict=True):
            part.copy_(values)

    def move_towards(self, other: "WeightVector", share: float) -> None:
        for part, goal in zip(self._parts, other._parts, strict=True):
            if share < 1 and part.is_floating_point():
                part.lerp_(goal, share)
            else:
                part.copy_(goal)
