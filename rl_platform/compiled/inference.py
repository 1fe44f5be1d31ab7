"""A policy's outputs, for exploring, without torch."""

import numpy as np

from rl_platform.compiled.networks import Inputs, twin
from rl_platform.jit import compiled
from rl_platform.models.heads import FORBIDDEN
from rl_platform.models.policy import Policy

NO_MASK = np.empty((0, 0), bool)


class CompiledInference:
    def __init__(self, policy: Policy) -> None:
        self.inputs, self.network = Inputs(policy), twin(policy, policy.network, {})
        self.head = policy.head.scores, policy.head.from_best

    def __call__(self, observation: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        y = self.network.forward(self.inputs(observation))
        return head_outputs(y, by_sample(mask), *self.head).reshape(*observation.shape[:2], -1)


def by_sample(mask: np.ndarray | None) -> np.ndarray:
    return NO_MASK if mask is None else mask.reshape(-1, mask.shape[-1])


@compiled
def head_outputs(y: np.ndarray, mask: np.ndarray, scores: int, from_best: bool) -> np.ndarray:
    """`[sample, score]`, masked. A row of `y` past the scores is a dueling head's value."""
    outputs = np.empty((y.shape[1], scores), np.float32)
    for i in range(len(outputs)):
        total, allowed, best = np.float32(0), np.float32(0), np.float32(FORBIDDEN)
        for k in range(scores):
            if len(mask) == 0 or mask[i, k]:
                total, allowed, best = total + y[k, i], allowed + np.float32(1), max(best, y[k, i])
        centre = best if from_best else total / max(allowed, np.float32(1))
        shift = y[scores, i] - centre if len(y) > scores else np.float32(0)
        for k in range(scores):
            outputs[i, k] = y[k, i] + shift if len(mask) == 0 or mask[i, k] else FORBIDDEN
    return outputs
