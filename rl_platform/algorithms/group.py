"""Learners that make each update together, by `torch.distributed`."""

import os
import socket
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, distributed

from rl_platform.core.errors import WorkerFault


class LearnerGroup:
    """One learner's view of them all. Alone, each exchange gives back what it was handed."""

    def __init__(self) -> None:
        self.rank, self.size = 0, 1
        self.samples = 1.0  # behind this learner's next gradient, by which it is weighted
        self._store: Any = None

    def listen(self, address: str) -> int:
        """Open the place where the learners meet, on this address alone. Returns its port."""
        listener = socket.create_server((address, 0), family=_family(address))
        port = listener.getsockname()[1]
        self._store = distributed.TCPStore(
            address,
            port,
            is_master=True,
            wait_for_workers=False,
            master_listen_fd=listener.detach(),
        )
        return port

    def connect(self, own_address: str, meeting: tuple[str, int], timeout_s: float) -> None:
        """Returns once all have come."""
        self._timeout = timedelta(seconds=timeout_s)
        self._store = self._store or distributed.TCPStore(*meeting, timeout=self._timeout)
        # Left alone, both would look up the host's name, and listen wherever that leads.
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(variable, _interface_of(own_address))
        self._backends = {"cpu": self._backend(distributed.ProcessGroupGloo, "cpu")}

    def average(self, gradient_and_spare: Tensor) -> None:
        """In place. The last value is a spare, in which the weights travel along."""
        if self.size > 1:
            gradient_and_spare[-1] = 1
            self._add_up(gradient_and_spare.mul_(self.samples))
            gradient_and_spare.div_(gradient_and_spare[-1].clamp(min=1e-30))

    def gather(self, values: Sequence[float]) -> np.ndarray:
        """Everyone's values, `[learner, value]`."""
        table = np.zeros((self.size, len(values)))
        table[self.rank] = values
        if self.size > 1:
            self._add_up(torch.from_numpy(table))
        return table

    def moments(self, samples: np.ndarray) -> tuple[int, float, float]:
        """The count, mean and variance of everyone's samples together."""
        samples = samples.astype(np.float64)
        own = (samples.size, samples.mean(), samples.var()) if samples.size else (0, 0, 0)
        counts, means, variances = self.gather(own).T
        shares = counts / max(1, counts.sum())
        mean = shares @ means
        return int(counts.sum()), float(mean), float(shares @ (variances + (means - mean) ** 2))

    def _add_up(self, tensor: Tensor) -> None:
        kind = tensor.device.type
        try:
            if kind not in self._backends:
                self._backends[kind] = self._backend(distributed.ProcessGroupNCCL, kind)
            self._backends[kind].allreduce([tensor]).wait()
        except RuntimeError as error:
            raise WorkerFault("it lost touch with another learner.", lost=True) from error

    def _backend(self, kind: Any, name: str) -> Any:
        return kind(distributed.PrefixStore(name, self._store), self.rank, self.size, self._timeout)


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _interface_of(address: str) -> str:
    cards = psutil.net_if_addrs().items()
    return next(name for name, card in cards if any(each.address == address for each in card))
