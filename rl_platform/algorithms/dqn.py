"""Deep Q-learning (Mnih et al., 2015), with double Q, n-step returns and action masks."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_platform.algorithms.base import Batch, Metrics, OffPolicy
from rl_platform.algorithms.explorer import Explorer
from rl_platform.config.learning import DQNSettings, EpsilonSettings
from rl_platform.core.errors import UserError
from rl_platform.core.jit import compiled
from rl_platform.core.progress import Progress
from rl_platform.core.spaces import Spaces
from rl_platform.experience.fragment import Extras
from rl_platform.policies.heads import FORBIDDEN, QValues
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind

TINY = np.float32(1e-20)


def epsilon(settings: EpsilonSettings, progress: Progress) -> float:
    count = progress.steps if settings.per == "step" else progress.episodes
    return max(settings.start * settings.decay**count, min(settings.start, settings.end))


def q_target(r_t: Tensor, discount_t: Tensor, q_t: Tensor, q_t_selector: Tensor) -> Tensor:
    """The double Q-learning target. For plain Q-learning, pass `q_t` as the selector too."""
    return r_t + discount_t * q_t.gather(-1, q_t_selector.argmax(-1, keepdim=True)).squeeze(-1)


def set_temperature(policy: Policy, settings: DQNSettings) -> None:
    assert isinstance(policy.head, QValues)
    policy.head.temperature = settings.epsilon.temperature or math.inf


class EpsilonGreedy(Explorer):
    """ε-greedy exploration, with a different ε in each environment (Horgan et al., 2018)."""

    settings: DQNSettings

    def prepare(self, weights: np.ndarray, progress: Progress) -> None:
        super().prepare(weights, progress)
        set_temperature(self.policy, self.settings)
        schedule = self.settings.epsilon
        self.rates = epsilon(schedule, progress) ** (1 + schedule.ladder * self.ranks)
        self.gives_values = (
            self.settings.replay.kind == "prioritized" or self.settings.trace is not None
        )

    def propose(self, outputs: np.ndarray, mask: np.ndarray | None) -> tuple[np.ndarray, Extras]:
        envs, agents, choices = outputs.shape
        noise = self.sticky(self.rng.random((envs, agents, 1 + choices), np.float32))
        action, q, value = _choose(
            outputs, noise, self.rates, self.settings.epsilon.temperature or 0.0
        )
        return action, {"q": q, "value": value} if self.gives_values else {}


@compiled
def _choose(
    q_all: np.ndarray, noise: np.ndarray, rates: np.ndarray, temperature: float
) -> tuple[np.ndarray, ...]:
    """The action, its Q and the best Q.

    `noise` is uniform: one number that decides whether to explore, and then one for each action.
    """
    shape = q_all.shape[:2]
    action = np.zeros((*shape, 1), np.int64)
    q, value = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for env, agent in np.ndindex(*shape):
        own, explores = q_all[env, agent], noise[env, agent, 0] < rates[env]
        highest = best = -np.inf
        for k in range(len(own)):
            rating, uniform = own[k], noise[env, agent, 1 + k]
            if explores and rating > FORBIDDEN:
                # Adding Gumbel noise and taking the largest is a draw from the softmax.
                rating = (
                    rating - temperature * np.log(-np.log(uniform + TINY))
                    if temperature
                    else uniform
                )
            if rating > highest:
                highest, action[env, agent, 0] = rating, k
            best = max(best, own[k])
        q[env, agent], value[env, agent] = own[action[env, agent, 0]], best
    return action, q, value


class DQN(OffPolicy):
    explorer = EpsilonGreedy
    settings: DQNSettings

    def __init__(self, policy: Policy, settings: DQNSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        set_temperature(policy, settings)
        self.optimiser = self.add_optimiser(policy)
        self.target = self.add_target("target", policy.network) if settings.target_every else None
        self.loss = functional.huber_loss if settings.loss == "huber" else functional.mse_loss

    @staticmethod
    def head(settings: DQNSettings, spaces: Spaces) -> HeadKind:
        if len(spaces.choices) != 1 or spaces.box_size:
            raise UserError(
                f"dqn needs a Discrete action, and this environment's is {spaces.actions[0]}. "
                "Use a ppo preset, or for a Box a sac one."
            )
        return "dueling-q" if settings.dueling else "q"

    def update(self, batch: Batch) -> tuple[Metrics, Tensor]:
        target = self.td_target(batch)
        q = self.q_values(batch.observation, batch.mask).gather(-1, batch.action).squeeze(-1)
        loss = batch.mean(self.loss(q, target, reduction="none"))
        self.optimiser.minimise(loss, self.rate)
        self.count_update()
        metrics = {"loss": loss.detach(), "q_mean": batch.unweighted_mean(q)}
        return metrics | {"gradient_norm": self.optimiser.norm}, target - q.detach()

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        """The TD target for the Q-value of each action taken, `[batch, agent]`."""
        q_t = q_t_selector = self.q_values(batch.next_observation, batch.next_mask, target=True)
        if self.target and self.settings.double:
            q_t_selector = self.q_values(batch.next_observation, batch.next_mask)
        return q_target(batch.reward, batch.discount, q_t, q_t_selector)

    def q_values(self, observation: Tensor, mask: Tensor | None, target: bool = False) -> Tensor:
        """Q of every action, by the online network or, if there is one, the `target` network."""
        network = self.target.network if target and self.target else self.policy.network
        return self.policy.head(self._run(network, observation, mask), mask)

    def after_update(self) -> None:
        if self.target and self.updates % (self.settings.target_every or 1) == 0:
            self.target.soft_update()

    def _run(self, network: nn.Module, observation: Tensor, mask: Tensor | None) -> Tensor:
        return self.policy.networks.run(network, self.policy.features(observation), mask)
