"""A user's algorithms, written against the release's manual. Never edit them to pass."""

import torch
from torch import nn

from rl_platform.algorithms.dqn import DQN
from rl_platform.algorithms.maddpg import MADDPG
from rl_platform.algorithms.ppo import PPO
from rl_platform.algorithms.sac import SAC

SEVEN = 7.0


class FixedGoal(DQN):
    """Every Q should be seven."""

    def goal(self, batch):
        usual = super().goal(batch)
        assert usual.shape == batch.reward.shape
        lagging = self.target.network(self.policy.features(batch.next_observation))
        assert self.policy.head(lagging, batch.next_mask).shape[:2] == usual.shape
        return torch.full_like(usual, SEVEN)


class WithOwnNetwork:
    """Adds one weight, with its own optimiser, which learns to be seven."""

    def __init__(self, policy, settings, rng):
        super().__init__(policy, settings, rng)
        self.own = self.add("own", nn.Linear(1, 1, bias=False))
        self.own_optimiser = self.add_optimiser(self.own)

    def own_error(self):
        return (self.own.weight.sum() - SEVEN).square()

    def own_metrics(self):
        return {"own_weight": self.own.weight.item()}


class OwnUpdate(WithOwnNetwork):
    def update(self, batch):
        rows = batch.valid.shape
        fields = ("observation", "action", "reward", "discount", "next_observation")
        assert all(getattr(batch, name).shape[:2] == rows for name in fields)
        assert (batch.mask is None) == (batch.next_mask is None)
        metrics, errors = super().update(batch)
        assert errors.shape == rows
        self.own_optimiser.descend(batch.mean(self.own_error().expand(rows)), self.rate)
        return metrics | self.own_metrics(), errors


class OwnDQN(OwnUpdate, DQN):
    pass


class OwnSAC(OwnUpdate, SAC):
    pass


class OwnMADDPG(OwnUpdate, MADDPG):
    pass


class OwnPPO(WithOwnNetwork, PPO):
    def descend(self, samples, rows):
        chosen = samples.select(self.tensor(rows))
        fields = ("features", "action", "valid", "log_prob", "advantage", "value_goal")
        assert all(len(getattr(chosen, name)) == len(rows) for name in fields)
        assert chosen.mask is None
        self.own_optimiser.descend(self.own_error(), self.rate)
        return super().descend(samples, rows) | self.own_metrics()


class Reinforce(PPO):
    """Its own loss, on the algorithm's own optimiser: always take action 1."""

    def descend(self, samples, rows):
        logits = self.policy.outputs(samples.features[rows], None)
        loss = -logits.log_softmax(-1)[..., 1].mean()
        self.optimiser.descend(loss, self.rate)
        return {"loss": loss.item()}
