"""The compiled twins of our torch networks."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import torch
from torch import nn

from rl_platform.algorithms.compiled.convolution import Convolution
from rl_platform.algorithms.compiled.layers import (
    Dense,
    Gradients,
    NoTwinError,
    Scratch,
    Stack,
    array_of,
)
from rl_platform.core.jit import compiled
from rl_platform.policies.layers import RowEmbedding
from rl_platform.policies.networks import Network, Scorer
from rl_platform.policies.normaliser import CLIP, ROUNDING
from rl_platform.policies.policy import Policy


class CompiledScorer:
    """Takes `[feature, choice × sample]`. Inside, rows are split to `[width × choice, sample]`."""

    def __init__(self, scorer: Scorer, gradients: Gradients) -> None:
        if [type(each) for each in scorer.encode][1:-1] != [RowEmbedding]:
            raise NoTwinError(str(scorer.encode))
        linear, embedding, activation = cast(Any, scorer.encode)
        self.encode = Dense(linear, activation, gradients)
        self.offsets = array_of(embedding.offsets)
        self.d_offsets = array_of(gradients[embedding.offsets]) if gradients else None
        self.choices, self.width = self.offsets.shape
        self.score = self.value = None
        if scorer.score is not None:
            activation, *rest = scorer.score
            self.own = Dense(scorer.own, activation, gradients)
            self.context = Dense(scorer.context, None, gradients)
            self.score = Stack(rest, gradients)
        if scorer.value is not None:
            self.value = Stack(scorer.value, gradients)
        self._d_rows = Scratch()

    def forward(self, x: np.ndarray) -> np.ndarray:
        samples, outputs = x.shape[1] // self.choices, []
        rows = self.encode.multiply(x)
        self.encode.activate(rows.reshape(-1, samples), (self.offsets + self.encode.bias).T.ravel())
        pooled = _sum_over_choices(rows, self.choices, 1 / self.choices)
        if self.score:
            seen = self.own.multiply(rows)
            _add_to_each_choice(seen, self.context.forward(pooled), 1.0)
            scores = self.score.forward(self.own.activate(seen, self.own.bias))
            outputs.append(scores.reshape(self.choices, samples))
        if self.value:
            outputs.append(self.value.forward(pooled))
        return np.concatenate(outputs)

    def backward(self, d_y: np.ndarray) -> None:
        assert self.d_offsets is not None
        samples, scores = d_y.shape[1], self.choices if self.score else 0
        d_pooled = np.zeros((self.width, samples), np.float32)
        if self.score:
            d_seen = self.score.backward(d_y[:scores].reshape(1, -1), is_first=False)
            d_rows = self.own.backward(d_seen)
            d_pooled += self.context.backward(_sum_over_choices(d_seen, self.choices, 1.0))
        else:
            d_rows = self._d_rows(self.width, self.choices * samples)
            d_rows.fill(0)
        if self.value:
            d_pooled += self.value.backward(d_y[scores:], is_first=False)
        _add_to_each_choice(d_rows, d_pooled, 1 / self.choices)
        d_offsets = np.empty((self.width, self.choices), np.float32)
        self.encode.undo_activation(d_rows.reshape(-1, samples), d_offsets.ravel())
        self.d_offsets[:], self.encode.d_bias[:] = d_offsets.T, d_offsets.sum(axis=1)
        self.encode.undo_multiplication(d_rows, is_first=True)


def twin(network: nn.Module, gradients: Gradients) -> Any:
    """Without `gradients` it only runs forwards."""
    if type(network) is Scorer:
        return CompiledScorer(network, gradients)
    if type(network) is nn.Sequential:
        return Stack(network, gradients)
    if type(network) is Network and network.core is None:
        stack = encoder_twin(network, gradients)
        stack.layers.append(Dense(network.output, None, gradients))
        return stack
    raise NoTwinError(type(network).__name__)


def encoder_twin(network: Network, gradients: Gradients) -> Stack:
    images, *dense = cast(Any, network.encoder)
    stack = Stack(dense, gradients)
    stack.layers.insert(0, Convolution(images, stack.layers[0].weight.shape[1], gradients))
    return stack


def has_twin(network: nn.Module) -> bool:
    try:
        twin(network, {})
    except NoTwinError:
        return False
    return True


class Steps:
    """A replayed batch with each agent as a sample."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        valid = self._valid = arrays["valid"]
        self.valid, self._count = valid.ravel(), np.float32(np.count_nonzero(valid))
        self.reward, self.discount = arrays["reward"].ravel(), arrays["discount"].ravel()
        self.action = arrays["action"].reshape(valid.size, -1).T.astype(np.float32)
        self.share = (valid * arrays["weight"][:, None]).ravel() / self._count

    def unweighted_mean(self, values: np.ndarray) -> float:
        return float(values @ self.valid / self._count)

    def largest(self, errors: np.ndarray) -> np.ndarray:
        return np.abs(errors * self.valid).reshape(self._valid.shape).max(axis=1)


class Inputs:
    """Observations `[batch, agent, ...]` as a twin takes them, each agent being a sample."""

    def __init__(self, policy: Policy, normalise: bool = True, flat: bool = False) -> None:
        shape, scorer = policy.features.shape, policy.spec.network.kind == "scorer"
        self.shape = shape if scorer and not flat else (1, int(np.prod(shape)))
        self.mean, self.deviation = np.zeros((2, self.shape[1]), np.float32)
        self.deviation += 1
        self.clip = np.float32(np.inf)
        features = policy.features
        self._by_torch = features if normalise and not features.only_normalises else None
        if normalise and not self._by_torch and (normaliser := features.normaliser) is not None:
            self.mean = array_of(normaliser.mean).reshape(-1)
            self.deviation = array_of(normaliser.deviation).reshape(-1)
            self.clip = np.float32(CLIP)
        self._x = Scratch()

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        if self._by_torch:
            observation = self._by_torch(torch.from_numpy(observation)).numpy()
        samples = observation.reshape(-1, *self.shape)
        x = self._x(self.shape[1], self.shape[0] * len(samples))
        _standardise_and_turn(samples, self.mean, self.deviation, self.clip, x)
        return x


@compiled
def _standardise_and_turn(
    samples: np.ndarray, mean: np.ndarray, deviation: np.ndarray, clip: float, x: np.ndarray
) -> None:
    count, choices, features = samples.shape
    for choice in range(choices):
        for feature in range(features):
            row = x[feature, choice * count : (choice + 1) * count]
            for i in range(count):
                row[i] = samples[i, choice, feature]
            if clip < np.inf:
                centre, scale = mean[feature], deviation[feature]
                scale = scale if scale > np.float32(ROUNDING) * abs(centre) else np.float32(1)
                for i in range(count):
                    row[i] = min(max((row[i] - centre) / scale, -clip), clip)


@compiled
def _sum_over_choices(rows: np.ndarray, choices: int, scale: float) -> np.ndarray:
    samples, factor = rows.shape[1] // choices, np.float32(scale)
    sums = np.zeros((len(rows), samples), np.float32)
    for row in range(len(rows)):
        for choice in range(choices):
            part, total = rows[row, choice * samples : (choice + 1) * samples], sums[row]
            for i in range(samples):
                total[i] += factor * part[i]
    return sums


@compiled
def _add_to_each_choice(rows: np.ndarray, shared: np.ndarray, scale: float) -> None:
    samples, factor = shared.shape[1], np.float32(scale)
    for row in range(len(rows)):
        for first in range(0, rows.shape[1], samples):
            part, addend = rows[row, first : first + samples], shared[row]
            for i in range(samples):
                part[i] += factor * addend[i]
