"""Updates as CUDA graphs, which launch all their kernels in one call."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from rl_platform.algorithms.base import Algorithm, Metrics, OffPolicy
from rl_platform.algorithms.optimiser import FusedAdam
from rl_platform.algorithms.ppo import PPO, Samples
from rl_platform.experience.fragment import Fragment

WARM_UP_UPDATES = 3  # CUDA libraries initialise in these, which a capture doesn't allow
ROWS_ROUNDED_TO = 64


class CapturedUpdate:
    """Runs `update` eagerly a few times, then captures it as a CUDA graph and replays that."""

    def __init__(self, algorithm: Algorithm, update: Callable[[], Metrics]) -> None:
        self.algorithm, self.update = algorithm, update
        self._calls, self._graph = 0, torch.cuda.CUDAGraph()

    def __call__(self) -> Metrics:
        """Make one update. The next call overwrites the metrics that this returns."""
        self._calls += 1
        if self._calls <= WARM_UP_UPDATES:
            return self.update()
        for optimiser in self.algorithm.optimisers:
            assert isinstance(optimiser, FusedAdam)
            optimiser.set_rate(self.algorithm.rate)
        if self._calls == WARM_UP_UPDATES + 1:
            self.algorithm.is_being_captured = True
            with torch.cuda.graph(self._graph):
                self._metrics = self.update()
            self.algorithm.is_being_captured = False
        self._graph.replay()
        self.algorithm.count_update()
        return self._metrics


def captured_by_kind(algorithm: OffPolicy, update: Callable[[], Metrics]) -> Callable[[], Metrics]:
    """`update` as a CUDA graph for each of the algorithm's kinds of update."""
    graphs: dict[Hashable, CapturedUpdate] = defaultdict(partial(CapturedUpdate, algorithm, update))
    return lambda: graphs[algorithm.update_kind]()


class GraphedPPO(PPO):
    """PPO with its minibatch update as a CUDA graph. Minibatches are padded to a fixed shape."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._samples: list[Any] = []
        self._graphs: dict[int, tuple[torch.Tensor, CapturedUpdate]] = {}

    def prepare(self, fragments: Sequence[Fragment]) -> Samples:
        """Copy the samples into fixed buffers, with one extra invalid row for padding."""
        fresh = super().prepare(fragments)
        if not self._samples:
            self._samples = [
                None if part is None else torch.cat([part, part[:1]]) for part in fresh
            ]
        for kept, part in zip(self._samples, fresh, strict=True):
            if part is not None:
                kept[:-1] = part
        samples = Samples(*self._samples)
        samples.valid[-1] = False
        return samples

    def update_minibatch(self, samples: Samples, rows: np.ndarray) -> Metrics:
        spare = -len(rows) % ROWS_ROUNDED_TO
        padded = torch.from_numpy(np.pad(rows, (0, spare), constant_values=len(samples.valid) - 1))
        if len(padded) not in self._graphs:
            places: Any = padded.to(self.device)
            eager = partial(super().update_minibatch, samples, places)
            self._graphs[len(padded)] = places, CapturedUpdate(self, eager)
        places, update = self._graphs[len(padded)]
        places.copy_(padded.pin_memory(), non_blocking=True)
        metrics = update()
        return dict(zip(metrics, torch.stack(list(metrics.values())), strict=True))
