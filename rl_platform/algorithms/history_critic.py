"""A state value from the observation and from a summary of the episode so far.

An observation seldom shows all that earlier actions have set in motion. A critic that can't see it
misjudges those actions, and the policy then learns to please the critic. Only training needs the
history, so the policy stays without memory.
"""

import math
from typing import Any

import numpy as np
from torch import Tensor, nn

from rl_platform.core.jit import compiled
from rl_platform.policies.normaliser import CLIP, Normaliser
from rl_platform.policies.policy import Policy

WIDTH = 64
TRACE_SPANS = np.array([1 / 3, 1, 16], np.float32)  # for which recent steps count, in rounds
TOTALS = 2 + len(TRACE_SPANS)  # the return, the steps, and a trace of rewards for each span
MOST_ROW_VALUES = 1024  # of a scorer's observation, beyond which only its summary is used


class HistoryCritic(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        shape, self.choices = policy.features.shape, policy.spaces.choices[0]
        self.summary_size = 2 * shape[-1] if policy.spec.network.kind == "scorer" else 0
        is_too_large = self.summary_size and math.prod(shape) > MOST_ROW_VALUES
        self.observed_size = 0 if is_too_large else math.prod(shape)
        by_choice = (1 + len(TRACE_SPANS)) * self.choices  # the mask, and the traces
        self.inputs = self.observed_size + self.summary_size + by_choice + TOTALS
        self.network = nn.Sequential(
            nn.Linear(self.inputs, WIDTH),
            nn.ReLU(inplace=True),
            nn.Linear(WIDTH, WIDTH),
            nn.ReLU(inplace=True),
            nn.Linear(WIDTH, 1),
        )
        self.totals, self.returns = Normaliser((TOTALS,)), Normaliser()

    def forward(self, inputs: Tensor) -> Tensor:
        """The standardised value. `History.inputs` makes the inputs."""
        return self.network(inputs).squeeze(-1)


class History:
    """Follows the episodes of some environments, and values their states without torch."""

    def __init__(self, critic: HistoryCritic, envs: int, round_steps: float) -> None:
        self.critic = critic
        spans = np.maximum(TRACE_SPANS * round_steps, 1 + np.arange(len(TRACE_SPANS)))
        self._decays = (1 - 1 / spans).astype(np.float32)
        self._gains = np.sqrt(2 * critic.choices / spans).astype(np.float32)  # for variance near 1
        self.traces = np.zeros((envs, len(spans), critic.choices), np.float32)  # of the actions
        self.totals = np.zeros((envs, TOTALS), np.float32)
        self._inputs = np.zeros((envs, critic.inputs), np.float32)
        self.refresh()

    def refresh(self) -> None:
        """Copy the critic's weights."""
        critic = self.critic
        self._layers = [_array(each).T.copy() for each in critic.network.parameters()]
        self._totals_scaling = _array(critic.totals.mean), _array(critic.totals.scale)
        self._scale, self._shift = float(critic.returns.scale), float(critic.returns.mean)

    def restart(self, where: np.ndarray) -> None:
        self.traces[where], self.totals[where] = 0, 0

    def add(self, action: np.ndarray, reward: np.ndarray) -> None:
        _add_step(self.traces, self.totals, action, reward, self._decays, self._gains)

    def inputs(
        self, x: np.ndarray, mask: np.ndarray, mean: np.ndarray, best: np.ndarray
    ) -> np.ndarray:
        """The critic's inputs, from the policy's inputs, their mean row and the best action."""
        sizes = self.critic.observed_size, self.critic.summary_size
        history = self.traces.reshape(len(x), -1), self.totals, *self._totals_scaling
        _write_inputs(self._inputs, x, mask, mean, best, *sizes, *history)
        return self._inputs

    def values(self, inputs: np.ndarray) -> np.ndarray:
        return _values(inputs, *self._layers) * self._scale + self._shift


def _array(tensor: Tensor) -> Any:
    return tensor.detach().cpu().numpy()


@compiled
def _add_step(
    traces: np.ndarray,
    totals: np.ndarray,
    action: np.ndarray,
    reward: np.ndarray,
    decays: np.ndarray,
    gains: np.ndarray,
) -> None:
    envs, spans, choices = traces.shape
    for env in range(envs):
        totals[env, 0] += reward[env]
        totals[env, 1] += 1
        for span in range(spans):
            centre = gains[span] / np.float32(choices)
            for choice in range(choices):
                traces[env, span, choice] = traces[env, span, choice] * decays[span] - centre
            traces[env, span, action[env]] += gains[span]
            totals[env, 2 + span] = totals[env, 2 + span] * decays[span] + reward[env]


@compiled
def _write_inputs(
    inputs: np.ndarray,
    x: np.ndarray,
    mask: np.ndarray,
    mean: np.ndarray,
    best: np.ndarray,
    observed_size: int,
    summary_size: int,
    traces: np.ndarray,
    totals: np.ndarray,
    totals_mean: np.ndarray,
    totals_scale: np.ndarray,
) -> None:
    envs, _, features = x.shape
    for env in range(envs):
        for row in range(observed_size // features):
            weight = np.float32(0.5 if not summary_size or mask[env, row] else 0)
            part = inputs[env, row * features :]
            for i in range(features):
                part[i] = weight * x[env, row, i]
        part = inputs[env, observed_size:]
        for i in range(summary_size // 2):
            part[2 * i], part[2 * i + 1] = mean[env, i], x[env, best[env], i]
        part = part[summary_size:]
        for i in range(mask.shape[1]):
            part[i] = not mask[env, i]
        part = part[mask.shape[1] :]
        for i in range(traces.shape[1]):
            part[i] = traces[env, i]
        part = part[traces.shape[1] :]
        for i in range(len(part)):
            part[i] = min(max((totals[env, i] - totals_mean[i]) / totals_scale[i], -CLIP), CLIP)


@compiled
def _values(
    inputs: np.ndarray,
    first: np.ndarray,
    first_bias: np.ndarray,
    second: np.ndarray,
    second_bias: np.ndarray,
    last: np.ndarray,
    last_bias: np.ndarray,
) -> np.ndarray:
    units = inputs
    for weight, bias in ((first, first_bias), (second, second_bias)):
        units = np.dot(units, weight)
        for env in range(len(units)):
            for i in range(len(bias)):
                units[env, i] = max(units[env, i] + bias[i], np.float32(0))
    return np.dot(units, last.ravel()) + last_bias[0]
