"""A compiled population for evolution strategies: one hidden ReLU layer on a feature map."""

import numpy as np
import torch
from torch import nn

from rl_platform.algorithms.population import named_members
from rl_platform.core.jit import compiled
from rl_platform.policies.normaliser import CLIP
from rl_platform.policies.policy import Policy

ZERO, LIMIT = np.float32(0), np.float32(CLIP)


class MLPPopulation:
    @staticmethod
    def suits(policy: Policy) -> bool:
        network, spec = policy.network, policy.spec
        return (
            type(network) is nn.Sequential
            and [type(layer) for layer in network] == [nn.Linear, nn.ReLU, nn.Linear]
            and spec.feature_map is not None
            and spec.normalise
            and (spec.network.agents, spec.head) == ("shared", "gaussian")
        )

    def __init__(self, policy: Policy) -> None:
        self.policy, features = policy, policy.features
        assert features.linear is not None
        # A feature is of one or two observed values, so only the entries that aren't 0 are kept.
        linear = features.linear.numpy()
        sources, targets = np.nonzero(linear.any(axis=0))
        factors = np.ascontiguousarray(linear[:, sources, targets])
        self._linear = sources.astype(np.uint64), targets.astype(np.uint64), factors
        self._angles = features.cyclic.numpy(), features.frequencies.numpy()

    def load(self, weights: np.ndarray) -> None:
        normaliser = self.policy.features.normaliser
        assert normaliser is not None
        self._scaling = normaliser.mean.numpy(), 1 / normaliser.scale.numpy()
        self._layers = tuple(named_members(self.policy, weights).values())

    @torch.inference_mode()
    def act(
        self, observation: np.ndarray, mask: np.ndarray | None, playing: np.ndarray
    ) -> np.ndarray:
        features = *self._linear, *self._angles, *self._scaling
        proposal = _proposals(observation, playing, *features, *self._layers)
        return self.policy.finish(torch.from_numpy(proposal), torch.from_numpy(observation)).numpy()


@compiled
def _proposals(
    observation: np.ndarray,
    playing: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    factors: np.ndarray,
    cyclic: np.ndarray,
    frequencies: np.ndarray,
    mean: np.ndarray,
    inverse_scale: np.ndarray,
    hidden: np.ndarray,
    hidden_bias: np.ndarray,
    output: np.ndarray,
    output_bias: np.ndarray,
) -> np.ndarray:
    (members, agents, _), (_, units, features) = observation.shape, hidden.shape
    proposals = np.zeros((members, agents, output.shape[1]), np.float32)
    x, first_sine = np.empty(features, np.float32), features - 2 * len(cyclic)
    for member in np.flatnonzero(playing):
        for agent in range(agents):
            x[:] = ZERO
            for i in range(len(sources)):
                x[targets[i]] += observation[member, agent, sources[i]] * factors[agent, i]
            for i in range(len(cyclic)):
                angle = observation[member, agent, cyclic[i]] * frequencies[i]
                x[first_sine + i], x[first_sine + len(cyclic) + i] = np.sin(angle), np.cos(angle)
            for i in range(features):
                value = (x[i] - mean[i]) * inverse_scale[i]
                value = LIMIT if value > LIMIT else value
                x[i] = -LIMIT if value < -LIMIT else value
            for action in range(output.shape[1]):
                proposals[member, agent, action] = output_bias[member, action]
            for unit in range(units):
                total = hidden_bias[member, unit]
                for i in range(features):
                    total += x[i] * hidden[member, unit, i]
                total = total if total > ZERO else ZERO
                for action in range(output.shape[1]):
                    proposals[member, agent, action] += total * output[member, action, unit]
    return proposals
