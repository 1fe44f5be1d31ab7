"""A replay buffer in GPU memory, so that sampling never synchronises with the host."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_platform.core.spaces import Spaces
from rl_platform.experience.replay import Draw, Replay

MEMORY_SHARE = 0.5  # of what is free on the device; the rest is for the networks' updates
BOOKKEEPING_BYTES = 56  # of a step in replay: its outcome's row, its age and its priority


def bytes_of_a_step(spaces: Spaces) -> int:
    """The bytes that one step of all agents takes in replay. Stacked frames count once."""
    values = math.prod(spaces.observation_shape) // (spaces.frame_stack or [1])[0]
    observation = values * np.dtype(spaces.observation_dtype).itemsize
    action, mask, reward_discount_and_valid = 8 * spaces.action_size, sum(spaces.choices), 9
    agent = observation + action + mask + reward_discount_and_valid
    return spaces.agents * agent + BOOKKEEPING_BYTES


def fits_on(device: torch.device, capacity: int, spaces: Spaces) -> bool:
    """Whether this is a GPU with room for the replay. If not, it belongs in the host's memory."""
    if device.type != "cuda":
        return False
    free, _ = torch.cuda.mem_get_info(device)
    return capacity * bytes_of_a_step(spaces) <= MEMORY_SHARE * free


class RunningSum:
    """Replaces the sum tree with a cumulative sum, which a GPU computes in one quick pass."""

    def __init__(self, size: int, device: torch.device) -> None:
        self.weights = torch.zeros(size, dtype=torch.float64, device=device)

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    def set(self, indices: Tensor, weights: Tensor) -> None:
        self.weights[indices] = weights.double()

    def spread(self, offsets: Tensor) -> Tensor:
        """Stratified sampling by priority: one row for each offset, which is from 0 to 1."""
        # Integer sums are exact in any order, so a row of zero priority is never drawn.
        sums = (self.weights * (2**36 / self.weights.max())).ceil().long().cumsum(0)
        strata = torch.arange(len(offsets), device=offsets.device)
        masses = ((strata + offsets.double()) / len(offsets) * sums[-1]).long()
        return torch.searchsorted(sums, torch.minimum(masses, sums[-1] - 1), right=True)


class DeviceReplay(Replay):
    """Replay on a GPU, sampled with the device's generator. Only bookkeeping is on the host."""

    def __init__(self, device: torch.device, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.device, self.tree = device, RunningSum(self.capacity, device)
        self.largest_error = torch.ones((), dtype=torch.float64, device=device)
        self._device_lags = self._placed(self._lags)

    def update(self, draw: Draw, errors: Tensor) -> None:
        """Set new priorities. This runs right after the draw, so no row has been replaced."""
        if self.exponent:
            # A row drawn twice gets the larger, whichever write comes last.
            priorities = self._priority(errors).double()
            self.tree.weights.scatter_reduce_(0, draw.rows, priorities, "amax", include_self=False)
            self.largest_error.clamp_(min=errors.max())

    def _choose(self, count: int, rng: np.random.Generator) -> Tensor:
        return self.tree.spread(torch.rand(count, device=self.device))

    def _importance(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        drawn = self.tree.weights[rows].float()
        least = drawn.min()
        return (least / drawn) ** self.settings.importance_exponent, least

    def _new_column(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.capacity, *values.shape[1:])

    def _take(self, name: str, rows: Tensor) -> Tensor:
        return self.columns[name].index_select(0, rows)

    def _lag_array(self) -> Tensor:
        return self._device_lags

    def _placed(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def _host(self, array: Tensor) -> np.ndarray:
        return array.cpu().numpy()
