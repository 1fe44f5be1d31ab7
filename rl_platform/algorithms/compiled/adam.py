"""Adam's step for a gradient that was written out."""

import math

import numpy as np

from rl_platform.algorithms.compiled.layers import Gradients
from rl_platform.algorithms.optimiser import BETA_1, BETA_2, Adam
from rl_platform.core.jit import compiled


class CompiledAdam:
    """Works on the buffers of the plain one, which stays the holder of the state."""

    def __init__(self, plain: Adam) -> None:
        self.plain = plain
        self._buffers = [tensor.numpy() for tensor in (plain.values, plain.mean, plain.square)]
        self.gradient = np.zeros(len(plain.values), np.float32)
        parts = np.split(self.gradient, np.cumsum([each.numel() for each in plain.parameters]))
        self.gradients: Gradients = {
            p: part.reshape(p.shape) for p, part in zip(plain.parameters, parts, strict=False)
        }

    def descend(self, rate: float) -> None:
        norm = math.sqrt(self.gradient.dot(self.gradient))
        _step(*self._buffers, self.gradient, *self.plain.begin_step(norm, rate))


@compiled
def _step(
    values: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    gradient: np.ndarray,
    clipping: float,
    stride: float,
    epsilon: float,
) -> None:
    scale, step, floor = np.float32(clipping), np.float32(stride), np.float32(epsilon)
    for i in range(len(values)):
        slope = scale * gradient[i]
        mean[i] += np.float32(1 - BETA_1) * (slope - mean[i])
        square[i] += np.float32(1 - BETA_2) * (slope * slope - square[i])
        values[i] -= step * mean[i] / (np.sqrt(square[i]) + floor)
