"""The forward pass of a context scorer with one layer of ReLU units."""

from typing import Any

import numpy as np
from torch import nn

from rl_platform.algorithms.compiled.layers import ZERO, array_of
from rl_platform.algorithms.compiled.networks import Inputs
from rl_platform.core.jit import compiled
from rl_platform.policies.policy import Policy
from rl_platform.policies.skip_scorer import ContextScorer


def scorer_arrays(network: Any) -> tuple[np.ndarray, ...]:
    """The linear, hidden and context weights, each row's biases, the output's, and the offsets."""
    first = network.hidden[0]
    return (
        array_of(network.linear.weight)[0],
        array_of(first.weight).T.copy(),
        array_of(network.context.weight).T.copy(),
        array_of(network.identity.offsets) + array_of(first.bias),
        array_of(network.output.weight)[0],
        array_of(network.rows.offsets + network.linear.bias + network.output.bias).ravel(),
    )


class CompiledContextScorer:
    """A context scorer, compiled. It copies the weights, so make a new one when they change."""

    def __init__(self, policy: Policy) -> None:
        self.inputs, self._weights = Inputs(policy), scorer_arrays(policy.network)
        self._zeroes_masked_rows = policy.spec.ignores_masked_rows

    @staticmethod
    def suits(policy: Policy) -> bool:
        network = policy.network
        return (
            policy.spec.network.compiled
            and policy.device.type == "cpu"
            and type(network) is ContextScorer
            and [type(layer) for layer in network.hidden] == [nn.Linear, nn.ReLU]
        )

    def __call__(self, observation: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, ...]:
        """The network's inputs `[env, choice, feature]`, their mean row, and the scores."""
        x = self.inputs(observation)
        if self._zeroes_masked_rows:
            x[~mask] = 0
        return x, *_scores(x, *self._weights)


@compiled
def _scores(
    x: np.ndarray,
    linear: np.ndarray,
    hidden: np.ndarray,
    context: np.ndarray,
    biases: np.ndarray,
    output: np.ndarray,
    offsets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    envs, choices, features = x.shape
    mean, scores = np.zeros((envs, features), np.float32), np.empty((envs, choices), np.float32)
    share = np.float32(1 / choices)
    for env in range(envs):
        for row in range(choices):
            for i in range(features):
                mean[env, i] += share * x[env, row, i]
    shared = np.dot(mean, context)
    together = max(1, 128 // choices)  # environments whose units fit in the fastest cache
    for first in range(0, envs, together):
        units = np.dot(x[first : first + together].reshape(-1, features), hidden)
        for k in range(len(units)):
            env, row = first + k // choices, k % choices
            score = offsets[row]
            for i in range(features):
                score += x[env, row, i] * linear[i]
            for i in range(len(output)):
                unit = units[k, i] + shared[env, i] + biases[row, i]
                score += (unit if unit > ZERO else ZERO) * output[i]
            scores[env, row] = score
    return mean, scores
