"""SAC's update, with hand-written gradients."""

import math
from typing import Any

import numpy as np

from rl_platform.algorithms.base import Arrays, Metrics
from rl_platform.algorithms.compiled.layers import array_of
from rl_platform.algorithms.compiled.networks import FlatBatch, Inputs, compile_network
from rl_platform.algorithms.compiled.vectors import TILE_COLUMNS
from rl_platform.algorithms.sac import SAC, SoftActorCritic
from rl_platform.config.learning import SACSettings
from rl_platform.policies.heads import LOG_DEVIATIONS, LOG_SQRT_TAU
from rl_platform.policies.policy import Policy


class CompiledSoftActorCritic(SoftActorCritic):
    """The actor's step, which SAC and CrossQ share."""

    compiled_critics: list[Any]  # those that value the actor's actions

    def __init__(self, policy: Policy, settings: Any, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        self.inputs, self.next_inputs = Inputs(policy), Inputs(policy)
        self.actor = compile_network(policy.network, self.actor_optimiser.gradients)
        self._tuning = array_of(self.tuning[0])
        self._d_tuning = array_of(self.actor_optimiser.gradients[self.tuning[0]])

    def _alpha(self) -> float:
        return self.settings.entropy_weight * math.exp(self._tuning)

    def _update_actor(self, steps: FlatBatch, x: np.ndarray, alpha: float) -> Metrics:
        action, log_p, scaled_noise, is_unclamped = self._sample(x)
        proposed, share = np.concatenate([x, action]), steps.share
        first, second = (critic.forward(proposed)[0] for critic in self.compiled_critics)
        d_action = np.empty_like(action)
        for critic, is_lower in zip(
            self.compiled_critics, (first <= second, first > second), strict=True
        ):
            samples = np.flatnonzero(is_lower)
            # Repeating a few fills whole tiles, which the fastest product needs.
            samples = np.concatenate([samples, samples[: -len(samples) % TILE_COLUMNS]])
            d_action[:, samples] = critic.input_gradient(samples)[len(x) :]
        d_mean = share * (2 * alpha * action - d_action * (1 - action**2))
        d_log_deviation = is_unclamped * (d_mean * scaled_noise - alpha * share)
        self.actor.backward(np.concatenate([d_mean, d_log_deviation]))
        if (entropy := self.settings.target_entropy) is not None:
            self._d_tuning[...] = (-log_p - entropy * len(action)) @ share
        self.actor_optimiser.step(self.rate)
        loss = (alpha * log_p - np.minimum(first, second)) @ share
        return {
            "actor_loss": loss,
            "entropy": -steps.unweighted_mean(log_p),
            "entropy_weight": alpha,
        }

    def _sample(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """The action, its log density, its scaled noise, and where the deviation is unclamped."""
        y, size = self.actor.forward(x), self.distribution.size
        log_deviation = np.minimum(np.maximum(y[size:], LOG_DEVIATIONS[0]), LOG_DEVIATIONS[1])
        noise = self.normal(x.shape[1], size).numpy().T
        scaled_noise = np.exp(log_deviation) * noise
        u = y[:size] + scaled_noise
        log_jacobian = 2 * (math.log(2) - np.abs(u) - np.log1p(np.exp(-2 * np.abs(u))))
        log_p = (-0.5 * noise**2 - LOG_SQRT_TAU - log_deviation - log_jacobian).sum(0)
        return np.tanh(u), log_p, scaled_noise, log_deviation == y[size:]


class CompiledSAC(CompiledSoftActorCritic, SAC):
    def __init__(self, policy: Policy, settings: SACSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        self.compiled_critics = [
            compile_network(each, self.critic_optimiser.gradients) for each in self.critics
        ]
        self.compiled_targets = [
            compile_network(each, {}) for each in self.target.network.children()
        ]

    def learn(self, arrays: Arrays) -> tuple[Metrics, np.ndarray]:
        steps, alpha = FlatBatch(arrays), self._alpha()
        x_tm1 = self.inputs(arrays["observation"])
        x_t = self.next_inputs(arrays["next_observation"])
        metrics, errors = self._update_critics(steps, x_tm1, x_t, alpha)
        metrics |= self._update_actor(steps, x_tm1, alpha)
        self.target.soft_update(self.settings.target_rate)
        self.count_update()
        return metrics, steps.largest_per_step(errors)

    def _update_critics(
        self, steps: FlatBatch, x_tm1: np.ndarray, x_t: np.ndarray, alpha: float
    ) -> tuple[Metrics, np.ndarray]:
        a_t, log_p_t, _, _ = self._sample(x_t)
        inputs_t, replayed = np.concatenate([x_t, a_t]), np.concatenate([x_tm1, steps.action])
        q_t = np.minimum(*(target.forward(inputs_t)[0] for target in self.compiled_targets))
        td_target = steps.reward + steps.discount * (q_t - alpha * log_p_t)
        errors = np.empty((2, len(td_target)), np.float32)
        for critic, error in zip(self.compiled_critics, errors, strict=True):
            error[:] = critic.forward(replayed)[0] - td_target
            critic.backward((error * steps.share)[None])
        self.critic_optimiser.step(self.rate)
        error = (errors[0] + errors[1]) / 2
        metrics = {
            "loss": (errors**2 @ steps.share).mean(),
            "q_mean": steps.unweighted_mean(td_target + error),
            "gradient_norm": self.critic_optimiser.norm,
        }
        return metrics, error
