"""Protocols that share out load reductions when the agents' actions exceed the import limit.

Each maps a `Plan` to the kWh by which each battery must lower its building's net load.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rl_platform.policies.constants import add_constants
from rl_platform.policies.district.spec import Cooperation

TINY = 1e-9


class Plan(NamedTuple):
    """What the proposed actions would lead to in this step, `[batch, agent]`."""

    net: Tensor  # kWh from the grid
    room: Tensor  # kWh by which the battery is certain to be able to lower it
    worth: Tensor  # the owner's bid for keeping a kWh of that room
    allowance: Tensor  # an agent's equal share of the import limit

    @property
    def excess(self) -> Tensor:
        return (self.net - self.allowance).sum(dim=1, keepdim=True)


def pro_rata(room: Tensor, needed: Tensor, available: Tensor) -> Tensor:
    """The same fraction of each agent's `room`, enough to cover `needed` if that is possible."""
    return room * (needed / available.clamp(min=TINY)).clamp(0, 1)


class Consensus(nn.Module):
    """Each agent estimates the mean load and room by averaging with its neighbours.

    It then reduces its load pro rata. Metropolis weights preserve the mean (Xiao and Boyd, 2004),
    so on a connected graph all estimates converge to it.
    """

    mixing: Tensor

    def __init__(self, cooperation: Cooperation) -> None:
        super().__init__()
        links = torch.tensor(cooperation.neighbours).double()
        degree = links.sum(dim=1)
        one_round = links / (1 + torch.maximum(degree, degree[:, None]))
        one_round += torch.diag(1 - one_round.sum(dim=1))
        add_constants(self, mixing=one_round.matrix_power(cooperation.settings.rounds).float())

    def forward(self, plan: Plan) -> Tensor:
        mean_net, mean_room = plan.net @ self.mixing, plan.room @ self.mixing
        return pro_rata(plan.room, mean_net - plan.allowance, mean_room)


class LeaderFollower(nn.Module):
    """The leader's action is kept, and the followers reduce their loads pro rata."""

    follows: Tensor

    def __init__(self, cooperation: Cooperation) -> None:
        super().__init__()
        add_constants(self, follows=torch.arange(len(cooperation.neighbours)) != cooperation.leader)

    def forward(self, plan: Plan) -> Tensor:
        room = plan.room * self.follows
        return pro_rata(room, plan.excess, room.sum(dim=1, keepdim=True))


class Market(nn.Module):
    """A uniform-price auction of the import capacity, together with any building's surplus.

    Each bids its `worth` for the kWh that its battery could replace. The lowest bids lose.
    """

    def forward(self, plan: Plan) -> Tensor:
        outbids = (plan.worth.unsqueeze(2) - plan.worth.unsqueeze(1)).sign()  # [batch, one, other]
        rooms = plan.room.unsqueeze(1)
        cheaper, tied = (outbids.relu() * rooms).sum(2), ((1 - outbids.abs()) * rooms).sum(2)
        return pro_rata(plan.room, plan.excess - cheaper, tied)

    def accounts(self, plan: Plan) -> dict[str, Tensor]:
        """The price (the highest losing bid), and each agent's trade from an equal share."""
        reductions = self(plan)
        price = (plan.worth * (reductions > 0)).amax(dim=1, keepdim=True).expand_as(reductions)
        net = plan.net - reductions
        bought = (net - net.mean(dim=1, keepdim=True)) * (plan.excess > 0)
        return {"market_price": price, "bought_kwh": bought, "market_payment": price * bought}


def make_protocol(cooperation: Cooperation) -> nn.Module | None:
    match cooperation.settings.protocol:
        case "none":
            return None
        case "consensus":
            return Consensus(cooperation)
        case "leader-follower":
            return LeaderFollower(cooperation)
        case "market":
            return Market()
