"""Layers that run forwards and backwards on `[feature, sample]` arrays."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.algorithms.compiled.products import product
from rl_platform.algorithms.compiled.tanh import tanh_in_place
from rl_platform.core.jit import compiled

Gradients = Mapping[Any, Tensor]  # where each parameter's gradient is to be written
ZERO, ONE = np.float32(0), np.float32(1)


class NotCompilableError(TypeError):
    """The compiled back end has no implementation of this module."""


def array_of(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()


class Buffer:
    """A reusable array, since allocating a large one costs a page fault per page.

    Torch allocates it, because unlike NumPy it aligns arrays to cache lines.
    """

    def __init__(self) -> None:
        self._array = np.empty((0, 0), np.float32)

    def __call__(self, rows: int, columns: int) -> np.ndarray:
        if self._array.shape != (rows, columns):
            self._array = torch.empty(rows, columns, dtype=torch.float32).numpy()
        return self._array


class Dense:
    """A linear layer and its activation. `backward` follows `forward`, and overwrites `d_y`."""

    torch_class: type[nn.Module] = nn.Linear

    def __init__(self, linear: Any, activation: Any, gradients: Gradients) -> None:
        self.relu, self.tanh = type(activation) is nn.ReLU, type(activation) is nn.Tanh
        is_known = type(linear) is self.torch_class and linear.bias is not None
        if not (is_known and (self.relu or self.tanh or activation is None)):
            raise NotCompilableError(f"{linear} followed by {activation}")
        self.weight, self.bias = array_of(linear.weight.flatten(1)), array_of(linear.bias)
        if gradients:
            self.d_weight = array_of(gradients[linear.weight].flatten(1))
            self.d_bias = array_of(gradients[linear.bias])
        self._y, self._d_x = Buffer(), Buffer()

    def forward(self, x: np.ndarray) -> np.ndarray:
        return self.activate(self.multiply(x), self.bias)

    def backward(self, d_y: np.ndarray, is_first: bool = False) -> np.ndarray:
        self.activation_backward(d_y, self.d_bias)
        return self.multiply_backward(d_y, is_first)

    def input_gradient(self, d_y: np.ndarray, samples: np.ndarray | None) -> np.ndarray:
        """Backpropagate to the input only, for the given samples or for all."""
        if self.relu or self.tanh:
            y = self.y if samples is None else _columns(self.y, samples)
            _activation_backward(d_y, y, self.relu, self.tanh, np.empty_like(self.bias))
        d_x = np.empty((self.weight.shape[1], d_y.shape[1]), np.float32)
        return product(self.weight.T, d_y, d_x)

    def multiply(self, x: np.ndarray) -> np.ndarray:
        self.x = x
        return product(self.weight, x, self._y(len(self.weight), x.shape[1]))

    def activate(self, y: np.ndarray, bias: np.ndarray) -> np.ndarray:
        self.y = y
        _add_bias(y, bias, self.relu)
        if self.tanh:
            tanh_in_place(y.ravel())
        return y

    def activation_backward(self, d_y: np.ndarray, d_bias: np.ndarray) -> None:
        _activation_backward(d_y, self.y, self.relu, self.tanh, d_bias)

    def multiply_backward(self, d_y: np.ndarray, is_first: bool = False) -> np.ndarray:
        """Backpropagate through the matrix product. A first layer skips its input's gradient."""
        product(d_y, self.x.T, self.d_weight)
        if is_first:
            return d_y
        is_transposed = self.x.flags.f_contiguous  # its gradient gets the same layout
        d_x = self._d_x(*self.x.T.shape).T if is_transposed else self._d_x(*self.x.shape)
        return product(self.weight.T, d_y, d_x)


class Stack:
    """Linear layers, each followed by an activation, which the last may lack."""

    def __init__(self, modules: Iterable[nn.Module], gradients: Gradients) -> None:
        first, *rest = modules
        parts = rest if type(first) is nn.Flatten else [first, *rest]
        self.layers = [
            Dense(linear, after, gradients)
            for linear, after in zip_longest(parts[::2], parts[1::2])
        ]

    def forward(self, x: np.ndarray) -> np.ndarray:
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, d_y: np.ndarray, is_first: bool = True) -> np.ndarray:
        for layer in self.layers[:0:-1]:
            d_y = layer.backward(d_y)
        return self.layers[0].backward(d_y, is_first)

    def input_gradient(self, samples: np.ndarray | None = None, d_y: Any = None) -> np.ndarray:
        """Backpropagate to the input only. By default, the gradient of a single output."""
        if d_y is None:
            count = self.layers[-1].y.shape[1] if samples is None else len(samples)
            d_y = np.ones((1, count), np.float32)
        for layer in reversed(self.layers):
            d_y = layer.input_gradient(d_y, samples)
        return d_y


class Branch(Stack):
    """A stack on top of a shared encoder. It keeps its input's gradient for that encoder."""

    def backward(self, d_y: np.ndarray, is_first: bool = False) -> np.ndarray:
        self.d_x = super().backward(d_y, is_first)
        return self.d_x


@compiled
def _columns(matrix: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Select columns. NumPy's `take` along this axis was slow enough to show in SAC's profile."""
    taken = np.empty((len(matrix), len(chosen)), np.float32)
    for row in range(len(matrix)):
        for i in range(len(chosen)):
            taken[row, i] = matrix[row, np.uint64(chosen[i])]
    return taken


@compiled
def _add_bias(y: np.ndarray, bias: np.ndarray, relu: bool) -> None:
    floor = ZERO if relu else np.float32(-np.inf)
    for row in range(y.shape[0]):
        values, shift = y[row], bias[row]
        for i in range(len(values)):
            value = values[i] + shift
            values[i] = floor if value < floor else value


@compiled
def _activation_backward(
    d_y: np.ndarray, y: np.ndarray, relu: bool, tanh: bool, d_bias: np.ndarray
) -> None:
    for row in range(y.shape[0]):
        d_row, values, total = d_y[row], y[row], ZERO
        if relu:  # a loop for each case, since a test inside one keeps it from vectorising well
            for i in range(len(values)):
                d_row[i] *= ZERO if values[i] <= ZERO else ONE
                total += d_row[i]
        elif tanh:
            for i in range(len(values)):
                d_row[i] *= ONE - values[i] * values[i]
                total += d_row[i]
        else:
            total = d_row.sum()
        d_bias[row] = total
