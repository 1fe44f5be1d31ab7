"""The compiled central critic."""

from typing import Any

import numpy as np

from rl_platform.algorithms.compiled.layers import Gradients, Stack
from rl_platform.core.jit import compiled


class CompiledCentralCritic:
    """`CentralCritic`, compiled. The agents of one step are consecutive samples."""

    def __init__(self, critic: Any, agents: int, gradients: Gradients) -> None:
        self.agents = agents
        self.encode, self.value = Stack(critic.encode, gradients), Stack(critic.value, gradients)

    def forward(
        self, x: np.ndarray, present: np.ndarray | None = None, as_others_see: Any = None
    ) -> np.ndarray:
        shape = (x.shape[1] // self.agents, self.agents)
        here = np.ones(shape, bool) if present is None else present.reshape(shape)
        self._counted = here.astype(np.float32)
        self._per_other = 1 / np.maximum(1, self._counted.sum(1, keepdims=True) - self._counted)
        seen = self.encode.forward(x if as_others_see is None else as_others_see)
        others = _sum_of_others(seen, self._counted, self._per_other)
        own = seen if as_others_see is None else self.encode.forward(x)
        return self.value.forward(np.concatenate([own, others]))

    def backward(self, d_y: np.ndarray) -> None:
        d_own, d_others = np.split(self.value.backward(d_y, is_first=False), 2)
        self.encode.backward(d_own + _sum_of_others(d_others, self._per_other, self._counted))

    def own_input_gradient(self) -> np.ndarray:
        """The gradient of each agent's value with respect to its own input, the others' fixed."""
        return self.encode.input_gradient(d_y=np.split(self.value.input_gradient(), 2)[0])


@compiled
def _sum_of_others(x: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Sum over the other agents, weighting each term by `before` and each sum by `after`."""
    sums, (steps, agents) = np.empty_like(x), before.shape
    for row, step in np.ndindex(len(x), steps):
        first, total = step * agents, np.float32(0)
        for agent in range(agents):
            total += x[row, first + agent] * before[step, agent]
        for agent in range(agents):
            own = x[row, first + agent] * before[step, agent]
            sums[row, first + agent] = (total - own) * after[step, agent]
    return sums
