"""CrossQ (Bhatt et al., 2024): SAC with batch-normalised critics and no target networks.

Replayed steps and their next steps go through the critics as one batch, so both are normalised by
the same statistics. That keeps bootstrapping stable without the lag of a target network. Unlike
the paper's, the actor here has no batch normalisation, so its policy is saved and served as SAC's.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_platform.algorithms.base import Batch, Metrics
from rl_platform.algorithms.sac import SoftActorCritic
from rl_platform.config.learning import CrossQSettings
from rl_platform.policies.policy import Policy

STATISTICS_RATE, EPSILON = 0.01, 1e-3
MOST_RATIO, MOST_SHIFT = 3.0, 5.0  # the limits of batch renormalisation's r and d


class BatchRenorm(nn.Module):
    """Batch normalisation, which once `renormalises` is set becomes that of Ioffe (2017).

    That corrects a batch towards the running statistics, so an unusual batch does less harm.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(size)), nn.Parameter(torch.zeros(size))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.renormalises = False

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, len(self.weight))
        weight: Tensor = self.weight
        bias: Tensor = self.bias
        if self.training and self.renormalises:
            variance, mean = torch.var_mean(rows.detach(), dim=0, correction=0)
            deviation = (self.variance + EPSILON).sqrt()
            r = ((variance + EPSILON).sqrt() / deviation).clamp(1 / MOST_RATIO, MOST_RATIO)
            d = ((mean - self.mean) / deviation).clamp(-MOST_SHIFT, MOST_SHIFT)
            weight, bias = weight * r, bias + weight * d
        return functional.batch_norm(
            rows, self.mean, self.variance, weight, bias, self.training, STATISTICS_RATE, EPSILON
        ).view(x.shape)


class CrossQ(SoftActorCritic):
    settings: CrossQSettings
    beta_1 = 0.5

    def __init__(self, policy: Policy, settings: CrossQSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        self.norms = [layer for layer in self.critics.modules() if isinstance(layer, BatchRenorm)]

    def make_critic(self, inputs: int) -> nn.Module:
        """Normalises its input, unless that holds an image, and each hidden layer's output."""
        hidden, make = self.settings.critic_hidden, self.policy.networks
        network = make.settings.model_copy(update={"hidden": hidden})
        make = replace(make, settings=network, custom=None)
        sets = make.agents if network.agents == "separate" else 1
        norms = (BatchRenorm(sets * width) for width in hidden)
        layers: list[nn.Module] = [] if make.images else [BatchRenorm(sets * inputs)]
        for layer in make.encoder((inputs,)):
            layers += [layer, next(norms)] if isinstance(layer, nn.ReLU | nn.Tanh) else [layer]
        return nn.Sequential(*layers, make.linear(hidden[-1], 1, gain=1.0))

    @property
    def update_kind(self) -> tuple[bool, bool]:
        """Whether the next update moves the actor too, and whether it renormalises."""
        updates, settings = self.updates, self.settings
        return updates % settings.policy_delay == 0, updates >= settings.renormalise_after

    def update(self, batch: Batch) -> tuple[Metrics, Tensor]:
        moves_actor, renormalises = self.update_kind
        for norm in self.norms:
            norm.renormalises = renormalises
        x = self.policy.features(torch.cat([batch.observation, batch.next_observation]))
        x_tm1, x_t = x.chunk(2)
        with torch.no_grad():
            a_t, log_p_t = self.sample(x_t)

        q_tm1, q_t = self.critics.train()(x, torch.cat([batch.action, a_t])).chunk(2)
        soft_value_t = q_t.detach().amin(-1) - self.alpha() * log_p_t
        target = batch.reward + batch.discount * soft_value_t
        metrics, errors = self.step_critics(batch, q_tm1, target)
        self.share_statistics()

        self.critics.eval()  # the actor's actions are valued by the running statistics
        if moves_actor:
            metrics |= self.step_actor(batch, x_tm1)
        self.count_update()
        return metrics, errors

    def share_statistics(self) -> None:
        """Average the running statistics over the learners, so that all hold the same critics."""
        if self.group.size > 1:
            buffers = list(self.critics.buffers())
            joined = torch.cat([*buffers, buffers[0].new_zeros(1)])
            self.group.average(joined)
            for buffer, mean in zip(buffers, joined[:-1].split([*map(len, buffers)]), strict=True):
                buffer.copy_(mean)
