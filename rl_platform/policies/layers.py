"""Layers for inputs with an agent axis or a row axis."""

import torch
from torch import Tensor, nn


class LinearPerAgent(nn.Module):
    def __init__(self, agents: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5  # as in nn.Linear
        self.weight = nn.Parameter(torch.empty(agents, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(agents, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x.transpose(0, 1), self.weight).transpose(0, 1)


class RowEmbedding(nn.Module):
    """A learned offset for each row, by which shared weights tell the rows apart."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.offsets = nn.Parameter(0.1 * torch.randn(rows, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.offsets


class PerAgent(nn.Module):
    """Applies an ordinary `[batch, ...]` module to each agent: one shared, or a copy for each."""

    def __init__(self, copies: list[nn.Module]) -> None:
        super().__init__()
        self.copies = nn.ModuleList(copies)

    def forward(self, x: Tensor) -> Tensor:
        if len(self.copies) == 1:
            return self.copies[0](x.flatten(0, 1)).unflatten(0, (-1, x.shape[1]))
        return torch.stack([copy(x[:, agent]) for agent, copy in enumerate(self.copies)], dim=1)
