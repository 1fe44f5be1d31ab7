"""The generator's random draws."""

from typing import Any

import numpy as np

Row = dict[str, Any]


class Sampler:
    """Draws plain, round numbers, as a planner would write them."""

    def __init__(self, seed: int) -> None:
        self._generator = np.random.default_rng(seed)

    def whole(self, low: int, high: int) -> int:
        return int(self._generator.integers(low, high, endpoint=True))

    def between(self, low: float, high: float, step: float = 0.001) -> float:
        return round(max(1, round(self._generator.uniform(low, high) / step)) * step, 3)

    def shuffled(self, items: list[Any]) -> list[Any]:
        return [items[index] for index in self._generator.permutation(len(items))]

    def pick(self, items: list[Any]) -> Any:
        return self.shuffled(items)[0]

    def chance(self, share: float) -> bool:
        return self._generator.random() < share
