"""Adam (Kingma and Ba, 2015) on one flat buffer.

For small networks torch's own costs more in bookkeeping than in arithmetic, and over a second to
import.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from rl_platform.errors import UserError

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
        norm = math.sqrt(gradient.dot(gradient))
        if not math.isfinite(norm):
            raise UserError(
                "Training diverged: a gradient is not finite. Lower algorithm.learning_rate, "
                "or set env.normalise=true."
            )
        if norm > self.max_norm:
            gradient *= self.max_norm / norm
        self.steps += 1
        self.mean.lerp_(gradient, 1 - BETA_1)
        self.square.lerp_(gradient.square_(), 1 - BETA_2)
        unbias_mean, unbias_root = 1 - BETA_1**self.steps, math.sqrt(1 - BETA_2**self.steps)
        root = torch.sqrt(self.square, out=gradient).add_(EPSILON * unbias_root)
        self.values.addcdiv_(self.mean, root, value=-rate * unbias_root / unbias_mean)

    def state_dict(self) -> dict[str, Any]:
        mean, square = self.mean.cpu().numpy(), self.square.cpu().numpy()
        return {"mean": mean, "square": square, "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.mean.copy_(torch.tensor(state["mean"]))
        self.square.copy_(torch.tensor(state["square"]))
        self.steps = state["steps"]
