"""Moving weights between processes and files."""

from collections.abc import Mapping
from itertools import accumulate, pairwise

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
    """Reads and writes a module's weights as one flat vector, fast enough for every update."""

    def __init__(self, module: nn.Module) -> None:
        self._parts = [tensor.view(-1) for tensor in module.state_dict().values()]
        ends = accumulate(map(len, self._parts), initial=0)
        self._places = [slice(start, stop) for start, stop in pairwise(ends)]
        # NumPy copies a small array in a tenth of torch's time.
        self._arrays = [part.numpy() for part in self._parts] if self._parts[0].is_cpu else None

    def read(self) -> np.ndarray:
        if self._arrays:
            return np.concatenate(self._arrays, dtype=np.float32)
        return torch.cat(self._parts).float().cpu().numpy()

    def write(self, vector: np.ndarray) -> None:
        if self._arrays:
            for array, place in zip(self._arrays, self._places, strict=True):
                array[:] = vector[place]
        else:
            whole = torch.tensor(vector, device=self._parts[0].device)
            for part, place in zip(self._parts, self._places, strict=True):
                part.copy_(whole[place])

    def soft_update(self, other: "WeightVector", share: float) -> None:
        for part, source in zip(self._parts, other._parts, strict=True):
            if share < 1 and part.is_floating_point():
                part.lerp_(source, share)
            else:
                part.copy_(source)
