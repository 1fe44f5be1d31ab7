"""Subclasses of our algorithms, as users write them."""

import torch

from rl_platform.algorithms.compiled.dqn import CompiledDQN
from rl_platform.algorithms.crossq import CrossQ
from rl_platform.algorithms.dqn import DQN
from rl_platform.algorithms.maddpg import MADDPG
from rl_platform.algorithms.ppo import PPO
from rl_platform.algorithms.sac import SAC

TARGET = 3.0


class FixedTarget:
    calls = 0

    def td_target(self, batch):
        return torch.full_like(super().td_target(batch), TARGET)

    def update(self, batch):
        self.calls += 1
        metrics, errors = super().update(batch)
        return metrics | {"own_calls": self.calls}, errors


class FixedDQN(FixedTarget, DQN):
    pass


class FixedSAC(FixedTarget, SAC):
    pass


class CrossQWithTarget(CrossQ):
    def td_target(self, batch):
        return batch.reward


class FixedMADDPG(FixedTarget, MADDPG):
    pass


class OfCompiled(FixedTarget, CompiledDQN):
    pass


class AlwaysRight(PPO):
    calls = 0

    def update_minibatch(self, samples, rows):
        self.calls += 1
        loss = -self.policy.outputs(samples.features[rows]).log_softmax(-1)[..., 1].mean()
        self.optimiser.minimise(loss, self.rate)
        return {"loss": loss.item()}


class Uncounted(DQN):
    def update(self, batch):
        q = self.q_values(batch.observation, batch.mask).gather(-1, batch.action).squeeze(-1)
        errors = self.td_target(batch) - q
        self.optimiser.minimise(batch.mean(errors.square()), self.rate)
        return {}, errors.detach()


class OldDQN(DQN):
    def goal(self, batch):
        return batch.reward


class OldPPO(PPO):
    def descend(self, samples, rows):
        return {}


class PPOWithTarget(PPO):
    def td_target(self, batch):
        return batch.reward


class OwnValues(PPO):
    def values(self, features, mask):
        return 2 * super().values(features, mask)


class CallsNetwork(DQN):
    def td_target(self, batch):
        return self.target.network(self.policy.features(batch.next_observation)).amax(-1)


class ChangesObservation(DQN):
    def update(self, batch):
        return super().update(batch._replace(observation=batch.observation + 0.1))
