"""Adam (Kingma and Ba, 2015) on one flat buffer.

For small networks torch's own costs more in bookkeeping than in arithmetic, and over a second to
import.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from rl_platform.core.errors import UserError

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    def __init__(self, parameters: Iterable[nn.Parameter], max_norm: float | None = None) -> None:
        """The parameters become views of the buffer, so they must be on their device already."""
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.max_norm = max_norm or math.inf
        self.values = nn.utils.parameters_to_vector(self.parameters).detach()
        nn.utils.vector_to_parameters(self.values, self.parameters)
        self.mean, self.square = torch.zeros_like(self.values), torch.zeros_like(self.values)
        self.steps = 0

    def descend(self, loss: Tensor, rate: float) -> None:
        parts = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        gradient = torch.cat([part.reshape(-1) for part in parts])
        clipping, stride, epsilon = self.begin_step(math.sqrt(gradient.dot(gradient)), rate)
        if clipping < 1:
            gradient *= clipping
        self.mean.lerp_(gradient, 1 - BETA_1)
        self.square.lerp_(gradient.square_(), 1 - BETA_2)
        root = torch.sqrt(self.square, out=gradient).add_(epsilon)
        self.values.addcdiv_(self.mean, root, value=-stride)

    def begin_step(self, norm: float, rate: float) -> tuple[float, float, float]:
        """The factor that clips a gradient of this norm, and the rate and ε with bias undone."""
        if not math.isfinite(norm):
            raise UserError(
                "Training diverged: a gradient is not finite. Lower algorithm.learning_rate, "
                "or set env.normalise=true."
            )
        self.steps += 1
        unbias_mean, unbias_root = 1 - BETA_1**self.steps, math.sqrt(1 - BETA_2**self.steps)
        clipping = self.max_norm / norm if norm > self.max_norm else 1.0
        return clipping, rate * unbias_root / unbias_mean, EPSILON * unbias_root

    def state_dict(self) -> dict[str, Any]:
        mean, square = self.mean.cpu().numpy(), self.square.cpu().numpy()
        return {"mean": mean, "square": square, "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.mean.copy_(torch.tensor(state["mean"]))
        self.square.copy_(torch.tensor(state["square"]))
        self.steps = state["steps"]
