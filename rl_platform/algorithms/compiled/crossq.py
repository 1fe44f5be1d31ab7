"""CrossQ's update, with hand-written gradients."""

from itertools import pairwise
from typing import Any

import numpy as np
from torch import nn

from rl_platform.algorithms.base import Arrays, Metrics
from rl_platform.algorithms.compiled.layers import Buffer, Dense, Gradients, Stack, array_of
from rl_platform.algorithms.compiled.networks import FlatBatch
from rl_platform.algorithms.compiled.sac import CompiledSoftActorCritic
from rl_platform.algorithms.crossq import (
    EPSILON,
    MOST_RATIO,
    MOST_SHIFT,
    STATISTICS_RATE,
    BatchRenorm,
    CrossQ,
)
from rl_platform.config.learning import CrossQSettings
from rl_platform.core.jit import compiled
from rl_platform.policies.policy import Policy


class CompiledCrossQ(CompiledSoftActorCritic, CrossQ):
    def __init__(self, policy: Policy, settings: CrossQSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        gradients = self.critic_optimiser.gradients
        self.learning_critics = [NormalisedStack(each, gradients) for each in self.critics]
        self.compiled_critics = [NormalisedStack(each, {}) for each in self.critics]

    def learn(self, arrays: Arrays) -> tuple[Metrics, np.ndarray]:
        steps, alpha = FlatBatch(arrays), self._alpha()
        moves_actor, renormalises = self.update_kind
        for norm in self.norms:
            norm.renormalises = renormalises
        x_tm1 = self.inputs(arrays["observation"])
        x_t = self.next_inputs(arrays["next_observation"])
        a_t, log_p_t, _, _ = self._sample(x_t)

        x = np.vstack([np.hstack([x_tm1, x_t]), np.hstack([steps.action, a_t])])
        x = np.ascontiguousarray(x)
        q_tm1, q_t = np.hsplit(np.vstack([each.forward(x) for each in self.learning_critics]), 2)
        errors = q_tm1 - (steps.reward + steps.discount * (q_t.min(0) - alpha * log_p_t))
        d_q = np.hstack([errors * steps.share, np.zeros_like(errors)], dtype=np.float32)
        for critic, d_own in zip(self.learning_critics, d_q, strict=True):
            critic.backward(d_own[None])
        self.critic_optimiser.step(self.rate)
        self.share_statistics()
        metrics = {
            "loss": (errors**2 @ steps.share).mean(),
            "q_mean": steps.unweighted_mean(q_tm1.mean(0)),
            "gradient_norm": self.critic_optimiser.norm,
        }
        if moves_actor:
            metrics |= self._update_actor(steps, x_tm1, alpha)
        self.count_update()
        return metrics, steps.largest_per_step(errors.mean(0))


class NormalisedStack(Stack):
    """A critic of CrossQ's. With `gradients` it uses the batch's statistics, as in training."""

    def __init__(self, critic: nn.Sequential, gradients: Gradients) -> None:
        self.layers: list[Any] = []
        for layer, after in pairwise([*critic, None]):
            if isinstance(layer, BatchRenorm):
                self.layers.append((BatchNorm if gradients else RunningNorm)(layer, gradients))
            elif isinstance(layer, nn.Linear):
                self.layers.append(Dense(layer, after, gradients))


class RunningNorm:
    """`BatchRenorm` by its running statistics."""

    def __init__(self, norm: BatchRenorm, gradients: Gradients) -> None:
        self.weight, self.bias, self.mean, self.variance = map(
            array_of, (norm.weight, norm.bias, norm.mean, norm.variance)
        )
        self._y = Buffer()

    def forward(self, x: np.ndarray) -> np.ndarray:
        self._scale = self.weight / np.sqrt(self.variance + EPSILON)
        _scale_and_shift(
            x, self._scale, self.bias - self._scale * self.mean, y := self._y(*x.shape)
        )
        return y

    def input_gradient(self, d_y: np.ndarray, samples: np.ndarray | None) -> np.ndarray:
        d_y *= self._scale[:, None]
        return d_y


class BatchNorm:
    """`BatchRenorm` in training. `backward` follows `forward`, and overwrites `d_y`."""

    def __init__(self, norm: BatchRenorm, gradients: Gradients) -> None:
        self.norm, self._y = norm, Buffer()
        self.state = tuple(map(array_of, (norm.weight, norm.bias, norm.mean, norm.variance)))
        self.d_weight, self.d_bias = (
            array_of(gradients[norm.weight]),
            array_of(gradients[norm.bias]),
        )
        self._saved = np.empty((len(norm.weight), 4), np.float32)

    def forward(self, x: np.ndarray) -> np.ndarray:
        self.x, y = x, self._y(*x.shape)
        _normalise(x, *self.state, self.norm.renormalises, self._saved, y)
        return y

    def backward(self, d_y: np.ndarray, is_first: bool = False) -> np.ndarray:
        _normalise_backward(d_y, self.x, self.state[0], self._saved, self.d_weight, self.d_bias)
        return d_y


@compiled
def _scale_and_shift(x: np.ndarray, scale: np.ndarray, shift: np.ndarray, y: np.ndarray) -> None:
    for row in range(len(x)):
        values, out, times, plus = x[row], y[row], scale[row], shift[row]
        for i in range(len(values)):
            out[i] = values[i] * times + plus


@compiled
def _normalise(
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    running_mean: np.ndarray,
    running_variance: np.ndarray,
    renormalises: bool,
    saved: np.ndarray,
    y: np.ndarray,
) -> None:
    """Also moves the running statistics, and saves each row's mean, deviation, r and d."""
    count = x.shape[1]
    for row in range(len(x)):
        values, out, total, squares = x[row], y[row], np.float32(0), np.float32(0)
        for i in range(count):
            total += values[i]
        mean = total / np.float32(count)
        for i in range(count):
            squares += (values[i] - mean) * (values[i] - mean)
        deviation, r, d = np.sqrt(squares / count + EPSILON), 1.0, 0.0
        if renormalises:
            running = np.sqrt(running_variance[row] + EPSILON)
            r = min(max(deviation / running, 1 / MOST_RATIO), MOST_RATIO)
            d = min(max((mean - running_mean[row]) / running, -MOST_SHIFT), MOST_SHIFT)
        saved[row, 0], saved[row, 1], saved[row, 2], saved[row, 3] = mean, deviation, r, d
        running_mean[row] += STATISTICS_RATE * (mean - running_mean[row])
        running_variance[row] += STATISTICS_RATE * (squares / (count - 1) - running_variance[row])
        scale = np.float32(weight[row] * r / deviation)
        shift = np.float32(bias[row] + weight[row] * d)
        for i in range(count):
            out[i] = (values[i] - mean) * scale + shift


@compiled
def _normalise_backward(
    d_y: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    saved: np.ndarray,
    d_weight: np.ndarray,
    d_bias: np.ndarray,
) -> None:
    count = np.float32(x.shape[1])
    for row in range(len(x)):
        d_row, values, total, moment = d_y[row], x[row], np.float32(0), np.float32(0)
        mean, deviation, r, d = saved[row, 0], saved[row, 1], saved[row, 2], saved[row, 3]
        for i in range(len(values)):
            total += d_row[i]
            moment += d_row[i] * (values[i] - mean)
        d_weight[row], d_bias[row] = r * moment / deviation + d * total, total
        scale, slope = weight[row] * r / deviation, moment / (count * deviation * deviation)
        offset = total / count
        for i in range(len(values)):
            d_row[i] = scale * (d_row[i] - offset - slope * (values[i] - mean))
