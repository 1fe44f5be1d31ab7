"""Many sets of weights for one policy, each acting in an environment of its own."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from rl_platform.core.errors import UserError
from rl_platform.policies.policy import Policy


class Population(Protocol):
    def load(self, weights: np.ndarray) -> None:
        """Load the members' weights, `[member, parameter]`, in the network's parameter order."""

    def act(
        self, observation: np.ndarray, mask: np.ndarray | None, playing: np.ndarray
    ) -> np.ndarray:
        """Each member's greedy joint action. It is arbitrary for members that aren't `playing`."""


def named_members(policy: Policy, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each of the network's parameters, with the members along a new first axis."""
    shapes = {name: each.shape for name, each in policy.network.named_parameters()}
    parts = np.split(weights, np.cumsum([shape.numel() for shape in shapes.values()])[:-1], axis=1)
    return {
        name: np.ascontiguousarray(part).reshape(-1, *shapes[name])
        for name, part in zip(shapes, parts, strict=True)
    }


class TorchPopulation:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy.eval()

    def load(self, weights: np.ndarray) -> None:
        members = named_members(self.policy, weights)
        self.weights = dict(zip(members, self.policy.tensors(*members.values()), strict=True))

    @torch.no_grad()
    def act(
        self, observation: np.ndarray, mask: np.ndarray | None, playing: np.ndarray
    ) -> np.ndarray:
        policy = self.policy
        seen, allowed = policy.tensors(observation, mask)
        arguments = policy.networks.arguments(policy.network, policy.features(seen), allowed)
        try:
            raw = torch.vmap(self._one_member)(self.weights, *arguments)
        except RuntimeError as error:
            if policy.spec.network.custom is None:
                raise
            raise UserError(
                f"network.custom: es runs a network under torch.vmap, which raised: {error}"
            ) from error
        proposal = policy.head.best(policy.apply_head(raw, allowed))
        return policy.finish(proposal, seen).cpu().numpy()

    def _one_member(self, weights: dict[str, Tensor], *arguments: Tensor) -> Tensor:
        batch_of_one = tuple(each[None] for each in arguments)
        return torch.func.functional_call(self.policy.network, weights, batch_of_one)[0]
