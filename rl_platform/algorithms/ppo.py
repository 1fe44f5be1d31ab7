"""Proximal policy optimisation (Schulman et al., 2017); with a central critic, MAPPO."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rl_platform.algorithms.base import Metrics, OnPolicy
from rl_platform.algorithms.sampling import Sampler
from rl_platform.config.learning import PPOSettings
from rl_platform.core.spaces import Spaces
from rl_platform.experience.advantages import generalised_advantages
from rl_platform.experience.fragment import Fragment
from rl_platform.experience.frames import whole_observations
from rl_platform.policies.gru import History
from rl_platform.policies.heads import Categorical, Gaussian, Mixed
from rl_platform.policies.networks import CentralCritic, Network, without_masked_rows
from rl_platform.policies.normaliser import Normaliser
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import HeadKind

LOSSES = ("loss", "policy_loss", "value_loss")
METRICS = (*LOSSES, "entropy", "approx_kl", "clip_fraction", "gradient_norm")


def clipped_surrogate(ratio_t: Tensor, advantage_t: Tensor, clip: float) -> Tensor:
    return torch.minimum(ratio_t * advantage_t, ratio_t.clamp(1 - clip, 1 + clip) * advantage_t)


class Samples(NamedTuple):
    """Steps ready for the loss, `[batch, agent, ...]`, one time step after another."""

    features: Tensor
    mask: Tensor | None
    action: Tensor
    valid: Tensor
    log_prob: Tensor  # as it was while acting
    advantage: Tensor
    value_target: Tensor

    def select(self, rows: Tensor) -> "Samples":
        parts: list[Any] = [None if part is None else part.index_select(0, rows) for part in self]
        return Samples(*parts)


class PPO(OnPolicy):
    """Clipped PPO. With images or memory, the critic shares the policy's encoder and core."""

    explorer = Sampler
    supports_memory = True
    settings: PPOSettings

    def __init__(self, policy: Policy, settings: PPOSettings, rng: np.random.Generator) -> None:
        super().__init__(policy, settings, rng)
        assert isinstance(policy.head, Categorical | Gaussian | Mixed)
        self.distribution = policy.head
        self.gaussian = next((h for h in policy.head.modules() if isinstance(h, Gaussian)), None)
        if self.gaussian:
            self.gaussian.log_deviation.data.fill_(math.log(settings.initial_deviation))
        self.critic = self.add("critic", self._new_critic())
        self.value_scale = self.add("value_scale", Normaliser())
        self.optimiser = self.add_optimiser(policy, self.critic)
        self.history: History | None = None  # of the current round

    @staticmethod
    def head(settings: PPOSettings, spaces: Spaces) -> HeadKind:
        return "gaussian" if spaces.continuous else "mixed" if spaces.box_size else "categorical"

    def update(self, fragments: Sequence[Fragment]) -> Metrics:
        """Run the epochs of minibatch updates. Metrics are means over the last epoch."""
        steps = sum(fragment.steps for fragment in fragments)
        if steps < 2:
            return {}
        batches = max(1, round(steps / self.settings.batch))
        own = [fragment.shard(self.group.rank, self.group.size) for fragment in fragments]
        samples, valid = self.prepare(own), np.concatenate([each.valid for each in own], axis=1)
        if self.history:  # a sequence stays whole in one minibatch
            batches = min(batches, sum(len(each.envs) for each in fragments) // self.group.size)
        acted = valid.sum(axis=2)
        for _ in range(self.settings.epochs):
            results = []
            for rows in self._minibatches(acted, batches):
                self.group.samples = acted.ravel()[rows].sum()
                with self.counted_update():
                    results.append(self.update_minibatch(samples, rows))
        means = {name: _mean([r[name] for r in results if name in r]) for name in results[-1]}
        return means | {"explained_variance": self._explained_variance}

    @torch.no_grad()
    def prepare(self, fragments: Sequence[Fragment]) -> Samples:
        """Flatten a round's fragments, and compute advantages and value targets."""

        def joined(name: str) -> np.ndarray:
            parts: list[Any] = [getattr(each, name, each.extras.get(name)) for each in fragments]
            return np.concatenate(parts, axis=1)

        def flat(array: np.ndarray) -> Tensor:
            return self.tensor(array).flatten(0, 1)

        stack, valid_t = self.policy.spaces.frame_stack, joined("valid")
        seen = np.concatenate([whole_observations(each, stack) for each in fragments], axis=1)
        features = self.policy.features(flat(np.concatenate([seen, joined("next_observation")])))
        if self.policy.spec.has_memory:
            self.history = self._history(joined("state")[0], valid_t)
        mask = None if fragments[0].mask is None else flat(joined("mask"))
        if mask is not None and self.policy.networks.ignores_masked_rows:
            mask = torch.cat([mask, flat(joined("next_mask"))])
            features = without_masked_rows(features, mask)
        v_t = self.value_scale.undo(self.values(features, mask)).cpu().numpy()
        v_t = v_t.reshape(-1, *valid_t.shape[1:])
        discount_t = np.float32(self.settings.gamma) * ~joined("terminated")
        advantage_t = generalised_advantages(
            joined("reward"), discount_t, valid_t, v_t, self.settings.gae_lambda
        )
        advantage, target = self._standardised(advantage_t, advantage_t + v_t[:-1], valid_t)
        return Samples(
            features[: len(advantage)],
            None if mask is None else mask[: len(advantage)],
            flat(joined("action")),
            flat(valid_t),
            flat(joined("log_prob")),
            advantage,
            target,
        )

    def values(self, features: Tensor, mask: Tensor | None) -> Tensor:
        """The critic's values. With memory, `features` must be a whole round plus one step."""
        if isinstance(network := self.policy.network, Network):
            features = network.embed(features, self.history)
        return self.policy.networks.run(self.critic, features, mask).squeeze(-1)

    def outputs(self, features: Tensor, mask: Tensor | None) -> Tensor:
        return self.policy.outputs(features, mask)

    def update_minibatch(self, samples: Samples, rows: np.ndarray) -> Metrics:
        places = self.tensor(rows)
        samples, settings = samples.select(places), self.settings
        share = samples.valid / samples.valid.sum().clamp(min=1)
        outputs, values = self._outputs_and_values(samples, places)
        log_prob, entropy = self.distribution.log_prob_and_entropy(outputs, samples.action)
        log_ratio = (log_prob - samples.log_prob) * samples.valid
        ratio = log_ratio.exp()
        policy_loss = -clipped_surrogate(ratio, samples.advantage, settings.clip)
        value_loss = 0.5 * (values - samples.value_target).square()
        loss = policy_loss + value_loss
        if settings.entropy_weight:
            rewarded = entropy
            if self.gaussian and not settings.continuous_entropy:
                rewarded = entropy - self.gaussian.entropy()
            loss = loss - settings.entropy_weight * rewarded
        self.optimiser.minimise((loss * share).sum(), self.rate)
        self.count_update()
        with torch.no_grad():
            clipped = ((ratio - 1).abs() > settings.clip).float()
            terms = loss, policy_loss, value_loss, entropy, ratio - 1 - log_ratio, clipped
            means = torch.stack(terms).flatten(1) @ share.flatten()
        return dict(zip(METRICS, (*means, self.optimiser.norm), strict=True))

    def _new_critic(self) -> nn.Module:
        make, shape = self.policy.networks, self.policy.features.shape
        if shares := isinstance(self.policy.network, Network):
            shape = (make.settings.hidden[-1],)
        if self.settings.central_critic:
            return CentralCritic(make, math.prod(shape))
        if shares:
            return nn.Sequential(*make.layers(shape * 2), make.linear(shape[0], 1, gain=1))
        return make.local(shape, values=1)

    def _history(self, first_state: np.ndarray, valid_t: np.ndarray) -> History:
        state = np.zeros((len(valid_t) + 1, *first_state.shape), np.float32)
        state[0] = first_state
        carried = np.concatenate([np.zeros_like(valid_t[:1]), valid_t])
        return History(self.tensor(state), self.tensor(carried))

    def _standardised(
        self, advantage_t: np.ndarray, target_t: np.ndarray, valid_t: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Standardise advantages and value targets, with statistics pooled over all learners."""
        count, mean, variance = self.group.moments(advantage_t[valid_t])
        _, target_mean, target_variance = self.group.moments(target_t[valid_t])
        self._explained_variance = 1 - variance / target_variance if target_variance else 0.0
        advantage_t = (advantage_t - mean) / (
            math.sqrt(variance * count / max(1, count - 1)) + 1e-8
        )
        target = self.tensor(target_t).flatten(0, 1)
        if self.settings.normalise_values:
            self.value_scale.pool(count, *target.new_tensor([target_mean, target_variance]))
            target = self.value_scale.standardise(target)
        return self.tensor(advantage_t).flatten(0, 1), target

    def _minibatches(self, acted: np.ndarray, count: int) -> list[np.ndarray]:
        """Shuffled rows for each minibatch. With memory, each takes whole environments."""
        if self.history:
            rows = np.arange(acted.size).reshape(acted.shape)
            groups = np.array_split(self.rng.permutation(acted.shape[1]), count)
            return [rows[:, envs].ravel() for envs in groups]
        steps = self.rng.permutation(np.flatnonzero(acted))
        # A learner that is short of steps must still take part in every update.
        return np.array_split(steps if len(steps) >= count else np.resize(steps, count), count)

    def _outputs_and_values(self, samples: Samples, rows: Tensor) -> tuple[Tensor, Tensor]:
        if not isinstance(network := self.policy.network, Network):
            inputs = samples.features, samples.mask
            return self.outputs(*inputs), self.values(*inputs)
        history = None
        if self.history:
            envs = rows[: len(rows) // (len(self.history.state) - 1)]
            history = History(*(part[:-1, envs] for part in self.history))
        embedding = network.embed(samples.features, history)
        outputs = self.policy.apply_head(network.output(embedding), samples.mask)
        return outputs, self.critic(embedding).squeeze(-1)


def _mean(values: list[Any]) -> Any:
    return sum(values) / len(values)
