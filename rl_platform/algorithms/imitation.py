"""Behaviour cloning: fits a policy to the decisions of a rule, or to those in a log."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_platform.algorithms.optimiser import Adam
from rl_platform.policies.heads import FORBIDDEN, Gaussian
from rl_platform.policies.normaliser import SETTLED_SAMPLES
from rl_platform.policies.policy import Policy
from rl_platform.policies.skip_scorer import SkipScorer

SMOOTHING = 0.1  # of the labels, so that the other options keep some chance
BATCH, EPOCHS, FEWEST_UPDATES, MOST_UPDATES = 256, 25, 200, 2000
LEARNING_RATE, LINEAR_LEARNING_RATE = 0.01, 0.2
LINEAR_IS_ENOUGH = 0.95  # the agreement at which a scorer's hidden layers are left unused
# Continuous actions, where they span -1 to 1:
SAME_WITHIN = 0.1
EXPLORATION, LEAST_EXPLORATION = 0.25, 0.02  # a share of the teacher's own deviation; a floor


class Decisions(NamedTuple):
    """Arrays shaped `[decision, agent, ...]`, with actions in the environment's units."""

    observation: np.ndarray
    action: np.ndarray
    active: np.ndarray
    mask: np.ndarray | None

    @classmethod
    def joined(cls, parts: Iterable["Decisions"]) -> "Decisions":
        *arrays, masks = zip(*parts, strict=True)
        observation, action, active = map(np.concatenate, arrays)
        return cls(observation, action, active, None if masks[0] is None else np.concatenate(masks))

    def take(self, rows: np.ndarray | slice) -> "Decisions":
        mask = None if self.mask is None else self.mask[rows]
        return Decisions(self.observation[rows], self.action[rows], self.active[rows], mask)


def imitate(policy: Policy, decisions: Decisions, rng: np.random.Generator) -> None:
    """Fit the policy to the decisions. Also sets its normaliser and its exploration noise."""
    policy.features.adapt(*policy.tensors(decisions.observation, decisions.active, decisions.mask))
    if policy.features.normaliser is not None:
        policy.features.normaliser.count.fill_(SETTLED_SAMPLES)
    proposals = _proposals(policy, decisions.action)
    _set_exploration(policy, proposals[..., len(policy.spaces.choices) :])
    if isinstance(network := policy.network, SkipScorer):  # a linear rule is easier to improve on
        _fit(policy, network.linear, LINEAR_LEARNING_RATE, decisions, proposals, rng)
        if agreement(policy, decisions) >= LINEAR_IS_ENOUGH:
            return
    _fit(policy, network, LEARNING_RATE, decisions, proposals, rng)


def agreement(policy: Policy, decisions: Decisions) -> float:
    """The share of the decisions that the policy makes too."""
    own = policy.joint_action(decisions.observation, decisions.mask)
    return 1 - float(differs(policy, own, decisions.action)[decisions.active].mean())


def differs(policy: Policy, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each agent, whether a choice differs, or a value by over a twentieth of its range."""
    gaps = (_proposals(policy, first) - _proposals(policy, second)).abs()
    return (gaps > SAME_WITHIN).any(-1).numpy()


def _proposals(policy: Policy, action: np.ndarray) -> Tensor:
    """Actions as the network gives them, before scaling."""
    proposals = torch.tensor(action, dtype=torch.float32)
    if (scaling := policy.stages) is not None:
        values = proposals[..., len(policy.spaces.choices) :]
        values.sub_(scaling.centre).div_(scaling.scale).nan_to_num_(0, 0, 0)  # type: ignore[arg-type]
    return proposals


def _set_exploration(policy: Policy, values: Tensor) -> None:
    for head in policy.head.modules():
        if isinstance(head, Gaussian):
            deviation = EXPLORATION * values.flatten(0, 1).std(0, correction=0)
            # An integer only changes if the noise reaches the next one.
            unit = torch.tensor(policy.spaces.layouts[0].whole) / policy.stages.scale[0]  # type: ignore[union-attr, index]
            floor = unit.nan_to_num(0, 0, 0).clamp(min=LEAST_EXPLORATION)
            head.log_deviation.data[:] = torch.maximum(deviation, floor).log()


def _fit(
    policy: Policy,
    part: nn.Module,
    rate: float,
    decisions: Decisions,
    proposals: Tensor,
    rng: np.random.Generator,
) -> None:
    observation, active, mask = policy.tensors(
        decisions.observation, decisions.active, decisions.mask
    )
    features, optimiser = policy.features(observation), Adam(part.parameters())
    updates = min(max(EPOCHS * len(active) // BATCH, FEWEST_UPDATES), MOST_UPDATES)
    for update in range(updates):
        rows = torch.from_numpy(rng.integers(len(active), size=BATCH))
        outputs = policy.outputs(features[rows], None if mask is None else mask[rows])
        losses = _losses(outputs, proposals[rows], policy.spaces.choices)
        cosine = (1 + math.cos(math.pi * update / updates)) / 2
        optimiser.minimise((losses * active[rows]).mean(), rate * cosine)


def _losses(outputs: Tensor, proposals: Tensor, choices: tuple[int, ...]) -> Tensor:
    """Cross-entropy for each choice, and the Huber loss of the continuous values."""
    *parts, means = outputs.split([*choices, outputs.shape[-1] - sum(choices)], dim=-1)
    values = proposals[..., len(choices) :]
    losses = functional.smooth_l1_loss(means, values, reduction="none", beta=0.05).sum(-1)
    for part, logits in enumerate(parts):
        allowed = logits > FORBIDDEN
        chosen = functional.one_hot(proposals[..., part].long(), logits.shape[-1])
        labels = allowed * ((1 - SMOOTHING) * chosen + SMOOTHING / allowed.sum(-1, keepdim=True))
        losses = losses - (labels * logits.log_softmax(-1)).sum(-1)
    return losses
