"""N-step returns, computed across the boundaries between fragments."""

import numpy as np

from rl_platform.core.jit import compiled
from rl_platform.experience.fragment import Fragment, Returns


class ReturnWindow:
    """Keeps the last n slots of each fragment, whose returns need the next fragment."""

    def __init__(
        self, n: int, gamma: float, reward_scale: float = 1.0, trace: float | None = None
    ) -> None:
        self.n, self.gamma, self.reward_scale = n, gamma, reward_scale
        self.trace = trace
        self.held: dict[str, np.ndarray] = {}

    def release(self, fragment: Fragment) -> Returns:
        """The returns that this fragment completes, which lag it by n slots.

        If it has the extras `q` and `value`, they are removed and give TD errors as initial
        priorities.
        """
        reward = fragment.reward * np.float32(self.reward_scale)
        new = {"reward": reward, "terminated": fragment.terminated, "valid": fragment.valid}
        new |= {
            name: fragment.extras.pop(name) for name in ("q", "value") if name in fragment.extras
        }
        if not self.held:
            self.held = {k: np.zeros((self.n, *v.shape[1:]), v.dtype) for k, v in new.items()}
        slots = {key: np.concatenate([self.held[key], array]) for key, array in new.items()}
        self.held = {key: array[-self.n :] for key, array in slots.items()}

        ahead, trace = np.zeros_like(slots["reward"]), 1.0
        if self.trace is not None:
            ahead, trace = slots["value"] - np.float32(self.trace) * slots["q"], self.trace
        reward, discount, span = n_step_returns(
            slots["reward"], slots["terminated"], slots["valid"], ahead, self.gamma, trace, self.n
        )
        if "q" not in slots:
            return Returns(reward, discount, span, error=None)
        time, env = np.ogrid[: len(span), : span.shape[1]]
        errors = reward + discount * slots["value"][time + span, env] - slots["q"][: -self.n]
        return Returns(reward, discount, span, np.abs(errors * slots["valid"][: -self.n]).max(2))


@compiled
def n_step_returns(
    r_t: np.ndarray,
    terminated_t: np.ndarray,
    valid_t: np.ndarray,
    ahead_t: np.ndarray,
    gamma: float,
    trace: float,
    n: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, discount and span of all but the last n slots.

    A return stops short where an agent leaves, so that all agents bootstrap from the same slot.
    Q(λ) (Harutyunyan et al., 2016) is G = r + γ (V' - λ Q' + λ G'), and `ahead_t` is its V - λ Q.
    With that 0 and λ 1, it is the plain n-step return.
    """
    slots, envs, agents = r_t.shape
    reward = np.zeros((slots - n, envs, agents), np.float32)
    discount = np.zeros_like(reward)
    span = np.zeros((slots - n, envs), np.int64)
    for env in range(envs):
        for t in range(slots - n):
            steps = n
            for agent in range(agents):
                if valid_t[t, env, agent]:
                    ahead = 1
                    while ahead < steps and valid_t[t + ahead, env, agent]:
                        ahead += 1
                    steps = ahead
            for agent in range(agents):
                if valid_t[t, env, agent]:
                    total, weight = 0.0, 1.0
                    for k in range(t, t + steps):
                        if k > t:
                            total, weight = total + weight * ahead_t[k, env, agent], weight * trace
                        total += weight * r_t[k, env, agent]
                        weight *= 0.0 if terminated_t[k, env, agent] else gamma
                    reward[t, env, agent], discount[t, env, agent] = total, weight
                    span[t, env] = steps
    return reward, discount, span
