"""PPO's gradient step for discrete actions, with its gradient written out."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_platform.algorithms.base import Metrics
from rl_platform.algorithms.compiled.adam import CompiledAdam
from rl_platform.algorithms.compiled.inference import head_outputs
from rl_platform.algorithms.compiled.networks import Inputs, twin
from rl_platform.algorithms.ppo import PPO, Samples
from rl_platform.config.learning import PPOSettings
from rl_platform.core.jit import compiled
from rl_platform.policies.policy import Policy

ROWS_AT_ONCE = 512  # more would push a layer's values out of the cache


class CompiledPPO(PPO):
    def __init__(self, policy: Policy, settings: PPOSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        self.adam, self.inputs = CompiledAdam(self.optimiser), Inputs(policy, normalise=False)
        self.actor = twin(policy, policy.network, self.adam.gradients)
        self.valuer = twin(policy, self.critic, self.adam.gradients)
        self.edges = np.cumsum((0, *policy.spaces.choices))  # of each part of the action

    def values(self, features: Tensor) -> Tensor:
        parts = features.split(ROWS_AT_ONCE)
        values = [self.valuer.forward(self.inputs(part.numpy()))[0].copy() for part in parts]
        return torch.from_numpy(np.concatenate(values)).view(len(features), -1)

    def outputs(self, features: Tensor, mask: Tensor | None) -> Tensor:
        parts = features.split(ROWS_AT_ONCE)
        logits = [self.actor.forward(self.inputs(part.numpy())).T.copy() for part in parts]
        outputs = torch.from_numpy(np.concatenate(logits)).view(*features.shape[:2], -1)
        return self.policy.head(outputs, mask)

    def descend(self, samples: Samples, rows: np.ndarray) -> Metrics:
        arrays: list[Any] = [
            None if part is None else part.numpy().take(rows, 0) for part in samples
        ]
        features, mask, action, valid, log_prob, advantage, value_goal = arrays
        share = valid.ravel() / np.float32(np.count_nonzero(valid))
        x = self.inputs(features)

        d_y = self.actor.forward(x)
        gain, entropy = _policy_slopes(
            d_y,
            head_outputs(self.policy.head, d_y, mask)[0],
            self.edges,
            action.reshape(len(share), -1),
            log_prob.ravel(),
            advantage.ravel(),
            share,
            self.settings.clip,
            self.settings.entropy_weight,
        )
        self.actor.backward(d_y)
        value_error = self.valuer.forward(x) - value_goal.ravel()
        value_loss = 0.5 * float(np.square(value_error[0]) @ share)
        self.valuer.backward(value_error * share)
        self.adam.descend(self.rate)
        self.updates += 1
        return {"loss": value_loss - gain, "entropy": entropy}


@compiled
def _policy_slopes(
    d_y: np.ndarray,
    logits: np.ndarray,
    edges: np.ndarray,
    action: np.ndarray,
    old_log_prob: np.ndarray,
    advantage: np.ndarray,
    share: np.ndarray,
    clip: float,
    entropy_weight: float,
) -> tuple[float, float]:
    """Writes the gradient of minus the gain into `d_y`. Returns the mean gain and entropy."""
    parts, gain, entropy = len(edges) - 1, 0.0, 0.0
    p, entropies = np.empty(logits.shape[1], np.float32), np.empty(parts, np.float32)
    for i, log_p in enumerate(logits):
        log_prob = np.float32(0)
        for part in range(parts):
            entropies[part] = _softmax(log_p, p, edges[part], edges[part + 1])
            log_prob += log_p[edges[part] + action[i, part]]
        ratio = np.exp(log_prob - old_log_prob[i]) if share[i] else np.float32(1)
        is_clipped = ratio > 1 + clip if advantage[i] > 0 else ratio < 1 - clip
        pull = 0.0 if is_clipped else ratio * advantage[i]
        held = min(max(ratio, 1 - clip), 1 + clip) * advantage[i]
        gain += share[i] * (held if is_clipped else pull)
        for part in range(parts):
            entropy += share[i] * entropies[part]
            for k in range(edges[part], edges[part + 1]):
                taken = k == edges[part] + action[i, part]
                spread = -p[k] * (log_p[k] + entropies[part])
                d_y[k, i] = -share[i] * (pull * (taken - p[k]) + entropy_weight * spread)
    return gain + entropy_weight * entropy, entropy


@compiled
def _softmax(logits: np.ndarray, p: np.ndarray, start: int, stop: int) -> np.floating:
    """Turns a stretch of logits into log probabilities, fills `p`, and returns the entropy."""
    top, total, entropy = logits[start], np.float32(0), np.float32(0)
    for k in range(start, stop):
        top = max(top, logits[k])
    for k in range(start, stop):
        p[k] = np.exp(logits[k] - top)
        total += p[k]
    log_total = top + np.log(total)
    for k in range(start, stop):
        logits[k], p[k] = logits[k] - log_total, p[k] / total
        entropy -= p[k] * logits[k]
    return entropy
