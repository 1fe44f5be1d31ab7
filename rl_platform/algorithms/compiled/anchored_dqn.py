"""The gradients of anchored Q-learning, for a context scorer."""

from typing import Any

import numpy as np
from torch import Tensor

from rl_platform.algorithms.anchored_dqn import AnchoredDQN, Choices
from rl_platform.algorithms.base import Metrics
from rl_platform.algorithms.compiled.context_scorer import scorer_arrays
from rl_platform.algorithms.compiled.layers import ZERO, Stack, array_of
from rl_platform.core.jit import compiled

STEPS_AT_A_TIME = 32  # whose units fit in the fastest cache


class CompiledAnchoredDQN(AnchoredDQN):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._critic = Stack(self.critic.network, self.critic_optimiser.gradients)
        named = self.policy.network.named_parameters()
        self._gradients = {name: array_of(self.optimiser.gradients[each]) for name, each in named}

    def update(self, batch: Choices) -> Metrics:
        anchor, to = self.anchor, self._gradients
        loss, d_linear, d_hidden, d_context, d_biases, d_output, d_offsets = _loss_and_gradients(
            *map(array_of, batch),
            *scorer_arrays(self.policy.network),
            np.float32(1 / anchor.temperature),
            np.float32(anchor.strength),
            np.float32(self.entropy_weight),
        )
        to["linear.weight"][0], to["output.weight"][0] = d_linear, d_output
        to["hidden.0.weight"][:], to["hidden.0.bias"][:] = d_hidden.T, d_biases.sum(axis=0)
        to["context.weight"][:], to["identity.offsets"][:] = d_context.T, d_biases
        to["rows.offsets"][:, 0] = d_offsets
        self.optimiser.step(self.rate)
        self.count_update()
        return {"loss": loss, "gradient_norm": self.optimiser.norm}

    def update_critic(self, inputs: Tensor, returns: Tensor) -> Metrics:
        targets = array_of(self.critic.returns.standardise(returns))
        errors = self._critic.forward(array_of(inputs).T) - targets
        loss = np.square(errors).mean()
        self._critic.backward(errors * (2 / len(targets)))
        self.critic_optimiser.step(self.rate)
        return {"value_loss": loss}


@compiled
def _loss_and_gradients(
    rows: np.ndarray,
    mean: np.ndarray,
    candidates: np.ndarray,
    anchors: np.ndarray,
    choice: np.ndarray,
    advantage: np.ndarray,
    weight: np.ndarray,
    linear: np.ndarray,
    hidden: np.ndarray,
    context: np.ndarray,
    biases: np.ndarray,
    output: np.ndarray,
    offsets: np.ndarray,
    sharpness: float,
    strength: float,
    entropy_weight: float,
) -> tuple[Any, ...]:
    """The gradients are in the order of `scorer_arrays`."""
    (batch, count, features), width, loss = rows.shape, len(output), 0.0
    d_linear, d_hidden = np.zeros_like(linear), np.zeros_like(hidden)
    d_context, d_biases = np.zeros_like(context), np.zeros_like(biases)
    d_output, d_offsets = np.zeros_like(output), np.zeros_like(offsets)
    behaviour = np.empty(count, np.float32)
    for first in range(0, batch, STEPS_AT_A_TIME):
        x = rows[first : first + STEPS_AT_A_TIME].reshape(-1, features)
        means = mean[first : first + STEPS_AT_A_TIME]
        units, shared, scores = np.dot(x, hidden), np.dot(means, context), np.dot(x, linear)
        for own in range(len(means)):
            step, total, q = first + own, ZERO, ZERO
            for k in range(count):
                behaviour[k] = np.exp((anchors[step, k] - anchors[step, 0]) * sharpness)
                total += behaviour[k]
            for k in range(count):
                row, number = own * count + k, candidates[step, k]
                score = scores[row] + offsets[number]
                for i in range(width):
                    unit = units[row, i] + shared[own, i] + biases[number, i]
                    units[row, i] = unit = unit if unit > ZERO else ZERO
                    score += unit * output[i]
                behaviour[k] = np.float32(k == choice[step]) - behaviour[k] / total  # now centring
                term = strength * (score - anchors[step, k]) + entropy_weight * anchors[step, k]
                q += behaviour[k] * term * sharpness
            error = q - advantage[step]
            loss += weight[step] * error * error / batch
            # From here on, `scores`, `units` and `shared` hold their gradients.
            shared[own] = 0
            for k in range(count):
                row, number = own * count + k, candidates[step, k]
                d_q = np.float32(2 / batch) * weight[step] * error
                scores[row] = d_score = d_q * behaviour[k] * strength * sharpness
                d_offsets[number] += d_score
                for i in range(width):
                    d_output[i] += d_score * units[row, i]
                for i in range(width):
                    units[row, i] = d_score * output[i] if units[row, i] > ZERO else ZERO
                for i in range(width):
                    shared[own, i] += units[row, i]
                    d_biases[number, i] += units[row, i]
        d_linear += np.dot(scores, x)
        d_hidden += np.dot(x.T, units)
        d_context += np.dot(means.T, shared)
    return loss, d_linear, d_hidden, d_context, d_biases, d_output, d_offsets
