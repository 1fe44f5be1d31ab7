"""A compiled population for evolution strategies: skip scorers with one hidden ReLU layer."""

import numpy as np
from torch import nn

from rl_platform.algorithms.population import named_members
from rl_platform.core.jit import compiled
from rl_platform.policies.normaliser import CLIP
from rl_platform.policies.policy import Policy
from rl_platform.policies.skip_scorer import SkipScorer

ZERO = np.float32(0)


def is_known(policy: Policy) -> bool:
    network, spec = policy.network, policy.spec
    return (
        type(network) is SkipScorer
        and [type(layer) for layer in network.hidden] == [nn.Linear, nn.ReLU]
        and spec.feature_map is None
        and spec.spaces.observation_dtype == np.float32
    )


class CompiledPopulation:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def load(self, weights: np.ndarray) -> None:
        """Load the members' weights, except biases that all rows share, which change no choice."""
        members = named_members(self.policy, weights)
        features = members["linear.weight"].shape[-1]
        scaling = np.zeros(features, np.float32), np.ones(features, np.float32), np.float32(np.inf)
        if (normaliser := self.policy.features.normaliser) is not None:
            scaling = normaliser.mean.numpy(), 1 / normaliser.scale.numpy(), np.float32(CLIP)
        self._arguments = (
            *scaling,
            members["linear.weight"][:, 0],
            np.ascontiguousarray(members["hidden.0.weight"].swapaxes(1, 2)),
            members["hidden.0.bias"],
            members["output.weight"][:, 0],
        )
        shape = len(weights), self.policy.spaces.choices[0]
        self.offsets = np.broadcast_to(members["rows.offsets"][..., 0], shape).copy()

    def act(
        self, observation: np.ndarray, mask: np.ndarray | None, playing: np.ndarray
    ) -> np.ndarray:
        allowed = np.ones(observation.shape[:3], bool) if mask is None else mask
        return _best_rows(observation, allowed, playing, *self._arguments, self.offsets)


@compiled
def _best_rows(
    observation: np.ndarray,
    mask: np.ndarray,
    playing: np.ndarray,
    mean: np.ndarray,
    factor: np.ndarray,
    clip: float,
    linear: np.ndarray,
    hidden: np.ndarray,
    bias: np.ndarray,
    output: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    members, agents, choices, features = observation.shape
    action = np.zeros((members, agents, 1), np.int64)
    x = np.empty((choices, features), np.float32)
    units = np.empty((choices, bias.shape[1]), np.float32)
    rows, scores = np.empty(choices, np.int64), np.empty(choices, np.float32)
    for member, agent in np.ndindex(members, agents):
        if not playing[member]:
            continue
        count = 0
        for row in range(choices):
            if mask[member, agent, row]:
                score = offsets[member, row]
                for i in range(features):
                    value = (observation[member, agent, row, i] - mean[i]) * factor[i]
                    value = clip if value > clip else value
                    x[count, i] = value = -clip if value < -clip else value
                    score += value * linear[member, i]
                rows[count], scores[count] = row, score
                count += 1
        if not count:
            continue
        np.dot(x[:count], hidden[member], units[:count])
        for row in range(count):
            score = scores[row]
            for i in range(units.shape[1]):
                unit = units[row, i] + bias[member, i]
                score += (unit if unit > ZERO else ZERO) * output[member, i]
            scores[row] = score
        action[member, agent, 0] = rows[scores[:count].argmax()]
    return action
