"""Compiled versions of our torch networks, and their inputs."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import torch
from torch import nn

from rl_platform.algorithms.compiled.convolution import Convolution
from rl_platform.algorithms.compiled.layers import (
    Buffer,
    Dense,
    Gradients,
    NotCompilableError,
    Stack,
    array_of,
)
from rl_platform.algorithms.compiled.scorer import CompiledScorer
from rl_platform.core.jit import compiled
from rl_platform.policies.networks import Network, Scorer
from rl_platform.policies.normaliser import CLIP, ROUNDING
from rl_platform.policies.policy import Policy


def compile_network(network: nn.Module, gradients: Gradients) -> Any:
    """A compiled network that shares this one's weights. Without `gradients` it has no backward."""
    if type(network) is Scorer:
        return CompiledScorer(network, gradients)
    if type(network) is nn.Sequential:
        return Stack(network, gradients)
    if type(network) is Network and network.core is None:
        stack = compile_encoder(network, gradients)
        stack.layers.append(Dense(network.output, None, gradients))
        return stack
    raise NotCompilableError(type(network).__name__)


def forward(network: Any, x: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Run a compiled network. Only a scorer looks at the action mask."""
    return network.forward(x, mask) if type(network) is CompiledScorer else network.forward(x)


def compile_encoder(network: Network, gradients: Gradients) -> Stack:
    images, *dense = cast(Any, network.encoder)
    stack = Stack(dense, gradients)
    stack.layers.insert(0, Convolution(images, stack.layers[0].weight.shape[1], gradients))
    return stack


def is_compilable(network: nn.Module) -> bool:
    try:
        compile_network(network, {})
    except NotCompilableError:
        return False
    return True


class FlatBatch:
    """A replayed batch, flattened so that each agent's step is one sample."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        valid = self._valid = arrays["valid"]
        self.valid, self._count = valid.ravel(), np.float32(np.count_nonzero(valid))
        self.reward, self.discount = arrays["reward"].ravel(), arrays["discount"].ravel()
        self.action = arrays["action"].reshape(valid.size, -1).T.astype(np.float32)
        self.share = (valid * arrays["weight"][:, None]).ravel() / self._count

    def unweighted_mean(self, values: np.ndarray) -> float:
        return float(values @ self.valid / self._count)

    def largest_per_step(self, errors: np.ndarray) -> np.ndarray:
        return np.abs(errors * self.valid).reshape(self._valid.shape).max(axis=1)


class Inputs:
    """Lays out observations `[batch, agent, ...]` for a compiled network, a sample per agent."""

    def __init__(self, policy: Policy, normalise: bool = True, flat: bool = False) -> None:
        shape, scorer = policy.features.shape, policy.spec.network.kind == "scorer"
        self._keeps_rows = scorer and not flat
        self.shape = shape if self._keeps_rows else (1, int(np.prod(shape)))
        self.mean, self.deviation = np.zeros((2, self.shape[1]), np.float32)
        self.deviation += 1
        self.clip = np.float32(np.inf)
        features = policy.features
        self._by_torch = features if normalise and not features.only_normalises else None
        if normalise and not self._by_torch and (normaliser := features.normaliser) is not None:
            self.mean = array_of(normaliser.mean).reshape(-1)
            self.deviation = array_of(normaliser.deviation).reshape(-1)
            self.clip = np.float32(CLIP)
        self._x = Buffer()

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        if self._by_torch:
            observation = self._by_torch(torch.from_numpy(observation)).numpy()
        rows = observation.reshape(-1, self.shape[1])
        scaling = self.mean, self.deviation, self.clip
        if self._keeps_rows:
            _standardise(rows, *scaling, x := self._x(*rows.shape))
            return x.reshape(-1, *self.shape)
        _standardise_and_transpose(rows, *scaling, x := self._x(*rows.T.shape))
        return x


@compiled
def _standardise(
    rows: np.ndarray, mean: np.ndarray, deviation: np.ndarray, clip: float, x: np.ndarray
) -> None:
    scale = np.where(deviation > np.float32(ROUNDING) * np.abs(mean), deviation, np.float32(1))
    for row in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            x[row, i] = min(max((rows[row, i] - mean[i]) / scale[i], -clip), clip)


@compiled
def _standardise_and_transpose(
    rows: np.ndarray, mean: np.ndarray, deviation: np.ndarray, clip: float, x: np.ndarray
) -> None:
    for feature in range(len(x)):
        values = x[feature]
        for i in range(len(values)):
            values[i] = rows[i, feature]
        if clip < np.inf:
            centre, scale = mean[feature], deviation[feature]
            scale = scale if scale > np.float32(ROUNDING) * abs(centre) else np.float32(1)
            for i in range(len(values)):
                values[i] = min(max((values[i] - centre) / scale, -clip), clip)
