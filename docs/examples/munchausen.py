"""An algorithm of your own: Munchausen DQN (Vieillard et al., 2020), which changes the target."""

import torch

from rl_platform.algorithms.dqn import DQN

TEMPERATURE, SHARE = 0.03, 0.9


class Munchausen(DQN):
    @torch.no_grad()
    def td_target(self, batch):
        q = self.q_values(batch.observation, batch.mask, target=True)
        next_q = self.q_values(batch.next_observation, batch.next_mask, target=True)
        log_probability = (q / TEMPERATURE).log_softmax(-1).gather(-1, batch.action).squeeze(-1)
        bonus = (TEMPERATURE * log_probability).clamp(min=-1)
        soft_value = TEMPERATURE * (next_q / TEMPERATURE).logsumexp(-1)
        return batch.reward + SHARE * bonus + batch.discount * soft_value
