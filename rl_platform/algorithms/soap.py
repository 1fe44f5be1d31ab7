"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradient covariance.

Correlated inputs slow Adam down, and this undoes the correlation. For small networks and large
batches it costs little more.
"""

import math
from typing import Any

import numpy as np
import torch

from rl_platform.algorithms.optimiser import DIVERGED, Adam, DivergenceError

BETA_1, BETA_2 = 0.9, 0.99
DAMPING = 1e-4  # of a parameter's mean squared gradient, so that idle directions stay still
LONGEST_ROTATED_AXIS = 768  # beyond which an eigendecomposition costs too much
WARM_UP_UPDATES = 10
COVARIANCE_EVERY, BASIS_EVERY = 4, 256  # updates; at first, both come more often


class Rotation:
    """The eigenbasis of one axis of a matrix's gradients."""

    def __init__(self, size: int, axis: int) -> None:
        self.axis = axis
        self.basis = np.eye(size, dtype=np.float32)
        self.covariance = np.zeros_like(self.basis)

    def multiply(self, matrix: np.ndarray, by: np.ndarray) -> np.ndarray:
        return matrix @ by if self.axis else by.T @ matrix

    def observe(self, gradient: np.ndarray) -> None:
        self.covariance *= BETA_2**COVARIANCE_EVERY
        self.covariance += gradient.T @ gradient if self.axis else gradient @ gradient.T

    def refresh(self, mean: np.ndarray, square: np.ndarray) -> None:
        """Find the basis again, and carry Adam's moments over to it."""
        basis = np.ascontiguousarray(np.linalg.eigh(self.covariance).eigenvectors)
        change, self.basis = self.basis.T @ basis, basis
        mean[:], square[:] = self.multiply(mean, change), self.multiply(square, change**2)


class Soap(Adam):
    """The SOAP optimiser. Its moments are kept in the rotated space, and on the host."""

    def apply(self, rate: float) -> None:
        self._gradient[:] = self.gradient.cpu().numpy()
        self.norm = math.sqrt(self._gradient @ self._gradient)
        if not math.isfinite(self.norm):
            raise DivergenceError(DIVERGED)
        if self.norm > self.max_norm:
            self._gradient *= self.max_norm / self.norm
        self.steps += 1
        self._rotate_gradient()
        means, squares = self.mean.numpy(), self.square.numpy()
        means += (1 - BETA_1) * (self._gradient - means)
        squares += (1 - BETA_2) * (self._gradient**2 - squares)
        unbias = math.sqrt(1 - BETA_2**self.steps) / (1 - BETA_1**self.steps)
        step_size = rate * unbias * min(1, self.steps / WARM_UP_UPDATES)
        for parameter, _, mean, square, rotations in self._parts:
            step = mean / np.sqrt(square + (DAMPING * square.mean() + 1e-30))
            for rotation in rotations:
                step = rotation.multiply(step, rotation.basis.T)
            parameter.data.sub_(torch.as_tensor(step, device=parameter.device), alpha=step_size)

    def state_dict(self) -> dict[str, Any]:
        rotations = [np.stack([each.basis, each.covariance]) for each in self._rotations]
        return super().state_dict() | {"rotations": rotations}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for rotation, saved in zip(self._rotations, state["rotations"], strict=True):
            rotation.basis[:], rotation.covariance[:] = saved

    def _prepare(self) -> None:
        self.steps = 0
        self.mean, self.square = self.mean.cpu(), self.square.cpu()
        self._gradient = np.zeros(len(self.gradient), np.float32)
        flat = torch.from_numpy(self._gradient), self.mean, self.square
        views = [[part.numpy() for part in self._by_parameter(each)] for each in flat]
        rotations = [_rotations_of(parameter.shape) for parameter in self.parameters]
        self._parts: list[Any] = list(zip(self.parameters, *views, rotations, strict=True))
        self._rotations = [rotation for own in rotations for rotation in own]

    def _rotate_gradient(self) -> None:
        # Four times while the count of updates doubles, until that is rarer than BASIS_EVERY.
        refreshes = self.steps % min(2 ** max(0, self.steps.bit_length() - 3), BASIS_EVERY) == 0
        for _, gradient, mean, square, rotations in self._parts:
            for rotation in rotations:
                if refreshes or self.steps % COVARIANCE_EVERY == 0:
                    rotation.observe(gradient)
                if refreshes:
                    rotation.refresh(mean, square)
            for rotation in rotations:
                gradient[:] = rotation.multiply(gradient, rotation.basis)


def _rotations_of(shape: tuple[int, ...]) -> list[Rotation]:
    sizes = enumerate(shape if len(shape) == 2 else ())
    return [Rotation(size, axis) for axis, size in sizes if 1 < size <= LONGEST_ROTATED_AXIS]
