"""An algorithm of your own: Munchausen DQN (Vieillard et al., 2020), which changes the target."""

import torch

from rl_platform.algorithms.dqn import DQN

TEMPERATURE, SHARE = 0.03, 0.9


class Munchausen(DQN):
    @torch.no_grad()
    def td_target(self, batch):
        def q(observation, mask):
            return self.policy.head(self.target.network(self.policy.features(observation)), mask)

        log_probabilities = (q(batch.observation, batch.mask) / TEMPERATURE).log_softmax(-1)
        bonus = (TEMPERATURE * log_probabilities.gather(-1, batch.action).squeeze(-1)).clamp(min=-1)
        soft_value = (q(batch.next_observation, batch.next_mask) / TEMPERATURE).logsumexp(-1)
        return batch.reward + SHARE * bonus + batch.discount * TEMPERATURE * soft_value
