"""Learners that make each update together, by `torch.distributed`."""

import os
import socket
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, distributed

from rl_platform.core import heartbeat
from rl_platform.core.errors import WorkerFault
from rl_platform.core.key_values import KeyValues

Meeting = tuple[str, int] | KeyValues  # the address and port from `listen`, or a shared table


class LearnerGroup:
    """Collective operations among the learners. With one learner, each returns its input."""

    def __init__(self) -> None:
        self.rank, self.size = 0, 1
        self.samples = 1.0  # behind this learner's next gradient, by which it is weighted
        self._store: Any = None

    def listen(self, address: str) -> int:
        """Open a store for learners on this machine. It has no authentication, so pass loopback."""
        listener = socket.create_server((address, 0))  # torch would bind every interface
        port = listener.getsockname()[1]
        self._store = distributed.TCPStore(
            address,
            port,
            is_master=True,
            wait_for_workers=False,
            master_listen_fd=listener.detach(),
        )
        return port

    def connect(self, own_address: str, meeting: Meeting, timeout_s: float) -> None:
        """Join the process group. Returns once all learners have connected."""
        self._timeout = timedelta(seconds=timeout_s)
        if not isinstance(meeting, tuple):
            self._store = _SharedStore(meeting)
        elif self._store is None:
            self._store = distributed.TCPStore(*meeting, timeout=self._timeout)
        # Left alone, both would look up the host's name, and listen wherever that leads.
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(variable, _interface_of(own_address))
        self._backends = {"cpu": self._backend(distributed.ProcessGroupGloo, "cpu")}

    def average(self, gradient_and_spare: Tensor) -> None:
        """Average a gradient over the learners in place. The last element carries its weight."""
        heartbeat.beat()  # every gradient comes by here
        if self.size > 1:
            gradient_and_spare[-1] = 1
            self._add_up(gradient_and_spare.mul_(self.samples))
            gradient_and_spare.div_(gradient_and_spare[-1].clamp(min=1e-30))

    def gather(self, values: Sequence[float]) -> np.ndarray:
        """Gather every learner's values, as `[learner, value]`."""
        table = np.zeros((self.size, len(values)))
        table[self.rank] = values
        if self.size > 1:
            self._add_up(torch.from_numpy(table))
        return table

    def moments(self, samples: np.ndarray) -> tuple[int, float, float]:
        """The count, mean and variance of all learners' samples together."""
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
            raise WorkerFault(f"it lost touch with another learner: {error}", lost=True) from error

    def _backend(self, kind: Any, name: str) -> Any:
        return kind(distributed.PrefixStore(name, self._store), self.rank, self.size, self._timeout)


class _SharedStore(distributed.Store):
    """What torch needs of a store to connect learners, in a table that opens no port of its own."""

    def __init__(self, table: KeyValues) -> None:
        super().__init__()
        self._table = table

    def set(self, key: str, value: Any) -> None:
        self._table[key] = value

    def get(self, key: str) -> Any:
        self.wait([key])
        return self._table.get(key)

    def check(self, keys: list[str]) -> bool:
        return all(self._table.get(key) is not None for key in keys)

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        """Block until the keys exist. The driver stops a learner whose peers never connect."""
        while not self.check(keys):
            time.sleep(0.05)

    def clone(self) -> "_SharedStore":
        return self


def _interface_of(address: str) -> str:
    cards = psutil.net_if_addrs().items()
    return next(name for name, card in cards if any(each.address == address for each in card))
