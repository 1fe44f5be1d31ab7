"""A collector of the `sync` schedule, which can also play another actor's environments."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rl_platform.core.progress import Progress
from rl_platform.experience.collector import Collector
from rl_platform.workers.anchored_collector import AnchoredCollector

State = dict[str, Any] | None  # None for environments that can't be saved


class ShareCollector:
    def __init__(
        self, make: Callable[[int, int], Collector | AnchoredCollector], own: int, first_step: int
    ) -> None:
        """`make` builds the collector of a share, seeded by the run's step."""
        self._make, self._own = make, own
        self._collectors = {own: make(own, first_step)}
        self._attributes: Mapping[str, Any] = {}

    def collect(
        self, share: int, state: State, weights: np.ndarray, progress: Progress, saves: bool
    ) -> tuple[Any, State]:
        """Go on from `state` if given. Returns a fragment, and if it `saves`, the state after."""
        if share not in self._collectors:
            self._collectors[share] = self._make(share, progress.steps)
            if self._attributes:
                self._collectors[share].set_env_attributes(self._attributes)
        collector = self._collectors[share]
        if state:
            collector.load_state_dict(state)
        fragment = collector.collect(weights, progress)
        return fragment, collector.state_dict() if saves else None

    def state_dict(self) -> State:
        return self._collectors[self._own].state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._collectors[self._own].load_state_dict(state)

    def set_env_attributes(self, values: Mapping[str, Any]) -> None:
        self._attributes = values
        for collector in self._collectors.values():
            collector.set_env_attributes(values)

    def abandon_episodes(self) -> None:
        for collector in self._collectors.values():
            collector.abandon_episodes()

    def close(self) -> None:
        for collector in self._collectors.values():
            collector.close()
