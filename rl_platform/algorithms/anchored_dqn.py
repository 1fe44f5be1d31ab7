"""Anchored Q-learning: a dueling Q whose advantage is the change in the policy's log-probability.

    Q(s, a) = V(s) + τ (Δ_a - Σ π Δ) + β (log π_a - Σ π log π),  where Δ = (f - f₀) / T

f is the policy's score, f₀ the score when the step was taken, and π the softmax of f₀ / T that
drew the action. This is the form of Munchausen DQN (Vieillard, Pietquin and Geist, 2020). Q is
regressed on λ-returns, and where those say nothing the scores stay as they are. So it can improve a
rule whose scores only rank the actions, which plain Q-learning would first have to unlearn.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.algorithms.base import Algorithm, Metrics
from rl_platform.algorithms.dqn import DQN
from rl_platform.algorithms.history_critic import HistoryCritic
from rl_platform.algorithms.soap import Soap
from rl_platform.config.learning import AnchorSettings, DQNSettings
from rl_platform.core.errors import UserError
from rl_platform.core.spaces import Spaces
from rl_platform.policies.heads import FORBIDDEN
from rl_platform.policies.policy import Policy
from rl_platform.policies.skip_scorer import ContextScorer
from rl_platform.policies.spec import HeadKind

FIRST_DOUBLING = 256  # of the batch, in updates
# A critic that sees only a summary of the rows is biased, so returns look this much further. They
# are then noisier, so the entropy bonus falls in proportion, and the learning rate by its root.
STRETCH_FOR_A_SUMMARY = 4


class Choices(NamedTuple):
    """Replayed steps, each with the few best actions that it chose among."""

    inputs: Tensor  # of the network; for a context scorer, just the candidates' rows
    context: Tensor  # the mean of all rows for a context scorer, and otherwise the action mask
    candidates: Tensor  # [batch, candidate], the actions
    anchors: Tensor  # their scores then, f₀; FORBIDDEN where fewer were allowed
    choice: Tensor  # [batch], the candidate that was taken
    advantage: Tensor  # the λ-return less V, standardised
    weight: Tensor  # the importance weight


def anchored_advantage(
    logits: Tensor, anchors: Tensor, choice: Tensor, strength: float, entropy_weight: float
) -> Tensor:
    """Q less V of the action taken. `logits` and `anchors` are f / T and f₀ / T."""
    behaviour = anchors.softmax(-1)
    terms = strength * (logits - anchors) + entropy_weight * anchors
    terms = torch.where(behaviour > 0, terms, 0.0)
    return terms.gather(-1, choice[:, None])[:, 0] - (behaviour * terms).sum(-1)


class AnchoredDQN(Algorithm):
    kind = "off-policy"
    settings: DQNSettings

    def __init__(self, policy: Policy, settings: DQNSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        assert settings.anchor
        self.anchor: AnchorSettings = settings.anchor
        self.critic: HistoryCritic = self.add("critic", HistoryCritic(policy))
        self.stretch = 1 if self.critic.observed_size else STRETCH_FOR_A_SUMMARY
        self.horizon = self.stretch * self.anchor.horizon  # in rounds
        self.anneal(0)
        self.optimiser, self.critic_optimiser = self._add_soap(policy), self._add_soap(self.critic)

    @staticmethod
    def head(settings: Any, spaces: Spaces) -> HeadKind:
        DQN.head(settings, spaces)
        if spaces.agents > 1:
            raise UserError(
                f"algorithm.anchor: it trains one agent, and this environment has {spaces.agents}. "
                "Set it to null."
            )
        return "q"

    @property
    def batch(self) -> int:
        """The batch size now. It grows, as large batches are cheaper and less noisy later on."""
        doublings = (self.updates // FIRST_DOUBLING).bit_length()
        return self.settings.batch * min(2**doublings, self.anchor.batch_growth)

    def anneal(self, budget_spent: float) -> None:
        super().anneal(budget_spent)
        self.rate /= self.stretch**0.5
        self.entropy_weight = self.anchor.entropy_weight * (1 - budget_spent) / self.stretch

    def update(self, batch: Choices) -> Metrics:
        anchor = self.anchor
        logits = self.scores(batch) / anchor.temperature
        anchors = (batch.anchors / anchor.temperature).clamp(min=FORBIDDEN)
        q = anchored_advantage(logits, anchors, batch.choice, anchor.strength, self.entropy_weight)
        loss = (batch.weight * (batch.advantage - q).square()).mean()
        self.optimiser.minimise(loss, self.rate)
        self.count_update()
        return {"loss": loss.detach(), "gradient_norm": self.optimiser.norm}

    def update_critic(self, inputs: Tensor, returns: Tensor) -> Metrics:
        loss = (self.critic(inputs) - self.critic.returns.standardise(returns)).square().mean()
        self.critic_optimiser.minimise(loss, self.rate)
        return {"value_loss": loss.detach()}

    def scores(self, batch: Choices) -> Tensor:
        """The candidates' scores now, f."""
        network = self.policy.network
        if isinstance(network, ContextScorer):
            return network.rate(batch.inputs, batch.candidates, batch.context)
        scores = self.policy.outputs(batch.inputs[:, None], batch.context[:, None])[:, 0]
        return scores.gather(-1, batch.candidates)

    def _add_soap(self, network: nn.Module) -> Soap:
        optimiser = Soap(network.parameters(), self.settings.max_gradient_norm, self.group)
        self.optimisers.append(optimiser)
        return optimiser
