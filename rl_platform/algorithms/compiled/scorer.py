"""The compiled scorer. It keeps the observations' own layout, `[sample, choice, feature]`."""

from typing import Any, cast

import numpy as np

from rl_platform.algorithms.compiled.layers import (
    ZERO,
    Dense,
    Gradients,
    NotCompilableError,
    Stack,
    array_of,
)
from rl_platform.algorithms.compiled.products import product
from rl_platform.algorithms.compiled.tanh import tanh_in_place
from rl_platform.core.jit import compiled
from rl_platform.policies.layers import RowEmbedding
from rl_platform.policies.networks import Scorer


class CompiledScorer:
    """`Scorer`, compiled. Its outputs are `[output, sample]`, as in the other compiled networks."""

    def __init__(self, scorer: Scorer, gradients: Gradients) -> None:
        if [type(each) for each in scorer.encode][1:-1] != [RowEmbedding]:
            raise NotCompilableError(str(scorer.encode))
        linear, embedding, activation = cast(Any, scorer.encode)
        self.encode = RowLayer(linear, activation, gradients)
        self.offsets = array_of(embedding.offsets)
        self._ignores_masked_rows = scorer.ignores_masked_rows
        if gradients:
            self.d_offsets = array_of(gradients[embedding.offsets])
        self.score = self.value = None
        if scorer.score is not None:
            activation, *rest = scorer.score
            self.own = RowLayer(scorer.own, activation, gradients)
            self.context = RowLayer(scorer.context, None, gradients)
            self.score = Stack(rest, gradients)
        if scorer.value is not None:
            self.value = Stack(scorer.value, gradients)

    def forward(self, x: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """Score each choice. This may overwrite masked rows of `x`."""
        (samples, choices, _), outputs = x.shape, []
        self._shares = None  # of each row in the mean, unless all count alike
        if self._ignores_masked_rows and mask is not None:
            mask = mask.reshape(samples, choices, 1)
            np.copyto(x, ZERO, where=~mask)
            self._shares = mask / np.maximum(mask.sum(1, np.float32, keepdims=True), 1)
        rows = self.encode.activate(self.encode.multiply(x), self.encode.bias + self.offsets[None])
        if self._shares is None:
            pooled = _sum_over_choices(rows, 1 / choices)
        else:
            pooled = self._shares.swapaxes(1, 2) @ rows
        if self.score:
            both_biases = (self.context.bias + self.own.bias)[None, None]
            shared = self.context.activate(self.context.multiply(pooled), both_biases)
            hidden = self.own.activate(self.own.multiply(rows), shared)
            outputs.append(self.score.forward(_flat(hidden).T).reshape(samples, choices).T)
        if self.value:
            outputs.append(self.value.forward(_flat(pooled).T.copy()))
        return np.ascontiguousarray(np.concatenate(outputs))

    def backward(self, d_y: np.ndarray) -> None:
        samples, choices, width = self.encode.y.shape
        d_pooled = np.zeros((samples, 1, width), np.float32)
        if self.score:
            d_scores, d_y = d_y[:choices].T.reshape(1, -1), d_y[choices:]
            d_hidden = self.score.backward(d_scores, is_first=False).T.reshape(self.own.y.shape)
            d_rows = self.own.backward(d_hidden)
            d_pooled += self.context.backward(_sum_over_choices(d_hidden, 1.0))
        else:
            d_rows = np.zeros_like(self.encode.y)
        if self.value:
            d_pooled[:, 0] += self.value.backward(d_y, is_first=False).T
        d_each = d_pooled / np.float32(choices) if self._shares is None else d_pooled * self._shares
        _add(d_rows, d_each, False)
        self.encode.backward(d_rows, is_first=True)
        d_rows.sum(axis=0, out=self.d_offsets)


class RowLayer(Dense):
    """A dense layer on `[sample, choice, feature]`."""

    def multiply(self, x: np.ndarray) -> np.ndarray:
        self.x = _flat(x)
        y = self._y(len(self.x), len(self.weight))
        return product(self.x, self.weight.T.copy(), y).reshape(*x.shape[:2], -1)

    def activate(self, y: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """Add the bias, which may differ by sample or by choice, and apply the activation."""
        self.y = y
        _add(y, bias, self.relu)
        if self.tanh:
            tanh_in_place(y.ravel())
        return y

    def backward(self, d_y: np.ndarray, is_first: bool = False) -> np.ndarray:
        _activation_backward(d_y, self.y, self.relu, self.tanh, self.d_bias)
        product(_flat(d_y).T, self.x, self.d_weight)
        if is_first:
            return d_y
        d_x = product(_flat(d_y), self.weight, self._d_x(*self.x.shape))
        return d_x.reshape(*d_y.shape[:2], -1)


def _flat(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(-1, rows.shape[2])


@compiled
def _add(rows: np.ndarray, addend: np.ndarray, relu: bool) -> None:
    """Add `addend` to `rows` in place, broadcasting its axes of size 1, and apply any ReLU."""
    floor, (samples, choices, _) = ZERO if relu else np.float32(-np.inf), addend.shape
    for sample in range(rows.shape[0]):
        for choice in range(rows.shape[1]):
            values = rows[sample, choice]
            shift = addend[sample if samples > 1 else 0, choice if choices > 1 else 0]
            for i in range(len(values)):
                value = values[i] + shift[i]
                values[i] = floor if value < floor else value


@compiled
def _activation_backward(
    d_y: np.ndarray, y: np.ndarray, relu: bool, tanh: bool, d_bias: np.ndarray
) -> None:
    d_bias[:] = 0
    for sample in range(y.shape[0]):
        for choice in range(y.shape[1]):
            for i in range(y.shape[2]):
                gradient, value = d_y[sample, choice, i], y[sample, choice, i]
                gradient = gradient - gradient * value * value if tanh else gradient
                d_y[sample, choice, i] = gradient = ZERO if relu and value <= ZERO else gradient
                d_bias[i] += gradient


@compiled
def _sum_over_choices(rows: np.ndarray, scale: float) -> np.ndarray:
    sums, factor = np.zeros((len(rows), 1, rows.shape[2]), np.float32), np.float32(scale)
    for sample in range(rows.shape[0]):
        for choice in range(rows.shape[1]):
            for i in range(rows.shape[2]):
                sums[sample, 0, i] += factor * rows[sample, choice, i]
    return sums
