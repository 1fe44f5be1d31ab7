"""PPO's minibatch update, with a hand-written gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_platform.algorithms.base import Metrics
from rl_platform.algorithms.compiled.critic import CompiledCentralCritic
from rl_platform.algorithms.compiled.inference import head_outputs
from rl_platform.algorithms.compiled.layers import Branch, array_of
from rl_platform.algorithms.compiled.networks import (
    Inputs,
    compile_encoder,
    compile_network,
    forward,
)
from rl_platform.algorithms.ppo import METRICS, PPO, Samples
from rl_platform.config.learning import PPOSettings
from rl_platform.core.jit import compiled
from rl_platform.policies.heads import LOG_SQRT_TAU
from rl_platform.policies.networks import Network
from rl_platform.policies.policy import Policy

ROWS_AT_ONCE = 512  # more would push a layer's values out of the cache


class CompiledPPO(PPO):
    def __init__(self, policy: Policy, settings: PPOSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        gradients, spec = self.optimiser.gradients, policy.spec
        self.inputs = self.critic_inputs = Inputs(policy, normalise=False)
        self.encoder = None
        self.actor: Any
        self.compiled_critic: Any
        if isinstance(network := policy.network, Network):
            self.encoder = compile_encoder(network, gradients)
            self.actor = Branch([network.output], gradients)
            self.compiled_critic = Branch(self.critic, gradients)
        elif settings.central_critic:
            self.actor = compile_network(network, gradients)
            self.compiled_critic = CompiledCentralCritic(self.critic, spec.controllers, gradients)
            self.critic_inputs = Inputs(policy, normalise=False, flat=True)
        else:
            self.actor = compile_network(network, gradients)
            self.compiled_critic = compile_network(self.critic, gradients)
        choices = policy.spaces.choices * spec.agents_per_controller
        self.edges = np.cumsum((0, *choices))  # where each discrete part's logits start and end
        self.log_deviation = self.d_log_deviation = np.zeros((0, 1), np.float32)
        for parameter in policy.head.parameters():
            self.log_deviation = array_of(parameter).T
            self.d_log_deviation = array_of(gradients[parameter]).T

    def values(self, features: Tensor, mask: Tensor | None) -> Tensor:
        values = []
        for start in range(0, len(features), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            x = self._encoded(self.critic_inputs(features[rows].numpy()))
            allowed = None if mask is None else mask[rows].numpy()
            values.append(forward(self.compiled_critic, x, allowed)[0].copy())
        return torch.from_numpy(np.concatenate(values)).view(len(features), -1)

    def update_minibatch(self, samples: Samples, rows: np.ndarray) -> Metrics:
        arrays: list[Any] = [
            None if part is None else part.numpy().take(rows, 0) for part in samples
        ]
        features, mask, action, valid, log_prob, advantage, value_target = arrays
        share = valid.ravel() / np.float32(np.count_nonzero(valid) or 1)
        action, x = action.reshape(len(share), -1), self._encoded(self.inputs(features))
        policy_loss, bonus, entropy, *kl_and_clipped = self._actor_gradient(
            x, mask, action, log_prob.ravel(), advantage.ravel(), share
        )
        x = x if self.critic_inputs is self.inputs else self.critic_inputs(features)
        value_error = forward(self.compiled_critic, x, mask) - value_target.ravel()
        value_loss = 0.5 * float(np.square(value_error[0]) @ share)
        self.compiled_critic.backward(value_error * share)
        if self.encoder:
            self.encoder.backward(
                np.add(self.actor.d_x, self.compiled_critic.d_x, out=self.actor.d_x)
            )
        self.optimiser.step(self.rate)
        self.count_update()
        loss = policy_loss + value_loss - bonus
        values = loss, policy_loss, value_loss, entropy, *kl_and_clipped, self.optimiser.norm
        return dict(zip(METRICS, values, strict=True))

    def _encoded(self, x: np.ndarray) -> np.ndarray:
        return self.encoder.forward(x) if self.encoder else x

    def _actor_gradient(
        self,
        x: np.ndarray,
        mask: np.ndarray | None,
        action: np.ndarray,
        old_log_prob: np.ndarray,
        advantage: np.ndarray,
        share: np.ndarray,
    ) -> tuple[float, ...]:
        """Returns the policy loss, entropy bonus, entropy, approximate KL and share clipped."""
        d_y, edges, weight = forward(self.actor, x, mask), self.edges, self.settings.entropy_weight
        logits, means = head_outputs(self.policy.head, d_y, mask)[0], d_y[edges[-1] :]
        if len(means):
            inverse_deviation = np.exp(-self.log_deviation)
            noise = (action[:, len(edges) - 1 :].T - means) * inverse_deviation
            constant = float((self.log_deviation + LOG_SQRT_TAU).sum())
            old_log_prob = old_log_prob + 0.5 * (noise**2).sum(0) + constant
        choices = action[:, : len(edges) - 1].astype(np.int64)
        d_log_prob, loss, entropy, kl, clipped = _policy_gradient(
            d_y, logits, edges, choices, old_log_prob, advantage, share, self.settings.clip, weight
        )
        bonus = weight * entropy
        if len(means):
            weight *= self.settings.continuous_entropy
            means[:] = -d_log_prob * noise * inverse_deviation
            self.d_log_deviation[:, 0] = (1 - noise**2) @ d_log_prob - weight
            gaussian_entropy = constant + len(means) / 2
            entropy, bonus = entropy + gaussian_entropy, bonus + weight * gaussian_entropy
        self.actor.backward(d_y)
        return loss, bonus, entropy, kl, clipped


@compiled
def _policy_gradient(
    d_y: np.ndarray,
    logits: np.ndarray,
    edges: np.ndarray,
    action: np.ndarray,
    old_log_prob: np.ndarray,
    advantage: np.ndarray,
    share: np.ndarray,
    clip: float,
    entropy_weight: float,
) -> tuple[np.ndarray, float, float, float, float]:
    """Writes the logits' gradient into `d_y`.

    Returns the surrogate objective's gradient with respect to each log-probability, and then the
    means of the metrics.
    """
    parts, d_log_prob = len(edges) - 1, np.empty_like(share)
    loss = entropy = kl = clipped = 0.0
    p, entropies = np.empty(logits.shape[1], np.float32), np.empty(parts, np.float32)
    for i, log_p in enumerate(logits):
        log_ratio = -old_log_prob[i]
        for part in range(parts):
            entropies[part] = _softmax(log_p, p, edges[part], edges[part + 1])
            log_ratio += log_p[edges[part] + action[i, part]]
        ratio = np.exp(log_ratio) if share[i] else np.float32(1)
        is_clipped = ratio > 1 + clip if advantage[i] > 0 else ratio < 1 - clip
        d_log_prob[i] = 0.0 if is_clipped else share[i] * ratio * advantage[i]
        clipped_objective = min(max(ratio, 1 - clip), 1 + clip) * advantage[i]
        loss -= share[i] * clipped_objective if is_clipped else d_log_prob[i]
        kl += share[i] * (ratio - 1 - log_ratio)
        clipped += share[i] * (abs(ratio - 1) > clip)
        for part in range(parts):
            entropy += share[i] * entropies[part]
            for k in range(edges[part], edges[part + 1]):
                taken = k == edges[part] + action[i, part]
                d_entropy = -p[k] * (log_p[k] + entropies[part])
                d_y[k, i] = -d_log_prob[i] * (taken - p[k]) - share[i] * entropy_weight * d_entropy
    return d_log_prob, loss, entropy, kl, clipped


@compiled
def _softmax(logits: np.ndarray, p: np.ndarray, start: int, stop: int) -> np.floating:
    """Turns a slice of logits into log probabilities, fills `p`, and returns the entropy."""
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
