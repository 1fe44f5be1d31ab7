"""The recurrent core: a gated recurrent unit (Cho et al., 2014)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn


class History(NamedTuple):
    """What was stored while acting, for sequences `[time, batch, agent, ...]`."""

    state: Tensor  # before each step; zeros at an episode's start
    carried: Tensor  # True where the recomputed state carries on; otherwise `state` is used


class GRU(nn.Module):
    """A GRU built from the run's own linear layers, so that agents may share weights or not."""

    def __init__(self, linear: Callable[[int, int], nn.Module], width: int) -> None:
        super().__init__()
        self.width = width
        self.from_input, self.from_state = linear(width, 3 * width), linear(width, 3 * width)

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        return self._next_state(self.from_input(x), state)

    def unroll(self, x: Tensor, history: History) -> Tensor:
        """The state after each step. `x` and the result have time and batch as one axis."""
        inputs = self.from_input(x).unflatten(0, history.carried.shape[:2])
        states, state = [], history.state[0]
        for x_t, stored, carried in zip(inputs, history.state, history.carried, strict=True):
            state = self._next_state(x_t, torch.where(carried.unsqueeze(-1), state, stored))
            states.append(state)
        return torch.cat(states)

    def _next_state(self, from_input: Tensor, state: Tensor) -> Tensor:
        sizes = [2 * self.width, self.width]
        x_gates, x_new = from_input.split(sizes, dim=-1)
        h_gates, h_new = self.from_state(state).split(sizes, dim=-1)
        reset, keep = (x_gates + h_gates).sigmoid().chunk(2, dim=-1)
        return torch.lerp(torch.addcmul(x_new, reset, h_new).tanh(), state, keep)
