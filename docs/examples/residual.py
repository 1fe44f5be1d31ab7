"""A network of your own."""

import math

from torch import nn


class Residual(nn.Module):
    def __init__(self, shape, outputs, width=32):
        super().__init__()
        self.first = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), width))
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())
        self.last = nn.Linear(width, outputs)

    def forward(self, observation):
        x = self.first(observation)
        return self.last(x + self.block(x))
