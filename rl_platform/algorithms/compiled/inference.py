"""A policy's forward pass without torch, for collecting and validating."""

import numpy as np

from rl_platform.algorithms.compiled.networks import Inputs, compile_network, forward
from rl_platform.core.jit import compiled
from rl_platform.policies.heads import FORBIDDEN, Head
from rl_platform.policies.policy import Policy

NO_MASK = np.empty((0, 0), bool)
FLOOR = np.float32(FORBIDDEN)
NEGLIGIBLE_LOGIT = np.float32(-14)  # one in a million, not worth an exponential


class CompiledInference:
    def __init__(self, policy: Policy) -> None:
        self.inputs, self.network = Inputs(policy), compile_network(policy.network, {})
        self.head, self.controllers = policy.head, policy.spec.controllers

    def __call__(
        self, observation: np.ndarray, mask: np.ndarray | None, state: object = None
    ) -> tuple[np.ndarray, None]:
        y = forward(self.network, self.inputs(observation), mask)
        outputs, _ = head_outputs(self.head, y, mask)
        return outputs.reshape(len(observation), self.controllers, -1), None


def head_outputs(
    head: Head, y: np.ndarray, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Masked outputs, and the weights of a dueling head's mean advantage: `[sample, score]`."""
    by_sample = NO_MASK if mask is None else mask.reshape(y.shape[1], -1)
    return _head_outputs(y, by_sample, head.scores, getattr(head, "temperature", np.inf))


@compiled
def _head_outputs(
    y: np.ndarray, mask: np.ndarray, scores: int, temperature: float
) -> tuple[np.ndarray, np.ndarray]:
    """Mask the scores. If `y` has one more row, it is a dueling head's state value."""
    outputs = np.empty((y.shape[1], scores), np.float32)
    probabilities, sharpness = np.zeros_like(outputs), np.float32(1 / temperature)
    for i in range(len(outputs)):
        best = FLOOR
        for k in range(scores):
            outputs[i, k] = y[k, i] if k >= mask.shape[1] or mask[i, k] else FLOOR
            best = max(best, outputs[i, k])
        if len(y) == scores or best == FLOOR:
            continue
        total = centre = np.float32(0)
        for k in range(scores):
            logit = (outputs[i, k] - best) * sharpness
            if outputs[i, k] > FLOOR and logit > NEGLIGIBLE_LOGIT:
                probabilities[i, k] = np.exp(logit) if logit else 1
                total, centre = total + probabilities[i, k], centre + probabilities[i, k] * y[k, i]
        for k in range(scores):
            probabilities[i, k] /= total
            outputs[i, k] += y[scores, i] - centre / total if outputs[i, k] > FLOOR else 0
    return outputs, probabilities
