"""DQN's update, with a hand-written gradient."""

import numpy as np

from rl_platform.algorithms.base import Arrays, Metrics
from rl_platform.algorithms.compiled.inference import head_outputs
from rl_platform.algorithms.compiled.networks import Inputs, compile_network, forward
from rl_platform.algorithms.dqn import DQN
from rl_platform.config.learning import DQNSettings
from rl_platform.core.jit import compiled
from rl_platform.policies.policy import Policy


class CompiledDQN(DQN):
    def __init__(self, policy: Policy, settings: DQNSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        self.inputs = Inputs(policy)
        self.compiled_online = compile_network(policy.network, self.optimiser.gradients)
        self.compiled_target = (
            compile_network(self.target.network, {}) if self.target else self.compiled_online
        )

    def learn(self, arrays: Arrays) -> tuple[Metrics, np.ndarray]:
        head, next_mask = self.policy.head, arrays.get("next_mask")
        x_t = self.inputs(arrays["next_observation"])
        y_t = forward(self.compiled_target, x_t, next_mask)
        q_t = selector = head_outputs(head, y_t, next_mask)[0]
        if self.target and self.settings.double:
            # A dueling head's state value doesn't affect the argmax.
            scores = forward(self.compiled_online, x_t, next_mask)[: head.scores]
            selector = head_outputs(head, scores, next_mask)[0]
        target = _q_target(arrays["reward"].ravel(), arrays["discount"].ravel(), q_t, selector)

        y = forward(self.compiled_online, self.inputs(arrays["observation"]), arrays.get("mask"))
        q, probabilities = head_outputs(head, y, arrays.get("mask"))
        action, valid, huber = (
            arrays["action"].ravel(),
            arrays["valid"],
            self.settings.loss == "huber",
        )
        loss, q_mean, errors = _loss_gradient(
            y, q, probabilities, action, target, valid, arrays["weight"], huber
        )
        self.compiled_online.backward(y)
        self.optimiser.step(self.rate)
        self.count_update()
        return {"loss": loss, "q_mean": q_mean, "gradient_norm": self.optimiser.norm}, errors


@compiled
def _q_target(
    r_t: np.ndarray, discount_t: np.ndarray, q_t: np.ndarray, q_t_selector: np.ndarray
) -> np.ndarray:
    target = np.empty_like(r_t)
    for i in range(len(target)):
        best = 0
        for k in range(1, q_t.shape[1]):
            best = k if q_t_selector[i, k] > q_t_selector[i, best] else best
        target[i] = r_t[i] + discount_t[i] * q_t[i, best]
    return target


@compiled
def _loss_gradient(
    d_y: np.ndarray,
    q: np.ndarray,
    probabilities: np.ndarray,
    action: np.ndarray,
    target: np.ndarray,
    valid: np.ndarray,
    weight: np.ndarray,
    huber: bool,
) -> tuple[float, float, np.ndarray]:
    """Writes the loss's gradient into `d_y`. Returns the loss, mean Q and each step's TD error."""
    choices, acted = q.shape[1], valid.sum()
    loss, q_mean, errors = 0.0, 0.0, np.zeros(len(valid), np.float32)
    d_y[:] = 0
    for step, agent in np.ndindex(*valid.shape):
        if not valid[step, agent]:
            continue
        i, share = step * valid.shape[1] + agent, weight[step] / acted
        error = q[i, action[i]] - target[i]
        d_q = min(max(error, -1.0), 1.0) if huber else 2 * error
        loss += share * (d_q * (error - d_q / 2) if huber else error * error)
        q_mean += q[i, action[i]] / acted
        errors[step] = max(errors[step], abs(error))
        d_y[action[i], i] = share * d_q
        if len(d_y) > choices:  # dueling: Q = value + advantage - mean advantage
            d_y[choices, i] = share * d_q
            for k in range(choices):
                d_y[k, i] -= share * d_q * probabilities[i, k]
    return loss, q_mean, errors
