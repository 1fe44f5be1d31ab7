"""SAC's update, with its gradients written out."""

import math

import numpy as np

from rl_platform.algorithms.base import Arrays, Metrics
from rl_platform.algorithms.compiled.layers import array_of
from rl_platform.algorithms.compiled.networks import Inputs, Steps, twin
from rl_platform.algorithms.sac import SAC
from rl_platform.config.learning import SACSettings
from rl_platform.policies.heads import LOG_DEVIATIONS, LOG_SQRT_TAU
from rl_platform.policies.policy import Policy


class CompiledSAC(SAC):
    def __init__(self, policy: Policy, settings: SACSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        self.inputs, self.next_inputs = Inputs(policy), Inputs(policy)
        self.actor = twin(policy.network, self.actor_optimiser.gradients)
        self.twins = [twin(each, self.critic_optimiser.gradients) for each in self.critics]
        self.targets = [twin(each, {}) for each in self.target.network.children()]
        self._tuning = array_of(self.tuning[0])
        self._d_tuning = array_of(self.actor_optimiser.gradients[self.tuning[0]])

    def learn(self, arrays: Arrays) -> tuple[Metrics, np.ndarray]:
        steps, alpha = Steps(arrays), self.settings.entropy_weight * math.exp(self._tuning)
        x_tm1 = self.inputs(arrays["observation"])
        x_t = self.next_inputs(arrays["next_observation"])
        metrics, errors = self._update_critics(steps, x_tm1, x_t, alpha)
        metrics |= self._update_actor(steps, x_tm1, alpha)
        self.target.soft_update(self.settings.target_rate)
        self.count_update()
        return metrics | {"entropy_weight": alpha}, steps.largest(errors)

    def _update_critics(
        self, steps: Steps, x_tm1: np.ndarray, x_t: np.ndarray, alpha: float
    ) -> tuple[Metrics, np.ndarray]:
        a_t, log_p_t, _, _ = self._sample(x_t)
        then, as_played = np.concatenate([x_t, a_t]), np.concatenate([x_tm1, steps.action])
        q_t = np.minimum(*(target.forward(then)[0] for target in self.targets))
        td_target = steps.reward + steps.discount * (q_t - alpha * log_p_t)
        errors = np.empty((2, len(td_target)), np.float32)
        for critic, error in zip(self.twins, errors, strict=True):
            error[:] = critic.forward(as_played)[0] - td_target
            critic.backward((error * steps.share)[None])
        self.critic_optimiser.step(self.rate)
        error = (errors[0] + errors[1]) / 2
        metrics = {
            "loss": (errors**2 @ steps.share).mean(),
            "q_mean": steps.unweighted_mean(td_target + error),
            "gradient_norm": self.critic_optimiser.norm,
        }
        return metrics, error

    def _update_actor(self, steps: Steps, x: np.ndarray, alpha: float) -> Metrics:
        action, log_p, spread, is_free = self._sample(x)
        revised, share = np.concatenate([x, action]), steps.share
        first, second = (critic.forward(revised)[0] for critic in self.twins)
        d_action = np.empty_like(action)
        for critic, is_lower in zip(self.twins, (first <= second, first > second), strict=True):
            d_action[:, is_lower] = critic.slopes(np.flatnonzero(is_lower))[len(x) :]
        d_mean = share * (2 * alpha * action - d_action * (1 - action**2))
        d_log_deviation = is_free * (d_mean * spread - alpha * share)
        self.actor.backward(np.concatenate([d_mean, d_log_deviation]))
        if (entropy := self.settings.target_entropy) is not None:
            self._d_tuning[...] = (-log_p - entropy * len(action)) @ share
        self.actor_optimiser.step(self.rate)
        loss = (alpha * log_p - np.minimum(first, second)) @ share
        return {"actor_loss": loss, "entropy": -steps.unweighted_mean(log_p)}

    def _sample(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """The action, its log density, the noise in it, and where the deviation is not clamped."""
        y, size = self.actor.forward(x), self.distribution.size
        log_deviation = np.minimum(np.maximum(y[size:], LOG_DEVIATIONS[0]), LOG_DEVIATIONS[1])
        noise = self.normal(x.shape[1], size).numpy().T
        spread = np.exp(log_deviation) * noise
        u = y[:size] + spread
        log_slope = 2 * (math.log(2) - np.abs(u) - np.log1p(np.exp(-2 * np.abs(u))))
        log_p = (-0.5 * noise**2 - LOG_SQRT_TAU - log_deviation - log_slope).sum(0)
        return np.tanh(u), log_p, spread, log_deviation == y[size:]
