"""Adam (Kingma and Ba, 2015), in three steps: compute gradients, average over learners, apply.

On a CPU it is our own, since for small networks torch's costs more in overhead than in arithmetic,
and takes over a second to import. On a GPU it is torch's fused Adam.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.algorithms.group import LearnerGroup
from rl_platform.core.errors import UserError
from rl_platform.core.jit import compiled

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
DIVERGED = "Training diverged: a gradient is not finite."


class DivergenceError(UserError):
    """A gradient is not finite. The learner adds the likeliest cause to the message."""


class Adam:
    """Adam with its gradient and moments in flat buffers. The parameters stay where they are."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        max_norm: float | None = None,
        group: LearnerGroup | None = None,
        beta_1: float = BETA_1,
    ) -> None:
        self.beta_1 = beta_1
        self.parameters = list(dict.fromkeys(each for each in parameters if each.requires_grad))
        self.max_norm, self.group = max_norm or math.inf, group or LearnerGroup()
        size = sum(parameter.numel() for parameter in self.parameters)
        self._exchanged = torch.zeros(size + 1, device=self.parameters[0].device)
        self.gradient = self._exchanged[:-1]
        self.mean, self.square = torch.zeros_like(self.gradient), torch.zeros_like(self.gradient)
        self.gradients = dict(zip(self.parameters, self._by_parameter(self.gradient), strict=True))
        self.norm: Any = 0.0  # of the last gradient, before clipping
        self._prepare()

    def minimise(self, loss: Tensor, rate: float) -> None:
        self.differentiate(loss)
        self.step(rate)

    def differentiate(self, loss: Tensor) -> None:
        parts = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        torch.cat([part.reshape(-1) for part in parts], out=self.gradient)

    def step(self, rate: float) -> None:
        """Average `gradient` over the learners, and apply it."""
        self.group.average(self._exchanged)
        self.apply(rate)

    def apply(self, rate: float) -> None:
        self.norm = math.sqrt(self._flat.dot(self._flat))
        if not math.isfinite(self.norm):
            raise DivergenceError(DIVERGED)
        self.steps += 1
        unbias_mean, unbias_root = 1 - self.beta_1**self.steps, math.sqrt(1 - BETA_2**self.steps)
        clipping = self.max_norm / self.norm if self.norm > self.max_norm else 1.0
        step_size, epsilon = rate * unbias_root / unbias_mean, EPSILON * unbias_root
        for arrays in self._arrays:
            _adam_step(*arrays, clipping, step_size, epsilon, self.beta_1)

    def require_finite(self) -> None:
        """Raise if a gradient was not finite. On a CPU, `apply` has checked already."""

    def state_dict(self) -> dict[str, Any]:
        mean, square = self.mean.cpu().numpy(), self.square.cpu().numpy()
        return {"mean": mean, "square": square, "steps": int(self.steps)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.mean.copy_(torch.tensor(state["mean"]))
        self.square.copy_(torch.tensor(state["square"]))
        self._set_steps(state["steps"])

    def _prepare(self) -> None:
        for parameter in self.parameters:
            parameter.data = parameter.data.contiguous()
        values = [parameter.detach() for parameter in self.parameters]
        buffers = map(self._by_parameter, (self.mean, self.square, self.gradient))
        rows = zip(values, *buffers, strict=True)
        self._arrays = [[tensor.view(-1).numpy() for tensor in row] for row in rows]
        self._flat = self.gradient.numpy()
        self.steps: Any = 0

    def _set_steps(self, steps: int) -> None:
        self.steps = steps

    def _by_parameter(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([parameter.numel() for parameter in self.parameters])
        return [part.view_as(each) for part, each in zip(parts, self.parameters, strict=True)]


class FusedAdam(Adam):
    """Torch's fused Adam. It never synchronises with the GPU, so a CUDA graph can capture it."""

    _last_rate = 0.0

    def apply(self, rate: float) -> None:
        if not (self.gradient.is_cuda and torch.cuda.is_current_stream_capturing()):
            self.set_rate(rate)
        self.norm = torch.linalg.vector_norm(self.gradient)
        self._norms += self.norm
        if self.max_norm < math.inf:
            self.gradient *= (self.max_norm / self.norm).clamp(max=1)
        for parameter, gradient in self.gradients.items():
            parameter.grad = gradient  # each time, as another optimiser may share the parameter
        self._torch.step()

    def set_rate(self, rate: float) -> None:
        if rate != self._last_rate:
            self._rate.fill_(rate)
            self._last_rate = rate

    def require_finite(self) -> None:
        if not math.isfinite(self._norms):
            raise DivergenceError(DIVERGED)
        self._norms.zero_()

    def _prepare(self) -> None:
        self._rate, self._norms = self.gradient.new_zeros(()), self.gradient.new_zeros(())
        on_gpu = self.gradient.is_cuda
        self._torch = torch.optim.Adam(
            self.parameters, self._rate, (self.beta_1, BETA_2), fused=True, capturable=on_gpu
        )
        self._counts = self.gradient.new_zeros(len(self.parameters))
        self.steps = self._counts[0]
        moments = map(self._by_parameter, (self.mean, self.square))
        for each, count, mean, square in zip(self.parameters, self._counts, *moments, strict=True):
            self._torch.state[each] = {"step": count, "exp_avg": mean, "exp_avg_sq": square}

    def _set_steps(self, steps: int) -> None:
        self._counts.fill_(steps)


@compiled
def _adam_step(
    values: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    gradient: np.ndarray,
    clipping: float,
    step_size: float,
    epsilon: float,
    beta_1: float,
) -> None:
    scale, step, floor = np.float32(clipping), np.float32(step_size), np.float32(epsilon)
    for i in range(len(values)):
        clipped = scale * gradient[i]
        mean[i] += np.float32(1 - beta_1) * (clipped - mean[i])
        square[i] += np.float32(1 - BETA_2) * (clipped * clipped - square[i])
        values[i] -= step * mean[i] / (np.sqrt(square[i]) + floor)
