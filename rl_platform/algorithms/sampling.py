"""Samples actions from a stochastic policy, with the log-probability of each."""

import numpy as np

from rl_platform.algorithms.explorer import Explorer
from rl_platform.core.jit import compiled
from rl_platform.core.progress import Progress
from rl_platform.experience.fragment import Extras
from rl_platform.policies.heads import LOG_SQRT_TAU, Categorical, Gaussian


class Sampler(Explorer):
    """For a categorical, Gaussian or mixed head. Stores `log_prob` in the extras."""

    def prepare(self, weights: np.ndarray, progress: Progress) -> None:
        super().prepare(weights, progress)
        self._edges, self._log_deviation = np.zeros(1, np.int64), None
        for head in self.policy.head.modules():
            if isinstance(head, Categorical):
                self._edges = np.cumsum([0, *head.choices])
            elif isinstance(head, Gaussian):
                self._log_deviation = head.log_deviation.detach().cpu().numpy()

    def propose(self, outputs: np.ndarray, mask: np.ndarray | None) -> tuple[np.ndarray, Extras]:
        uniform = self.rng.random((*outputs.shape[:2], len(self._edges) - 1))
        choices, log_prob = _draw_choices(outputs, self._edges, uniform)
        if self._log_deviation is None:
            return choices, {"log_prob": log_prob}
        means = outputs[..., self._edges[-1] :]
        noise = self.rng.standard_normal(means.shape, np.float32)
        log_prob -= (0.5 * noise**2 + self._log_deviation + LOG_SQRT_TAU).sum(-1)
        values = means + np.exp(self._log_deviation) * noise
        return np.concatenate([choices, values], -1, dtype=np.float32), {"log_prob": log_prob}


@compiled
def _draw_choices(
    logits: np.ndarray, edges: np.ndarray, uniform: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    choices, log_prob = np.zeros(uniform.shape, np.int64), np.zeros(uniform.shape[:2], np.float32)
    for env, agent, part in np.ndindex(uniform.shape):
        own = logits[env, agent, edges[part] : edges[part + 1]]
        top, total = own[0], 0.0
        for k in range(len(own)):
            top = max(top, own[k])
        for k in range(len(own)):
            total += np.exp(own[k] - top)
        chosen, left = 0, uniform[env, agent, part] * total
        for k in range(len(own)):
            weight = np.exp(own[k] - top)
            if weight > 0 and left >= 0:  # so that rounding never picks a masked action
                chosen, left = k, left - weight
        choices[env, agent, part] = chosen
        log_prob[env, agent] += own[chosen] - top - np.log(total)
    return choices, log_prob
