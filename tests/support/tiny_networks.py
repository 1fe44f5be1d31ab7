"""Custom networks. They are apart from the environments, whose subprocesses need no torch."""

import numpy as np
from torch import nn


def small_network(shape, outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(int(np.prod(shape)), outputs))


def chancy_network(shape, outputs):
    return nn.Sequential(nn.LazyLinear(16), nn.Dropout(0.5), nn.Linear(16, outputs))


def wide_network(shape, outputs):
    return small_network(shape, outputs + 1)
