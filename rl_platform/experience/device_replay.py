"""A replay that lives on a GPU, where drawing from it never waits for the host."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_platform.experience.replay import Draw, Replay


class RunningSum:
    """In place of a sum tree, since a GPU adds up a million priorities in one quick pass."""

    def __init__(self, size: int, device: torch.device) -> None:
        self.weights = torch.zeros(size, dtype=torch.float64, device=device)

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    def set(self, indices: Tensor, weights: Tensor) -> None:
        self.weights[indices] = weights.double()

    def spread(self, offsets: Tensor) -> Tensor:
        # Sums of whole numbers come out the same in any order, so an empty row is never hit.
        sums = (self.weights * (2**36 / self.weights.max())).ceil().long().cumsum(0)
        bands = torch.arange(len(offsets), device=offsets.device)
        masses = ((bands + offsets.double()) / len(offsets) * sums[-1]).long()
        return torch.searchsorted(sums, torch.minimum(masses, sums[-1] - 1), right=True)


class DeviceReplay(Replay):
    """Draws with the device's own generator. Only its bookkeeping stays on the host."""

    def __init__(self, device: torch.device, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.device, self.tree = device, RunningSum(self.capacity, device)
        self.largest_error = torch.ones((), dtype=torch.float64, device=device)
        self._device_lags = self._placed(self._lags)

    def update(self, draw: Draw, errors: Tensor) -> None:
        """It follows its draw at once, so no row has been replaced."""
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
